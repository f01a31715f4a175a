"""Report when and where example images appear in videos, images and streams."""

import argparse
import json
import os
import signal
import sys
from contextlib import closing

from streamproc.api import prepare
from streamproc.cli.terminal import Display, complain, readable
from streamproc.core.errors import SourceError, UsageError
from streamproc.core.queries import DEFAULT_THRESHOLD
from streamproc.launch.line import DEFAULT_LINE
from streamproc.launch.queries import default_name
from streamproc.runtime.run import Run

_REFRESH = 0.2  # seconds


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("sources", nargs="+", metavar="SOURCE", help="a video, an image, a folder or a URL")
    add(
        "-q",
        "--query",
        action="append",
        required=True,
        metavar="[NAME=]IMAGE",
        help="an image or a folder of images to look for; repeat a name to add examples",
    )
    add(
        "--threshold",
        type=float,
        default=DEFAULT_THRESHOLD,
        metavar="P",
        help="lowest score, 0 to 1, that starts an appearance (default: %(default)s)",
    )
    add("--device", help="auto, cpu, cuda or cuda:N (default: auto)")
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
    add("--json", action="store_true", help="print JSON Lines on a terminal too")


def run(args: argparse.Namespace) -> int:
    options = _options(args.set + ([f"embed.device={args.device}"] if args.device else []))
    stages = [name.strip() for name in args.stages.split(",")]
    queries, workers = _queries(args.query), _workers(args.workers)
    with prepare(args.sources, queries, args.threshold, workers, options, stages) as started:
        return _follow(started, as_json=args.json or not sys.stdout.isatty())


def _follow(started: Run, *, as_json: bool) -> int:
    signals: list[int] = []

    def on_signal(number: int, _: object) -> None:
        signals.append(number)
        signal.signal(number, signal.SIG_DFL)  # a second one ends the process on the spot

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, on_signal)
    names, failed = list(started.queries.by_name), False
    with closing(Display(started.progress, names)) as display:
        for result in started.results(_REFRESH):
            if signals:
                started.stop()
            if isinstance(result, SourceError):
                failed = True
                display.clear()
                complain(result)
            elif result:
                display.clear()
                display.count(result)
                line = (
                    json.dumps(result.to_dict())
                    if as_json
                    else readable(result, max(map(len, names)))
                )
                print(line, flush=True)
            display.refresh()
    return 128 + signals[0] if signals else int(failed)


def _queries(arguments: list[str]) -> dict[str, list[str]]:
    queries: dict[str, list[str]] = {}
    for argument in arguments:
        name, equals, location = argument.partition("=")
        if not equals or os.path.lexists(argument):  # a path may hold `=` too
            name, location = "", argument
        if not location:
            raise UsageError(f"-q takes [NAME=]IMAGE, and {argument!r} names no image")
        queries.setdefault(name or default_name(location), []).append(location)
    return queries


def _workers(arguments: list[str]) -> dict[str, int]:
    pairs = [pair.partition("=") for argument in arguments for pair in argument.split(",")]
    try:
        return {name.strip(): int(count) for name, _, count in pairs}
    except ValueError:
        raise UsageError("--workers takes STAGE=N, such as embed=2,verify=4") from None


def _options(arguments: list[str]) -> dict[str, dict[str, object]]:
    options: dict[str, dict[str, object]] = {}
    for argument in arguments:
        target, equals, value = argument.partition("=")
        stage, dot, key = target.partition(".")
        if not (equals and dot):
            raise UsageError(f"--set takes STAGE.OPTION=VALUE, not {argument!r}")
        options.setdefault(stage, {})[key] = value
    return options
