"""Where everything that the runners find comes together: the journal, and the user's events."""

import threading
from collections import deque
from collections.abc import Callable, Collection, Iterable, Sequence

from streamproc.core.errors import JournalError, SourceError
from streamproc.core.events import Event
from streamproc.core.passes import Claim, Entry, Place, Reached, Store
from streamproc.runtime.board import SourceStatus

UNREAD = 1024  # events, after which the sources wait
UNREAD_BESIDE_A_JOURNAL = 100_000  # events, after which the oldest are only in the journal


class Recorder:
    """A `Store` itself, with or without a journal behind it. Safe to share between threads."""

    def __init__(self, store: Store | None, on_failure: Callable[[Exception], None]) -> None:
        self._store, self._on_failure = store, on_failure
        self.keeps_records = store is not None
        self.board: dict[str, SourceStatus] = {}
        self._unread: deque[Event | SourceError] = deque()
        self._recent: deque[Event] = deque(maxlen=100)
        self._changed = threading.Condition()
        self._is_heeded, self._is_closed = True, False

    @property
    def is_recording(self) -> bool:
        return self._store is not None

    def expect(self, sources: Iterable[str]) -> None:
        self.board = {name: self.board.get(name) or SourceStatus(name) for name in sources}

    def expect_from_others(self, sources: Collection[str]) -> None:
        """Each may be a folder, whose files are not known here until a runner tells of them."""
        met = {name: own for name, own in self.board.items() if _owner(name, sources)}
        owners = {_owner(name, sources) for name in met}
        unmet = [own for own in sources if own not in owners]
        self.board = met | {name: SourceStatus(name, "interrupted") for name in unmet}

    def meet(self, source: str) -> None:
        if source not in self.board:
            others = {n: own for n, own in self.board.items() if not source.startswith(f"{n}/")}
            self.board = others | {source: SourceStatus(source)}

    def begin(self, claim: Claim) -> tuple[Place, Sequence[Event]]:
        place = Place(claim.source)
        events: Sequence[Event] = ()
        if self._store:
            try:
                place, events = self._store.begin(claim)
            except JournalError as error:
                self._do_without(error)
        self.announce(events)
        if status := self.board.get(claim.source):
            status.state = "ended" if place.finished else "waiting"
            status.began = status.began if status.events else place.after or 0
        return place, events

    def write(self, place: Place, entries: Sequence[Entry], reached: Reached) -> Sequence[Event]:
        events: Sequence[Event] = [entry for entry in entries if isinstance(entry, Event)]
        if self._store:
            try:
                events = self._store.write(place, entries, reached)
            except JournalError as error:
                self._do_without(error)
        self.announce(events)
        if status := self.board.get(place.source):
            status.advance(reached)
        return events

    def announce(self, events: Sequence[Event]) -> None:
        for event in events:
            if status := self.board.get(event.source):
                status.note(event)
            self._put(event)

    def fail(self, error: SourceError) -> None:
        if status := self.board.get(error.source):
            status.state, status.cause = "failed", str(error)
        self._put(error)

    def take(self, timeout: float | None) -> Event | SourceError | None:
        """The next event or failed source, or None after `timeout`. `EOFError` after the last."""
        with self._changed:
            self._changed.wait_for(lambda: self._unread or self._is_closed, timeout)
            self._changed.notify_all()
            if self._is_closed and not self._unread:
                raise EOFError
            return self._unread.popleft() if self._unread else None

    def recent(self) -> list[Event]:
        with self._changed:
            return list(self._recent)

    def stop_waiting(self) -> None:
        """No one may be taking events any more, so never wait for room again."""
        with self._changed:
            self._is_heeded = False
            self._changed.notify_all()

    def close(self) -> None:
        with self._changed:
            self._is_closed = True
            self._changed.notify_all()

    def _put(self, result: Event | SourceError) -> None:
        with self._changed:
            if not self.keeps_records:
                self._changed.wait_for(lambda: len(self._unread) < UNREAD or not self._is_heeded)
            elif len(self._unread) >= UNREAD_BESIDE_A_JOURNAL:
                self._unread.popleft()
            self._unread.append(result)
            self._recent.extend([result] if isinstance(result, Event) else [])
            self._changed.notify_all()

    def _do_without(self, error: JournalError) -> None:
        """The run ends, but its closing events still reach the user."""
        self._store = None
        self._on_failure(error)


def _owner(name: str, sources: Collection[str]) -> str | None:
    return name if name in sources else next((o for o in sources if name.startswith(f"{o}/")), None)
