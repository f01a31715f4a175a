"""Answers queries from an archive: shortlist, verify the likeliest moments, and track each find."""

import logging
import sqlite3
from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import closing

from streamproc import Bounds, Find, Queries, Query, SourceError
from streamproc_stages.archive.examiner import Examiner
from streamproc_stages.archive.findings import Findings
from streamproc_stages.archive.guesses import Entry
from streamproc_stages.archive.looks import Looks
from streamproc_stages.archive.ranking import Ranking, shortlist
from streamproc_stages.archive.snapshot import Snapshot
from streamproc_stages.archive.videos import Videos

_PER_FIND, _MOST_FINDS = 0.4, 20  # of the patience: what appears often also appears in hard ways
_LULL, _SURE = 6, 0.9
_WORTH_A_LOOK = 0.05
_GAVE_UP = "%s: stopped after %d moments in a row without it; more --patience may find more"
_TOO_COMMON = "%s: it is so common that only its plainest moments were listed"

log = logging.getLogger("streamproc")


class Search:
    def __init__(
        self,
        db: sqlite3.Connection,
        snapshot: Snapshot,
        examiner: Examiner,
        pool: Executor,
        patience: int,
        bounds: Bounds,
    ) -> None:
        self._db, self._snapshot, self._examiner = db, snapshot, examiner
        self._pool, self._patience, self._bounds = pool, patience, bounds
        self._videos = Videos(examiner.reader, bounds.may_read)

    def finds(self, query: Query) -> Iterator[Find]:
        """Best first: the sure ones once the top of the shortlist is spent, and then the rest."""
        listed = shortlist(query, self._snapshot, self._examiner.stages["embed"], self._pool)
        ranking, found = Ranking(self._db, self._videos, query, listed.leads), Findings()
        coming = (entry for entry in ranking.verifiable() if not found.cover(entry.moment))
        stopped, misses = self._bounds.stopped, 0
        with closing(Looks(self._examiner, self._pool, Queries.of([query]), stopped)) as looks:
            while (left := self._patience_after(found.count) - misses) > 0 and not stopped.is_set():
                looks.top_up(coming, in_bulk=left if misses >= _LULL else 0)
                if not looks:
                    break
                if found.cover((entry := looks.first).moment):
                    looks.drop()
                    continue
                misses = 0 if self._is_find(entry, looks, ranking, found) else misses + 1
                if not self._bounds.best_first:
                    yield from found.release()
                elif misses == _LULL:
                    yield from found.release(_SURE)
            is_spent = not (stopped.is_set() or looks or next(coming, None))
        if not stopped.is_set():
            if not is_spent:
                log.warning(_GAVE_UP, query.name, misses)
            elif listed.is_cut and found.count and entry.lead.score > _WORTH_A_LOOK:
                log.warning(_TOO_COMMON, query.name)
            found.hold(*ranking.guesses())
        yield from found.release()

    def _patience_after(self, finds: int) -> int:
        return round(self._patience * max(_PER_FIND * min(finds, _MOST_FINDS), 1))

    def _is_find(self, entry: Entry, looks: Looks, ranking: Ranking, found: Findings) -> bool:
        try:
            items = looks.take()
        except SourceError as error:
            self._videos.tell(entry.moment.holding, f"cannot be read now ({error})")
            ranking.set_aside(entry)
            return False
        if is_find := found.add(entry.moment, items):
            ranking.favour(entry)
        return is_find
