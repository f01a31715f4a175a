"""Report when and where example images appear in videos, images and streams."""

import argparse
import os
from typing import Any

from streamproc.cli import flags
from streamproc.cli.follow import add_output_arguments, follow, output_fields
from streamproc.core.errors import UsageError, unknown
from streamproc.core.queries import DEFAULT_THRESHOLD
from streamproc.launch.fragments import Cut
from streamproc.launch.pipeline import Pipeline
from streamproc.launch.queries import REPEATABLE, default_name


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "sources",
        nargs="+",
        metavar="SOURCE",
        help="a video, an image, a folder, a URL, a camera device or -",
    )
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
        "colour=true, face=true or absent=SECONDS",
    )
    kind = parser.add_mutually_exclusive_group().add_argument
    kind(
        "--live",
        action="store_const",
        const=True,
        help="take streams as live: skip rather than lag, and reconnect",
    )
    kind(
        "--finite",
        dest="live",
        action="store_const",
        const=False,
        help="take streams as finite: skip nothing, and end with them",
    )
    flags.add_line(parser)
    flags.add_placement(parser)
    add_output_arguments(parser)


def run(args: argparse.Namespace) -> int:
    stages, options = flags.line(args)
    fields: dict[str, Any] = output_fields(args) | {"live": args.live, "patient": False}
    queries, workers = _queries(args.query, args.control), flags.workers(args)
    pipeline = Pipeline(
        args.sources,
        queries,
        args.threshold,
        workers,
        options,
        stages,
        network=flags.network(args),
        **fields,
    )
    return follow(pipeline, args)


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
    for name, key, value in flags.settings("--control", "NAME.KEY=VALUE", controls):
        if name not in queries:
            raise unknown("query", name, queries)
        queries[name][key] = [*queries[name].get(key, []), value] if key in REPEATABLE else value
    return queries
