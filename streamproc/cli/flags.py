"""Flags that several commands share."""

import argparse
import os
from collections.abc import Iterator, Sequence
from typing import Any

from streamproc.core.errors import UsageError, unknown
from streamproc.core.queries import DEFAULT_THRESHOLD
from streamproc.launch.fragments import Cut
from streamproc.launch.line import DEFAULT_LINE
from streamproc.launch.network import Network
from streamproc.launch.queries import REPEATABLE, default_name

_MODEL = {
    "model": "solar-compact (the default), or solar as published",
    "weights": "for solar: a file, a URL, or `download`",
    "device": "auto (the default), cpu, cuda or cuda:N",
    "precision": "auto (the default), float32, bfloat16, float16 or int8",
}


def add_queries(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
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


def queries(args: argparse.Namespace) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for argument in args.query:
        name, equals, location = argument.partition("=")
        is_fragment = name.endswith(("#t", "#xywh")) or "://" in name
        if not equals or is_fragment or os.path.lexists(Cut.parse(argument).path):
            name, location = "", argument  # a path may hold `=` too
        if not location:
            raise UsageError(f"-q takes [NAME=]IMAGE, and {argument!r} names no image")
        found.setdefault(name or default_name(location), {"examples": []})["examples"].append(
            location
        )
    for name, key, value in settings("--control", "NAME.KEY=VALUE", args.control):
        if name not in found:
            raise unknown("query", name, found)
        found[name][key] = [*found[name].get(key, []), value] if key in REPEATABLE else value
    return found


def add_model(parser: argparse.ArgumentParser) -> None:
    for name, help in _MODEL.items():
        parser.add_argument(f"--{name}", help=help)


def model(args: argparse.Namespace) -> dict[str, object]:
    """Options of the embed stage."""
    return {name: value for name in _MODEL if (value := getattr(args, name)) is not None}


def add_options(parser: argparse.ArgumentParser) -> None:
    add_model(parser)
    parser.add_argument(
        "--set",
        action="append",
        default=[],
        metavar="STAGE.OPTION=VALUE",
        help="set an option; `streamproc inspect STAGE` lists them",
    )


def add_line(parser: argparse.ArgumentParser, default: Sequence[str] = DEFAULT_LINE) -> None:
    add_options(parser)
    parser.add_argument(
        "--stages",
        metavar="STAGE,...",
        help=f"the line of stages (default: {','.join(default)})",
    )
    parser.set_defaults(default_line=default)


def options(args: argparse.Namespace) -> dict[str, dict[str, object]]:
    found = {"embed": chosen} if (chosen := model(args)) else {}
    for stage, key, value in settings("--set", "STAGE.OPTION=VALUE", args.set):
        found.setdefault(stage, {})[key] = value
    return found


def line(args: argparse.Namespace) -> tuple[list[str], dict[str, dict[str, object]]]:
    """The stages, and their options."""
    return listed([args.stages]) if args.stages else list(args.default_line), options(args)


def add_key(parser: Any) -> None:
    parser.add_argument(
        "--key",
        metavar="NAME.secret",
        help="this machine's key; it accepts the .public keys beside it",
    )


def add_placement(parser: argparse.ArgumentParser) -> Any:
    """Returns the group of flags."""
    group = parser.add_argument_group("processes and machines")
    group.add_argument(
        "--workers",
        action="append",
        default=[],
        metavar="STAGE=N,...",
        help="run these stages in N processes each, not in threads; 0 for joined workers only",
    )
    group.add_argument("--listen", metavar="tcp://HOST:PORT", help="let workers join here")
    group.add_argument(
        "--jpeg", type=int, default=0, metavar="QUALITY", help="send them JPEG, for a thin link"
    )
    add_key(group)
    return group


def workers(args: argparse.Namespace) -> dict[str, int]:
    pairs = [pair.partition("=") for pair in listed(args.workers)]
    try:
        return {name.strip(): int(count) for name, _, count in pairs}
    except ValueError:
        raise UsageError("--workers takes STAGE=N, such as embed=2,verify=4") from None


def network(args: argparse.Namespace, **more: Any) -> Network:
    return Network(listen=args.listen, jpeg=args.jpeg, key=args.key, **more)


def listed(arguments: list[str]) -> list[str]:
    return [item.strip() for argument in arguments for item in argument.split(",")]


def settings(flag: str, form: str, arguments: list[str]) -> Iterator[tuple[str, str, str]]:
    for argument in arguments:
        target, equals, value = argument.partition("=")
        owner, dot, key = target.rpartition(".")
        if not (equals and dot):
            raise UsageError(f"{flag} takes {form}, not {argument!r}")
        yield owner, key, value
