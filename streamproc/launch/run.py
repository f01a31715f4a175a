"""A running pipeline: its events, and the changes that can be made to it."""

import threading
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import Self

from streamproc.core.errors import SourceError, UsageError, unknown
from streamproc.core.events import Event
from streamproc.core.queries import Queries
from streamproc.launch.inputs import SourceSpec, find_inputs
from streamproc.launch.network import Network
from streamproc.launch.queries import Locations, QuerySpec, extended, load_queries
from streamproc.launch.services import Services
from streamproc.launch.setup import Http, Setup, check_expectations
from streamproc.runtime.board import SourceStatus
from streamproc.runtime.courier import Courier
from streamproc.runtime.meter import Meter


@dataclass(frozen=True)
class Changes:
    """What it takes to add to a pipeline in its own spirit, and to read its file again."""

    threshold: float
    live: bool | None
    patient: bool
    reread: Callable[[], Setup] | None


class Run:
    """Leaving it as a context manager ends all its work. Its methods suit any thread.

    It ends by itself when its last source does. A change that raises `UsageError` changes nothing.
    """

    def __init__(
        self, setup: Setup, network: Network, changes: Changes, dashboard: "Dashboard"
    ) -> None:
        self.setup, self._changes = setup, changes
        self._services = Services(network)
        self._dashboard = dashboard
        self.link: str | None = None
        """To the dashboard, with its token, if `http` is set."""
        self._changing = threading.Lock()
        self.refused_edit: str | None = None
        """Why the file, as it is now, is not what runs."""

    def start(self) -> Self:
        self._services.start(self.setup, self._open_dashboard)
        return self

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def events(self) -> Generator[Event, None, None]:
        """Each event once, until the run ends.

        On Ctrl-C, the events that close open appearances come before the `KeyboardInterrupt`.

        Raises:
            SourceError: After the other sources have finished, if any could not be read.
            StageError: If a stage cannot start.
            JournalError: If the journal cannot be written.
            SinkError: If the sources have ended, and a sink has not taken all their events.
        """
        failures: list[SourceError] = []

        def remaining() -> Generator[Event, None, None]:
            for result in self.results():
                if isinstance(result, SourceError):
                    failures.append(result)
                elif result:
                    yield result

        try:
            yield from remaining()
        except KeyboardInterrupt:
            self.stop()
            yield from remaining()
            raise
        if failures:
            raise SourceError("\n".join(map(str, failures))) from failures[0].__cause__

    def results(self, timeout: float | None = None) -> Iterator[Event | SourceError | None]:
        """Events and failed sources as they come, and None after each `timeout` without one."""
        while True:
            try:
                yield self._services.recorder.take(timeout)
            except EOFError:
                break
        if self._services.failure:
            raise self._services.failure

    def stop(self) -> None:
        """Drop unfinished work and close open appearances. Returns at once."""
        self._services.stop()

    def close(self) -> None:
        self._services.close()

    def add_query(self, name: str, examples: Locations | QuerySpec) -> None:
        """It replaces one of that name."""
        with self._changing:
            added = load_queries({name: examples}, self._changes.threshold, self.setup.reader)
            check_expectations(added, self.setup.sources)
            queries = self.setup.queries.by_name | added.by_name
            self._apply(replace(self.setup, queries=Queries.of(queries.values())))

    def extend_query(self, name: str, examples: Locations = (), negatives: Locations = ()) -> None:
        """Add pictures to a query, which is made if there is none of that name."""
        with self._changing:
            pictures = {"examples": examples, "negatives": negatives}
            queries = extended(
                self.setup.queries, name, pictures, self._changes.threshold, self.setup.reader
            )
            self._apply(replace(self.setup, queries=queries))

    def remove_query(self, name: str) -> None:
        with self._changing:
            if name not in self.setup.queries.by_name:
                raise unknown("query", name, self.queries)
            rest = Queries.of(query for query in self.setup.queries if query.name != name)
            self._apply(replace(self.setup, queries=rest))

    def add_source(self, name: str, location: Locations | SourceSpec) -> None:
        """It replaces one of that name."""
        with self._changing:
            changes = self._changes
            added = find_inputs({name: location}, self.setup.reader, changes.live, changes.patient)
            self._apply(replace(self.setup, sources=self.setup.sources | added))

    def remove_source(self, name: str) -> None:
        with self._changing:
            if name not in self.setup.sources:
                raise unknown("source", name, self.setup.sources)
            rest = {key: own for key, own in self.setup.sources.items() if key != name}
            self._apply(replace(self.setup, sources=rest))

    def reload(self) -> None:
        """Take the sources, queries, sinks and retention from the pipeline file as it is now."""
        if not self._changes.reread:
            raise UsageError("this run is not from a pipeline file")
        with self._changing:
            try:
                setup = self._changes.reread()
                if key := self.setup.needs_a_restart(setup):
                    raise UsageError(f"{key} cannot change while running: restart for that")
                self._apply(replace(setup, journal=self.setup.journal))
                self.refused_edit = None
            except UsageError as error:
                self.refused_edit = str(error)
                raise

    @property
    def sources(self) -> list[SourceStatus]:
        return list(self._services.recorder.board.values())

    @property
    def queries(self) -> list[str]:
        return list(self.setup.queries.by_name)

    @property
    def recent(self) -> list[Event]:
        """The last few events."""
        return self._services.recorder.recent()

    @property
    def couriers(self) -> list[Courier]:
        return list(self._services.couriers)

    @property
    def meters(self) -> Mapping[str, Meter]:
        return self._services.crew.meters

    @property
    def workers(self) -> Mapping[str, int]:
        return self._services.crew.workers()

    @property
    def ports(self) -> Mapping[str, int]:
        """Those of `http`, `listen` and `record` that are in use. Useful if 0 was asked for."""
        return self._services.ports

    def _open_dashboard(self, stack: ExitStack) -> None:
        if self.setup.http:
            self._services.ports["http"], self.link = self._dashboard(self, self.setup.http, stack)

    def _apply(self, setup: Setup) -> None:
        self._services.update(setup)
        self.setup = setup


Dashboard = Callable[[Run, Http, ExitStack], tuple[int, str]]
"""Starts one that ends with the stack, and returns its port and its link."""
