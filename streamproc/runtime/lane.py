"""A lane takes some inputs, one after another, down the whole line.

Its head thread reads and runs the stream stages before the workers. Its tail thread takes the
workers' results in their original order and runs the stream stages after them. The window between
the two is all that bounds the work in flight: when it is full, reading waits.
"""

import logging
import math
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace

from streamproc.core.errors import SourceError, describe
from streamproc.core.events import SourceLost
from streamproc.core.frame import End, Frame, Tick
from streamproc.core.passes import Claim, Place
from streamproc.core.queries import Queries
from streamproc.core.registry import StageSpec
from streamproc.core.stage import Input, Item, Source, StreamStage, feed
from streamproc.runtime.calls import Stopped, WorkerError
from streamproc.runtime.dispatcher import Dispatcher
from streamproc.runtime.meter import Meter, Metered
from streamproc.runtime.plan import Plan
from streamproc.runtime.recorder import Recorder
from streamproc.runtime.tail import Tail
from streamproc.runtime.window import Window

WINDOW_ITEMS = 256
_STREAM_WINDOW = 1.0  # seconds; beyond that, a live source must wait where it can skip

_Entry = Item | Place | Future[Frame] | Exception


@dataclass(eq=False)
class Ticket:
    """One input's turn in a lane."""

    source: Input
    follows: "Ticket | None" = None
    """An earlier input of the same name, which must be closed first."""
    is_withdrawn: bool = False
    has_failed: bool = False
    closed: threading.Event = field(default_factory=threading.Event)


@dataclass
class Yard:
    """What a runner's lanes share."""

    plan: Plan
    dispatcher: Dispatcher
    meters: Mapping[str, Meter]
    recorder: Recorder
    queries: Queries
    claim: Callable[[Source, Input], Claim]
    settings: Callable[[Queries], str]
    window_bytes: Callable[[], int]


class Lane:
    def __init__(self, yard: Yard, tickets: Sequence[Ticket]) -> None:
        self._yard, self.tickets = yard, tickets
        seconds = _STREAM_WINDOW if tickets[0].source.maybe_live else math.inf
        self._window: Window[_Entry] = Window(WINDOW_ITEMS, yard.window_bytes, seconds)
        self._head = threading.Thread(target=self._read_all, name="read", daemon=True)

    def run(self) -> None:
        """Be the tail. Returns when every input has ended, or after `stop`."""
        self._head.start()
        try:
            with suppress(Stopped):
                for ticket in self.tickets:
                    self._finish(ticket)
        finally:
            self.stop()
            for ticket in self.tickets:
                ticket.closed.set()
            self._head.join(2)  # a read from a stalled disk or network is not waited for

    def stop(self) -> None:
        self._window.close()

    def _build(self, specs: Sequence[StageSpec]) -> list[StreamStage]:
        stages: list[StreamStage] = [Metered(s.build(), self._yard.meters[s.name]) for s in specs]
        for stage in stages:
            stage.open(self._yard.dispatcher.probe)
        return stages

    def _read_all(self) -> None:
        with suppress(Stopped):
            for ticket in self.tickets:
                for item in self._read(ticket):
                    if not isinstance(item, Frame):
                        self._window.put(item)
                    elif any(group.applies_to(item) for group in self._yard.plan.groups):
                        self._window.put(self._yard.dispatcher.submit(item), item.nbytes)
                    else:
                        self._window.put(item, item.nbytes)

    def _read(self, ticket: Ticket) -> Iterator[Item | Place | Exception]:
        """One input's place, then its items. Whatever happens, the last is an `End` or an error."""
        yard, name = self._yard, ticket.source.name
        stages: list[StreamStage] = []
        end, failure, meter = End(0, "interrupted"), None, yard.meters[yard.plan.source.name]
        if ticket.follows:
            ticket.follows.closed.wait()
            ticket.follows = None
        try:
            source: Source = yard.plan.source.build()
            place = Place(name, finished=True)
            if not ticket.is_withdrawn:
                place = yard.recorder.begin(yard.claim(source, ticket.source))[0]
        except Exception as error:
            yield error
            return
        yield place
        if place.finished:
            return
        try:
            stages = self._build(yard.plan.before)
            given = replace(
                ticket.source, after=place.after, clock=place.clock, wanted=yard.plan.needs
            )
            with closing(source.read(given)) as items:
                for item in meter.timed(items):
                    meter.add(isinstance(item, Frame), 0)
                    if isinstance(item, Frame | Tick | End):
                        end = item if isinstance(item, End) else End(item.time, "interrupted")
                    if isinstance(item, End) or ticket.is_withdrawn or ticket.has_failed:
                        break
                    yield from feed(
                        stages, item.add(yard.queries) if isinstance(item, Frame) else item
                    )
                else:
                    end = End(end.time)
        except Exception as error:
            failure, end = error, End(end.time, "failed")
        try:
            # Frames that were held back count even if the rest of the source is unreadable.
            yield from (item for item in feed(stages, end) if not isinstance(item, End))
        except Exception as error:
            failure = failure or error
        yield failure or end

    def _finish(self, ticket: Ticket) -> None:
        place = self._window.get()
        if isinstance(place, Stopped):  # while it waited for a recorder elsewhere
            raise place
        if isinstance(place, Exception):
            self._fail(ticket, place)
        elif isinstance(place, Place) and not place.finished:
            self._follow(ticket, Tail(place, self._yard.recorder, self._yard.settings))
        elif not ticket.is_withdrawn:
            log = logging.getLogger("streamproc")
            log.info("%s: the journal already holds all its events", ticket.source.name)
        ticket.closed.set()

    def _follow(self, ticket: Ticket, tail: Tail) -> None:
        entry: _Entry | None = None
        try:
            tail.stages = self._build(self._yard.plan.after)
            while not isinstance(entry, End):
                entry = self._window.get()
                if isinstance(entry, Exception):
                    raise entry
                assert not isinstance(entry, Place)
                self._pass_on(entry, tail)
        except Stopped:
            with suppress(SourceError, Stopped):
                tail.take(End(tail.reached.time, "interrupted"))
            raise
        except Exception as error:
            with suppress(Exception):  # the first failure is the one to report
                if tail.is_live:
                    now, cause = round(tail.reached.time, 3), describe(error)
                    tail.take(SourceLost(source=ticket.source.name, time=now, cause=cause))
                tail.take(End(tail.reached.time, "failed"))
            self._fail(ticket, error)
            ticket.has_failed = True
            while not isinstance(entry, End | Exception):
                entry = self._window.get()

    def _pass_on(self, entry: Item | Future[Frame], tail: Tail) -> None:
        try:
            if isinstance(entry, Future):
                tail.take(entry.result(), is_examined=True)
            else:
                tail.take(entry)
        except WorkerError as error:
            if not tail.is_live:
                raise
            tail.spoil(error)

    def _fail(self, ticket: Ticket, error: Exception) -> None:
        failure = SourceError(f"{ticket.source.name}: {describe(error)}", ticket.source.name)
        failure.__cause__ = error
        self._yard.recorder.fail(failure)
