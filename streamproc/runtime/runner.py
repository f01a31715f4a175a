"""A runner owns some sources, and takes them down the line."""

import json
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from typing import Protocol

from streamproc.core.events import content_id
from streamproc.core.passes import Claim
from streamproc.core.queries import Queries
from streamproc.core.stage import Input, Source
from streamproc.runtime.dispatcher import Dispatcher
from streamproc.runtime.lane import Lane, Ticket, Yard
from streamproc.runtime.meter import Meter
from streamproc.runtime.plan import Plan
from streamproc.runtime.recorder import Recorder

_WINDOW_BYTES = 128 << 20  # for all lanes together
_BYTES_PER_CALL = 24 << 20  # a 720p keyframe and the frames before it
_LEAST_BYTES, _MOST_BYTES = 64 << 20, 4 << 30  # for one lane


class Crew(Protocol):
    """Whatever watches a run's sources: one runner here, or many elsewhere."""

    meters: dict[str, Meter]

    def update(self, inputs: Sequence[Input], queries: Queries) -> None:
        """Make these the inputs and queries. Those that have not changed go on undisturbed."""

    def workers(self) -> dict[str, int]: ...

    def wait(self) -> None:
        """Until the last input has ended by itself, or until `stop` has taken effect."""

    def stop(self) -> None:
        """Drop unfinished work and close open appearances. Returns at once."""

    def close(self) -> None: ...


@dataclass(frozen=True)
class Terms:
    """How a runner claims its sources."""

    run: str
    """Names the run, at random. A stream is the same one only within a run."""
    replay: bool = False


def settings_of(plan: Plan) -> Callable[[Queries], str]:
    """What a journal keeps of the settings."""

    @cache
    def fixed() -> dict[str, object]:
        stages = {spec.name: spec.fingerprint() for spec in plan.specs}
        return {"version": version("streamproc"), "stages": stages}

    return lambda queries: json.dumps(fixed() | {"queries": {q.name: q.summary() for q in queries}})


class Runner:
    def __init__(
        self, plan: Plan, terms: Terms, recorder: Recorder, on_failure: Callable[[Exception], None]
    ) -> None:
        self._plan, self._terms, self._recorder = plan, terms, recorder
        self._on_failure, self._settings = on_failure, settings_of(plan)
        replicas = {spec.name: group.replicas for group in plan.groups for spec in group.stages}
        self.meters = {spec.name: Meter(max(replicas.get(spec.name, 1), 1)) for spec in plan.specs}
        self._dispatcher = Dispatcher(plan, self.meters, on_failure)
        self.port, self.workers = self._dispatcher.port, self._dispatcher.workers
        self._yard = Yard(
            plan,
            self._dispatcher,
            self.meters,
            recorder,
            Queries.of([]),
            self._claim,
            self._settings,
            self._room,
        )
        self._tickets: dict[str, Ticket] = {}
        self._lanes: dict[Lane, threading.Thread] = {}
        self._changed = threading.Condition()
        self._is_stopped = self.is_finished = False

    def update(self, inputs: Sequence[Input], queries: Queries) -> None:
        with self._changed:
            if queries.key != self._yard.queries.key:
                self._yard.queries = queries
            wanted, new = {source.name: source for source in inputs}, []
            for name, ticket in self._tickets.items():
                ticket.is_withdrawn |= wanted.get(name) != ticket.source
            for name, source in wanted.items():
                known = self._tickets.get(name)
                if not known or known.source != source or known.is_withdrawn:
                    new.append(Ticket(source, known))
                    self._tickets[name] = new[-1]
            for name in self._tickets.keys() - wanted.keys():
                if self._tickets[name].closed.is_set():
                    del self._tickets[name]
            for lane in self._lanes:
                if all(ticket.is_withdrawn for ticket in lane.tickets):
                    lane.stop()
            if new and not self._is_stopped:
                self._start(new)

    def wait(self) -> None:
        with self._changed:
            self._changed.wait_for(
                lambda: not self._lanes and (self._is_stopped or self.is_finished)
            )

    def stop(self) -> None:
        with self._changed:
            self._is_stopped = True
            self._dispatcher.stop()
            for lane in self._lanes:
                lane.stop()
            self._changed.notify_all()

    def close(self) -> None:
        self.stop()
        self.wait()
        self._dispatcher.close()

    def _start(self, tickets: list[Ticket]) -> None:
        # Files share one lane, so that their events come in the order in which they were named.
        files = [ticket for ticket in tickets if not ticket.source.maybe_live]
        streams = [[ticket] for ticket in tickets if ticket.source.maybe_live]
        if streams:
            self._dispatcher.warm_up()
        self.is_finished = False
        for share in filter(None, [files, *streams]):
            lane = Lane(self._yard, share)
            self._lanes[lane] = threading.Thread(target=self._drive, args=[lane], daemon=True)
            self._lanes[lane].start()
        for spec in (self._plan.source, *self._plan.before, *self._plan.after):
            self.meters[spec.name].replicas = len(self._lanes)

    def _drive(self, lane: Lane) -> None:
        try:
            lane.run()
        except Exception as error:
            self._on_failure(error)
        finally:
            with self._changed:
                del self._lanes[lane]
                # Removing the last source ends nothing: another may be about to take its place.
                self.is_finished = not self._lanes and not all(t.is_withdrawn for t in lane.tickets)
                self._changed.notify_all()

    def _room(self) -> int:
        shared = (_WINDOW_BYTES + _BYTES_PER_CALL * self._dispatcher.depth) // max(
            len(self._lanes), 1
        )
        return min(max(shared, _LEAST_BYTES), _MOST_BYTES)

    def _claim(self, reader: Source, source: Input) -> Claim:
        if not self._recorder.keeps_records:
            return Claim(source.name, "", None, "")
        path, content = reader.identify(source) or (
            None,
            content_id(self._terms.run, source.location),
        )
        settings = self._settings(self._yard.queries)
        return Claim(source.name, content, path, settings, self._terms.replay)
