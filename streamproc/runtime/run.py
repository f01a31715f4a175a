"""One run of a plan over some inputs."""

import queue
import threading
from collections.abc import Iterator, Sequence
from typing import Self

from streamproc.core.errors import SourceError
from streamproc.core.events import Event
from streamproc.core.queries import Queries
from streamproc.core.stage import Input
from streamproc.runtime.dispatcher import Dispatcher
from streamproc.runtime.lane import Lane, Progress
from streamproc.runtime.meter import Meter
from streamproc.runtime.plan import Plan

UNREAD_EVENTS = 1024


class Run:
    """Use as a context manager: entering starts the work, and leaving ends all of it."""

    def __init__(self, plan: Plan, inputs: Sequence[Input], queries: Queries) -> None:
        self.queries = queries
        self.progress = [Progress(source) for source in inputs]
        # Files share one lane, so that their events come in the order in which they were named.
        files = [p for p in self.progress if not p.source.maybe_live]
        streams = [[p] for p in self.progress if p.source.maybe_live]
        self._plan, self._shares = plan, list(filter(None, [files, *streams]))
        replicas = {spec.name: group.replicas for group in plan.groups for spec in group.stages}
        self.meters = {name: Meter(replicas.get(name, len(self._shares))) for name in plan.names}
        self._results: queue.Queue[Event | SourceError | None] = queue.Queue(UNREAD_EVENTS)
        self._failure: Exception | None = None
        self._lanes: list[Lane] = []
        self._threads: list[threading.Thread] = []
        self._running = 0

    def __enter__(self) -> Self:
        self._dispatcher = Dispatcher(self._plan, self.meters, self._fail)
        for inputs in self._shares:
            lane = Lane(
                self._plan, inputs, self.queries, self._dispatcher, self.meters, self._results.put
            )
            self._lanes.append(lane)
            self._threads.append(threading.Thread(target=self._drive, args=[lane], daemon=True))
        self._running = len(self._threads)
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        while any(thread.is_alive() for thread in self._threads):
            self._next(0.01)  # a lane may be waiting for room
        self._dispatcher.close()

    def results(self, timeout: float | None = None) -> Iterator[Event | SourceError | None]:
        """Events and failed sources as they come, and None after each `timeout` without one.

        If the run as a whole fails, open appearances are closed and then the error is raised.
        """
        while self._running:
            yield self._next(timeout)
        if self._failure:
            raise self._failure

    def stop(self) -> None:
        """Drop unfinished work and close open appearances. Returns at once."""
        self._dispatcher.stop()
        for lane in self._lanes:
            lane.stop()

    def _next(self, timeout: float | None) -> Event | SourceError | None:
        try:
            result = self._results.get(timeout=timeout)
        except queue.Empty:
            return None
        self._running -= result is None
        return result

    def _drive(self, lane: Lane) -> None:
        try:
            lane.run()
        except Exception as error:
            self._fail(error)
        finally:
            self._results.put(None)

    def _fail(self, error: Exception) -> None:
        self._failure = self._failure or error
        self.stop()
