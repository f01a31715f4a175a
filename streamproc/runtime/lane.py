"""A lane takes some inputs, one after another, down the whole line.

Its head thread reads and runs the stream stages before the workers. Its tail thread takes the
workers' results in their original order and runs the stream stages after them. The window between
the two is all that bounds the work in flight: when it is full, reading waits.
"""

import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from streamproc.core.errors import SourceError, describe
from streamproc.core.events import Event
from streamproc.core.frame import End, Frame, Item, Opened, Tick
from streamproc.core.queries import Queries
from streamproc.core.registry import StageSpec
from streamproc.core.stage import Input, Source, StreamStage, feed
from streamproc.runtime.dispatcher import Dispatcher, Stopped
from streamproc.runtime.meter import Meter, Metered
from streamproc.runtime.plan import Plan
from streamproc.runtime.window import Window

WINDOW_ITEMS = 256
WINDOW_BYTES = 128 << 20

_Entry = Item | Future[Frame] | Exception


@dataclass
class Progress:
    """How far one input has been examined."""

    source: Input
    time: float = 0
    duration: float | None = None
    done: bool = False


class Lane:
    def __init__(
        self,
        plan: Plan,
        inputs: Sequence[Progress],
        queries: Queries,
        dispatcher: Dispatcher,
        meters: Mapping[str, Meter],
        report: Callable[[Event | SourceError], None],
    ) -> None:
        self._plan, self._inputs, self._queries = plan, inputs, queries
        self._dispatcher, self._meters, self._report = dispatcher, meters, report
        self._window: Window[_Entry] = Window(WINDOW_ITEMS, WINDOW_BYTES)
        self._head = threading.Thread(target=self._read_all, name="read", daemon=True)

    def run(self) -> None:
        """Be the tail. Returns when every input has ended, or after `stop`."""
        self._head.start()
        with suppress(Stopped):
            for progress in self._inputs:
                self._finish(progress)
        self.stop()
        # A stalled stream holds the head until its read times out: do not wait for that.
        self._head.join(0.5 if self._inputs[0].source.maybe_live else None)

    def stop(self) -> None:
        self._window.close()

    def _build(self, specs: Sequence[StageSpec]) -> list[StreamStage]:
        stages: list[StreamStage] = [Metered(s.build(), self._meters[s.name]) for s in specs]
        for stage in stages:
            stage.open(self._dispatcher.probe)
        return stages

    def _read_all(self) -> None:
        with suppress(Stopped):
            for progress in self._inputs:
                for item in self._read(progress):
                    if isinstance(item, Frame):
                        self._window.put(self._dispatcher.submit(item), item.nbytes)
                    else:
                        self._window.put(item)

    def _read(self, progress: Progress) -> Iterator[Item | Exception]:
        """One input's items. Whatever happens, the last is an `End` or an error."""
        stages: list[StreamStage] = []
        end, failure, meter = End(0), None, self._meters[self._plan.source.name]
        try:
            source: Source = self._plan.source.build()
            stages = self._build(self._plan.before)
            with closing(source.read(progress.source)) as items:
                for item in meter.timed(items):
                    meter.add(isinstance(item, Frame), 0)
                    if isinstance(item, Frame | Tick | End):
                        end = End(item.time)
                    if isinstance(item, End) or progress.done:  # the tail may have given up
                        break
                    yield from feed(
                        stages, item.add(self._queries) if isinstance(item, Frame) else item
                    )
        except Exception as error:
            failure, end = error, End(end.time, "failed")
        try:
            # Frames that were held back count even if the rest of the source is unreadable.
            yield from (item for item in feed(stages, end) if not isinstance(item, End))
        except Exception as error:
            failure = failure or error
        yield failure or end

    def _finish(self, progress: Progress) -> None:
        tail = _Tail(progress, self._report)
        entry: _Entry | None = None
        try:
            tail.stages = self._build(self._plan.after)
            while not isinstance(entry, End):
                entry = self._window.get()
                if isinstance(entry, Exception):
                    raise entry
                tail.take(entry.result() if isinstance(entry, Future) else entry)
        except Stopped:
            tail.take(End(progress.time, "interrupted"))
            raise
        except Exception as error:
            failure = SourceError(f"{progress.source.name}: {describe(error)}")
            failure.__cause__ = error
            with suppress(Exception):  # the first failure is the one to report
                tail.take(End(progress.time, "failed"))
            self._report(failure)
            progress.done = True
            while not isinstance(entry, End | Exception):
                entry = self._window.get()
        progress.done = True


class _Tail:
    """The stream stages after the workers, for one input."""

    def __init__(self, progress: Progress, report: Callable[[Event], None]) -> None:
        self.stages: list[StreamStage] = []
        self._progress, self._report = progress, report
        self._clock: float | None = None

    def take(self, item: Item) -> None:
        if isinstance(item, Opened):
            self._progress.duration, self._clock = item.duration, item.clock
        for output in feed(self.stages, item):
            if isinstance(output, Event):
                self._report(self._stamped(output))
        if isinstance(item, Frame | Tick | End):
            self._progress.time = item.time

    def _stamped(self, event: Event) -> Event:
        if self._clock is None:
            return event
        moment = datetime.fromtimestamp(self._clock + event.time, UTC)
        return replace(event, utc=moment.isoformat(timespec="milliseconds"))
