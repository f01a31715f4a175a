"""Answers queries from an archive: shortlist, verify the likeliest moments, and track each find."""

import logging
import sqlite3
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import closing
from dataclasses import replace
from itertools import chain, islice, takewhile
from typing import Any

import numpy as np

from streamproc import (
    Appeared,
    Bounds,
    Disappeared,
    Find,
    Holding,
    Input,
    Item,
    Queries,
    Query,
    Sighted,
    SourceError,
    content_id,
)
from streamproc_stages.archive import catalogue
from streamproc_stages.archive.examiner import Examiner, Moment
from streamproc_stages.archive.guesses import Entry, guess
from streamproc_stages.archive.looks import Looks
from streamproc_stages.archive.shortlist import Ballot, Lead
from streamproc_stages.archive.snapshot import Snapshot
from streamproc_stages.vision.artwork import Artwork

_HOPELESS = 0.004  # a lead's score
_LEAST_CHANCE = 0.1  # of a hit that cannot be verified, whatever the threshold
_SCENE = 0.06  # what a scene's lead scores, and gains with its cosine
_CONTEXT = 0.1  # the weight of a crop's surroundings
_PER_FIND = 0.4  # of the patience: what appears often also appears in hard ways
_LIKELIER = 2.0  # the weight of leads in a video that has given a find
_LEAST_REST = 1.0  # seconds
_LULL, _SURE = 6, 0.9
_AHEAD, _BATCH = 12, 128  # moments that are being looked at: while finds come, and in a lull
_WORTH_A_LOOK = 0.05
_KEYFRAMES = "SELECT number FROM keyframes WHERE video = ?"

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
        self._videos: dict[int, tuple[Holding, str | None]] = {}
        self._told: set[Holding] = set()

    def shortlist(self, query: Query) -> list[tuple[Lead, int]]:
        """Leads, best first, each with the number of its example."""
        embedder, best = self._examiner.stages["embed"], dict[int, tuple[Lead, int]]()
        self._is_cut = False

        def leads(artwork: Artwork) -> list[Lead]:
            ballot = Ballot(embedder.network, artwork, self._pool)
            found = ballot.leads(self._snapshot, self._pool)
            self._is_cut |= ballot.is_cut
            return found

        around = {
            lead.keyframe: lead.score
            for own in query.surroundings
            for lead in leads(Artwork(**vars(own)))
        }
        for number, example in enumerate(query.examples):
            scenes = self._snapshot.scenes(
                embedder.vectors([example.rgb])[0], embedder.scenes.alike
            )
            whole = [
                Lead(_SCENE + cosine - embedder.scenes.alike, k, np.empty((0, 4, 2)))
                for k, cosine in scenes
            ]
            for lead in [*leads(Artwork(**vars(example))), *whole]:
                lead = lead._replace(score=lead.score + _CONTEXT * around.get(lead.keyframe, 0))
                if lead.score > (
                    best[lead.keyframe][0].score if lead.keyframe in best else _HOPELESS
                ):
                    best[lead.keyframe] = lead, number
        return sorted(best.values(), key=lambda own: -own[0].score)

    def finds(self, query: Query) -> Iterator[Find]:
        """Best first: the sure ones once the top of the shortlist is spent, and then the rest."""
        held: list[Find] = []
        looks = Looks(self._examiner, self._pool, Queries.of([query]), self._bounds.stopped)
        with closing(looks):
            for find in chain(self._finds(query, looks), [0.0]):
                if isinstance(find, Find):
                    held.append(find)
                else:
                    held.sort(key=_score, reverse=True)
                    yield from (own for own in held if _score(own) >= find)
                    held = [own for own in held if _score(own) < find]

    def _finds(self, query: Query, looks: Looks) -> Iterator[Find | float]:
        """Finds as they are made; and now and then the score from which none need wait longer."""
        likelier: set[int] = set()
        entries = self._entries(query, likelier)
        spans: dict[Holding, list[tuple[float, float]]] = defaultdict(list)
        guesses: list[Entry] = []

        def is_news(moment: Moment) -> bool:
            return not any(
                start - 1e-3 <= moment.time <= end for start, end in spans[moment.holding]
            )

        def is_likely(entry: Entry) -> bool:
            return entry.chance >= max(query.threshold, _LEAST_CHANCE)

        def verifiable() -> Iterator[Entry]:
            for entry in entries:
                if entry.can_verify and is_news(entry.moment):
                    yield entry
                elif not entry.can_verify and is_likely(entry):
                    guesses.append(entry)

        coming, misses, finds = verifiable(), 0, 0
        while (left := round(self._patience * max(_PER_FIND * finds, 1)) - misses) > 0:
            if self._bounds.stopped.is_set():
                return
            if misses < _LULL:
                for entry in islice(coming, max(_AHEAD - len(looks), 0)):
                    looks.add([entry])
            elif len(looks) <= _AHEAD:  # few will be finds now, so few are looked at in vain
                looks.add(list(islice(coming, max(min(left - len(looks), _BATCH), 0))))
            if not looks:
                break
            if not is_news(moment := (entry := looks.first).moment):
                looks.drop()
                continue
            if misses == _LULL:
                yield _SURE
            misses += 1
            try:
                items = looks.take()
            except SourceError as error:
                self._tell(moment.holding, f"cannot be read now ({error})")
                guesses.append(entry)
                continue
            if new := _outside(items, spans[moment.holding], moment.time):
                misses, finds = 0, min(finds + 1, 20)
                if entry.lead.keyframe not in likelier:
                    rows = self._db.execute(_KEYFRAMES, [entry.keyframe["video"]])
                    likelier.update(number for (number,) in rows)
                yield Find(moment.holding, new)
        if looks or next(coming, None):
            log.warning(
                "%s: stopped after %d moments in a row without it; more --patience may find more",
                query.name,
                misses,
            )
        elif self._is_cut and finds and entry.lead.score > _WORTH_A_LOOK:
            log.warning(
                "%s: it is so common that only its plainest moments were listed", query.name
            )
        likelier.clear()
        rest = takewhile(is_likely, entries)
        yield from guess(self._db, [*guesses, *(e for e in rest if not e.can_verify)], query)

    def _entries(self, query: Query, likelier: set[int]) -> Iterator[Entry]:
        """Best first. The keyframes that are `likelier` may change meanwhile."""
        leads, known = self.shortlist(query)[::-1], 0
        while leads:
            if known != (known := len(likelier)):
                leads.sort(
                    key=lambda own: own[0].score * _LIKELIER ** (own[0].keyframe in likelier)
                )
            lead, example = leads.pop()
            # Gone if its video has been removed.
            if row := self._db.execute(
                """SELECT keyframes.*, name, path, content, is_whole, videos.time AS length
                FROM keyframes JOIN videos ON videos.id = video WHERE number = ?""",
                [lead.keyframe],
            ).fetchone():
                holding, problem = self._video(row)
                outlines = lead.outlines / (row["width"], row["height"])
                if problem:
                    self._tell(holding, problem)
                yield Entry(
                    lead,
                    Moment(holding, row["time"], query.name, example, outlines),
                    row,
                    not problem,
                )

    def _video(self, row: sqlite3.Row) -> tuple[Holding, str | None]:
        """With the reason, if it cannot be read as it was."""
        if (number := row["video"]) not in self._videos:
            holding, problem = catalogue.holding(dict(row) | {"time": row["length"]}), None
            if not holding.path:
                problem = "was a stream, which is not kept"
            elif not self._bounds.may_read(holding.path):
                problem = "is not in the folders that are served"
            elif not (now := self._examiner.reader.identify(Input(holding.name, holding.path))):
                problem = f"is no longer at {holding.path}"
            elif now[1] != row["content"]:
                problem = "has changed since it was indexed, or was read with another decode.video"
            self._videos[number] = holding, problem
        return self._videos[number]

    def _tell(self, holding: Holding, problem: str) -> None:
        if holding not in self._told:
            self._told.add(holding)
            log.warning("%s %s, so any hits in it are unverified", holding.name, problem)


def _score(find: Find) -> float:
    return float(getattr(find.items[-1], "score", 0))


def _outside(items: list[Item], spans: list[tuple[float, float]], time: float) -> list[Item]:
    """An appearance's items, cut to where it reaches beyond `spans`, to which it is added.

    Begun at another frame, the tracker can follow a faint thing further than it did before.
    """
    if not items or not isinstance(last := items[-1], Disappeared):
        return []
    start = max([last.start, *(end for _, end in spans if end <= time)])
    end = min([last.end, *(start for start, _ in spans if start >= time)])
    spans.append((start, end))
    if (start, end) == (last.start, last.end):
        return items
    if end - start < _LEAST_REST:
        return []
    name = content_id(last.appearance, start)
    kept = [
        replace(item, time=min(max(item.time, start), end)) if isinstance(item, Appeared) else item
        for item in items[:-1]
        if not isinstance(item, Sighted) or start <= item.time <= end
    ]
    whole: list[Any] = [*kept, replace(last, start=start, end=end, time=end)]
    return [replace(item, appearance=name) for item in whole]
