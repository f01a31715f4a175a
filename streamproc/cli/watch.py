"""Report when and where example images appear in videos, images and streams."""

import argparse
import os
from collections.abc import Iterator
from typing import Any

from streamproc.cli.follow import add_output_arguments, follow
from streamproc.cli.network import add_network_arguments, network_options
from streamproc.core.errors import UsageError, unknown
from streamproc.core.queries import DEFAULT_THRESHOLD
from streamproc.launch.fragments import Cut
from streamproc.launch.job import Job
from streamproc.launch.line import DEFAULT_LINE
from streamproc.launch.queries import REPEATABLE, default_name


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("sources", nargs="+", metavar="SOURCE", help="a video, an image, a folder or a URL")
    add(
        "-q",
        "--query",
        action="append",
        required=True,
        metavar="[NAME=]IMAGE",
        help="what to look for: an image, a folder of images, IMAGE#xywh=X,Y,W,H or "
        "VIDEO#t=SECONDS&xywh=X,Y,W,H; repeat a name to add examples",
    )
    add(
        "--threshold",
        type=float,
        default=DEFAULT_THRESHOLD,
        metavar="P",
        help="lowest score, 0 to 1, that starts an appearance (default: %(default)s)",
    )
    add(
        "-c",
        "--control",
        action="append",
        default=[],
        metavar="NAME.KEY=VALUE",
        help="for one query: negatives=IMAGE, threshold=P, region=X,Y,W,H, ignore=X,Y,W,H, "
        "colour=true or face=true",
    )
    add_network_arguments(parser)
    add(
        "--workers",
        action="append",
        default=[],
        metavar="STAGE=N,...",
        help="run these stages in N processes each, not in threads",
    )
    add(
        "--set",
        action="append",
        default=[],
        metavar="STAGE.OPTION=VALUE",
        help="set an option; `streamproc inspect STAGE` lists them",
    )
    add(
        "--stages",
        default=",".join(DEFAULT_LINE),
        metavar="STAGE,...",
        help="the line of stages (default: %(default)s)",
    )
    add_output_arguments(parser)


def run(args: argparse.Namespace) -> int:
    options: dict[str, dict[str, object]] = (
        {"embed": chosen} if (chosen := network_options(args)) else {}
    )
    for stage, key, value in _settings("--set", "STAGE.OPTION=VALUE", args.set):
        options.setdefault(stage, {})[key] = value
    stages = [name.strip() for name in args.stages.split(",")]
    queries, workers = _queries(args.query, args.control), _workers(args.workers)
    return follow(Job(args.sources, queries, args.threshold, workers, options, stages), args)


def _queries(arguments: list[str], controls: list[str]) -> dict[str, Any]:
    queries: dict[str, Any] = {}
    for argument in arguments:
        name, equals, location = argument.partition("=")
        is_fragment = name.endswith(("#t", "#xywh")) or "://" in name
        if not equals or is_fragment or os.path.lexists(Cut.parse(argument).path):
            name, location = "", argument  # a path may hold `=` too
        if not location:
            raise UsageError(f"-q takes [NAME=]IMAGE, and {argument!r} names no image")
        queries.setdefault(name or default_name(location), {"examples": []})["examples"].append(
            location
        )
    for name, key, value in _settings("--control", "NAME.KEY=VALUE", controls):
        if name not in queries:
            raise unknown("query", name, queries)
        queries[name][key] = [*queries[name].get(key, []), value] if key in REPEATABLE else value
    return queries


def _workers(arguments: list[str]) -> dict[str, int]:
    pairs = [pair.partition("=") for argument in arguments for pair in argument.split(",")]
    try:
        return {name.strip(): int(count) for name, _, count in pairs}
    except ValueError:
        raise UsageError("--workers takes STAGE=N, such as embed=2,verify=4") from None


def _settings(flag: str, form: str, arguments: list[str]) -> Iterator[tuple[str, str, str]]:
    for argument in arguments:
        target, equals, value = argument.partition("=")
        owner, dot, key = target.rpartition(".")
        if not (equals and dot):
            raise UsageError(f"{flag} takes {form}, not {argument!r}")
        yield owner, key, value
