"""Looks at one query's moments ahead of their turn, in an order that spares the decoder."""

from collections import deque
from collections.abc import Sequence
from concurrent.futures import Executor, Future
from dataclasses import dataclass, field

from streamproc import Item, Queries
from streamproc_stages.archive.examiner import Examiner, Moment
from streamproc_stages.archive.guesses import Entry

_FAVOURED = 12  # moments that are searched whole, in case the shortlist has the pose wrong
_LEADERS, _FAR = 3, 30.0  # seconds
_RUN = 8  # neighbours in time that one thread looks at


@dataclass(frozen=True)
class _Look:
    entry: Entry
    rank: int
    tracks: bool
    outcome: Future[list[Item] | None] = field(default_factory=Future)
    """Its appearance, if any; or None if it shows and has yet to be tracked."""


class Looks:
    """A queue: moments leave it in the order in which they were added."""

    def __init__(self, examiner: Examiner, pool: Executor, queries: Queries) -> None:
        self._examiner, self._pool, self._queries = examiner, pool, queries
        self._waiting: deque[_Look] = deque()
        self._leaders: list[Moment] = []
        self._added = 0

    def __len__(self) -> int:
        return len(self._waiting)

    def add(self, entries: Sequence[Entry]) -> None:
        looks = [
            _Look(entry, rank, self._leads(entry.moment))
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
        self._waiting.popleft().outcome.cancel()

    def take(self) -> list[Item]:
        """The appearance at the first moment, if there is one."""
        look = self._waiting.popleft()
        if (items := look.outcome.result()) is None:
            return self._examiner.appearance(look.entry.moment, self._queries)
        return items

    def close(self) -> None:
        while self._waiting:
            self.drop()

    def _leads(self, moment: Moment) -> bool:
        """The best few that lie far apart are tracked side by side."""
        leads = len(self._leaders) < _LEADERS and not any(
            own.holding == moment.holding and abs(own.time - moment.time) < _FAR
            for own in self._leaders
        )
        self._leaders += [moment] * leads
        return leads

    def _look(self, run: list[_Look]) -> None:
        for look in run:
            if look.outcome.set_running_or_notify_cancel():
                try:
                    look.outcome.set_result(self._outcome(look))
                except Exception as error:
                    look.outcome.set_exception(error)

    def _outcome(self, look: _Look) -> list[Item] | None:
        moment = look.entry.moment
        if not self._examiner.shows(moment, self._queries, look.rank < _FAVOURED):
            return []
        return self._examiner.appearance(moment, self._queries) if look.tracks else None
