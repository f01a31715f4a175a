"""Runs a pipeline and prints its events until it ends or a signal ends it."""

import argparse
import json
import logging
import signal
import sys
import time
from collections.abc import Callable
from contextlib import closing, redirect_stdout, suppress
from pathlib import Path

from streamproc.cli.stats import statistics
from streamproc.cli.terminal import Display, complain, readable
from streamproc.core.errors import SourceError, UsageError
from streamproc.launch.pipeline import Pipeline
from streamproc.launch.run import Run

_REFRESH = 0.2  # seconds
_REST = 0.5  # seconds; an editor may write a file in several steps

log = logging.getLogger("streamproc")


def add_output_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--json", action="store_true", help="print JSON Lines on a terminal too")
    add("--stats", action="store_true", help="end with each stage's rate, and the bottleneck")
    add(
        "--journal",
        type=Path,
        metavar="FILE",
        help="keep events, sightings and stills in FILE, and resume from it",
    )
    add(
        "--http",
        metavar="[HOST:]PORT",
        help="serve the dashboard, /metrics and /health, on localhost by default",
    )


def output_fields(args: argparse.Namespace) -> dict[str, object]:
    fields: dict[str, object] = {"journal": args.journal} if args.journal else {}
    return fields | ({"http": http_table(args.http)} if args.http else {})


def http_table(given: str) -> dict[str, object]:
    host, _, port = given.rpartition(":")
    return {"port": port, "host": host.strip("[]")} if host else {"port": port}


class _Reloader:
    """Reloads on SIGHUP, and when the file has changed and then rested."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._loaded = self._seen = self._stamp()
        self._seen_at = 0.0

    def demand(self, *_: object) -> None:
        self._loaded, self._seen_at = None, 0

    def check(self, run: Run) -> None:
        if (stamp := self._stamp()) != self._seen:
            self._seen, self._seen_at = stamp, time.monotonic()
        if self._seen != self._loaded and time.monotonic() - self._seen_at > _REST:
            self._loaded = self._seen
            try:
                run.reload()
                log.info("%s has been reloaded", self._path)
            except UsageError as error:
                log.warning("edit refused, and the old set-up goes on: %s", error)

    def _stamp(self) -> object:
        with suppress(OSError):
            facts = self._path.stat()
            return facts.st_mtime_ns, facts.st_size
        return "unreadable"


def follow(
    pipeline: Pipeline, args: argparse.Namespace, then: Callable[[Run], object] | None = None
) -> int:
    """Returns the exit status. `then` is called when the run is over."""
    reloader = _Reloader(pipeline.origin[0]) if pipeline.origin else None
    run, signals, failed = pipeline.prepare(), [], False

    def on_signal(number: int, _: object) -> None:
        signals.append(number)
        signal.signal(number, signal.SIG_DFL)  # a second one ends the process on the spot

    def catch_signals() -> None:
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, on_signal)
        if reloader:
            signal.signal(signal.SIGHUP, reloader.demand)

    catch_signals()
    as_json, width = args.json or not sys.stdout.isatty(), max(map(len, run.queries), default=0)
    output = sys.stdout  # carries events only, whatever Ray or a stage may print
    with redirect_stdout(sys.stderr), run.start(), closing(Display(run)) as display:
        catch_signals()  # Ray puts its own in
        if run.link:
            log.info("the dashboard is at %s", run.link)
        for name in run.ports.keys() - {"http"}:
            log.info("listening on port %d", run.ports[name])
        for result in run.results(_REFRESH):
            if signals:
                run.stop()
            elif reloader:
                reloader.check(run)
            if isinstance(result, SourceError):
                failed = True
                display.clear()
                complain(result)
            elif result:
                display.clear()
                display.count(result)
                line = json.dumps(result.to_dict()) if as_json else readable(result, width)
                print(line, file=output, flush=True)
            display.refresh()
    if then:
        then(run)
    if args.stats and run.meters:
        print(*statistics(run.meters), sep="\n", file=sys.stderr)
    if signals and (signals[0] == signal.SIGINT or _is_cut_short(run)):
        return 128 + signals[0]
    return int(failed)


def _is_cut_short(run: Run) -> bool:
    """SIGTERM is how a monitor is meant to end, but it leaves a finite source unfinished."""
    streams = {source.name for source in run.setup.inputs if source.maybe_live}
    files = {source.name for source in run.setup.inputs} - streams
    return any(
        status.name in files
        or (status.name in streams and status.reached.clock is None and status.reached.time)
        for status in run.sources
        if status.state not in ("ended", "failed")
    )
