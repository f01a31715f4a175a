"""Runs a job and prints its events until it ends or a signal ends it."""

import argparse
import json
import signal
import sys
from contextlib import closing

from streamproc.cli.stats import statistics
from streamproc.cli.terminal import Display, complain, readable
from streamproc.core.errors import SourceError
from streamproc.launch.job import Job

_REFRESH = 0.2  # seconds


def add_output_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON Lines on a terminal too")
    parser.add_argument(
        "--stats", action="store_true", help="end with each stage's rate, and the bottleneck"
    )


def follow(job: Job, args: argparse.Namespace) -> int:
    """Returns the exit status."""
    run, signals, failed = job.prepare(), [], False

    def on_signal(number: int, _: object) -> None:
        signals.append(number)
        signal.signal(number, signal.SIG_DFL)  # a second one ends the process on the spot

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, on_signal)
    names, as_json = list(run.queries.by_name), args.json or not sys.stdout.isatty()
    width = max(map(len, names))
    with run, closing(Display(run.progress, names)) as display:
        for result in run.results(_REFRESH):
            if signals:
                run.stop()
            if isinstance(result, SourceError):
                failed = True
                display.clear()
                complain(result)
            elif result:
                display.clear()
                display.count(result)
                print(
                    json.dumps(result.to_dict()) if as_json else readable(result, width), flush=True
                )
            display.refresh()
    if args.stats:
        print(*statistics(run.meters), sep="\n", file=sys.stderr)
    return 128 + signals[0] if signals else int(failed)
