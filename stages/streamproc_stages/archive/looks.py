"""Looks at one query's moments ahead of their turn, in an order that spares the decoder."""

import threading
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError, Executor, Future
from dataclasses import dataclass, field
from itertools import islice
from math import inf

from streamproc import Item, Queries
from streamproc_stages.archive.examiner import Examiner, Moment
from streamproc_stages.archive.guesses import Entry

_FAVOURED = 12  # moments that are searched whole, in case the shortlist has the pose wrong
_LEADERS, _FAR = 3, 30.0  # seconds
_AHEAD, _BATCH = 12, 128  # moments that are being looked at: while finds come, and in a lull
_RUN = 8  # neighbours in time that one thread looks at


@dataclass(frozen=True)
class _Look:
    entry: Entry
    rank: int
    reach: float
    """Seconds to either side within which its appearance may be tracked ahead of its turn."""
    dropped: threading.Event = field(default_factory=threading.Event)
    outcome: Future[list[Item] | None] = field(default_factory=Future)
    """Its appearance, if any; or None if it shows and has yet to be tracked."""


class Looks:
    """A queue: moments leave it in the order in which they were added."""

    def __init__(
        self, examiner: Examiner, pool: Executor, queries: Queries, stopped: threading.Event
    ) -> None:
        self._examiner, self._pool, self._queries = examiner, pool, queries
        self._stopped = stopped
        self._waiting: deque[_Look] = deque()
        self._leaders: list[Moment] = []
        self._added = 0

    def __len__(self) -> int:
        return len(self._waiting)

    def top_up(self, coming: Iterator[Entry], in_bulk: int) -> None:
        """While finds come, a few are added in rank order, since a find makes others needless.

        Once few will be finds, up to `in_bulk` are, which can be looked at in time order.
        """
        if not in_bulk:
            for entry in islice(coming, max(_AHEAD - len(self), 0)):
                self._add([entry])
        elif len(self) <= _AHEAD:
            self._add(list(islice(coming, max(min(in_bulk - len(self), _BATCH), 0))))

    def _add(self, entries: Sequence[Entry]) -> None:
        looks = [
            _Look(entry, rank, self._reach(entry.moment))
            for rank, entry in enumerate(entries, self._added)
        ]
        self._added += len(looks)
        self._waiting += looks
        looks.sort(key=lambda look: (look.entry.keyframe["video"], look.entry.moment.time))
        runs = [looks[start : start + _RUN] for start in range(0, len(looks), _RUN)]
        for run in sorted(runs, key=lambda run: min(look.rank for look in run)):
            self._pool.submit(self._look, run)

    @property
    def first(self) -> Entry:
        return self._waiting[0].entry

    def drop(self) -> None:
        (look := self._waiting.popleft()).outcome.cancel()
        look.dropped.set()

    def take(self) -> list[Item]:
        """The appearance at the first moment, if there is one."""
        look = self._waiting[0]
        try:
            items = look.outcome.result()
            return (self._track(look, inf) or []) if items is None else items
        finally:
            self.drop()

    def close(self) -> None:
        while self._waiting:
            self.drop()

    def _reach(self, moment: Moment) -> float:
        """The best few that lie far apart are tracked side by side, until they might be one."""
        apart = [abs(m.time - moment.time) for m in self._leaders if m.holding == moment.holding]
        if len(self._leaders) == _LEADERS or min(apart, default=inf) < _FAR:
            return 0
        self._leaders.append(moment)
        return _FAR / 3 if apart else inf

    def _look(self, run: list[_Look]) -> None:
        for look in run:
            if look.outcome.set_running_or_notify_cancel():
                try:
                    look.outcome.set_result(self._outcome(look))
                except Exception as error:
                    look.outcome.set_exception(error)

    def _outcome(self, look: _Look) -> list[Item] | None:
        if not self._examiner.shows(look.entry.moment, self._queries, look.rank < _FAVOURED):
            return []
        return self._track(look, look.reach) if look.reach else None

    def _track(self, look: _Look, reach: float) -> list[Item] | None:
        """None if it was cut short."""
        moment = look.entry.moment

        def check(time: float) -> None:
            if abs(time - moment.time) > reach or look.dropped.is_set() or self._stopped.is_set():
                raise CancelledError

        try:
            return self._examiner.appearance(moment, self._queries, check)
        except CancelledError:
            return None
