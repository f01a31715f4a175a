"""The order in which one query's leads are looked at."""

import sqlite3
from collections.abc import Iterator
from concurrent.futures import Executor
from itertools import takewhile
from typing import NamedTuple

import numpy as np

from streamproc import Example, Find, Query
from streamproc_stages.archive.examiner import Moment
from streamproc_stages.archive.guesses import Entry, guess
from streamproc_stages.archive.shortlist import Ballot, Lead
from streamproc_stages.archive.snapshot import Snapshot
from streamproc_stages.archive.videos import Videos
from streamproc_stages.neural import SceneStage
from streamproc_stages.vision.artwork import Artwork

_HOPELESS = 0.004  # a lead's score
_LEAST_CHANCE = 0.1  # of a hit that cannot be verified, whatever the threshold
_SCENE = 0.06  # what a scene's lead scores, and gains with its cosine
_CONTEXT = 0.1  # the weight of a crop's surroundings
_LIKELIER = 2.0  # the weight of leads in a video that has given a find
_KEYFRAMES = "SELECT number FROM keyframes WHERE video = ?"
_KEYFRAME = """SELECT keyframes.*, name, path, content, is_whole, videos.time AS length
    FROM keyframes JOIN videos ON videos.id = video WHERE number = ?"""


class Shortlist(NamedTuple):
    leads: list[tuple[Lead, int]]
    """One for each keyframe, with the number of its example."""
    is_cut: bool
    """Whether weak leads may be missing."""


def shortlist(query: Query, snapshot: Snapshot, embedder: SceneStage, pool: Executor) -> Shortlist:
    ballots: list[Ballot] = []

    def leads(picture: Example) -> list[Lead]:
        ballots.append(Ballot(embedder.network, Artwork(**vars(picture)), pool))
        return ballots[-1].leads(snapshot, pool)

    around = {lead.keyframe: lead.score for own in query.surroundings for lead in leads(own)}
    best: dict[int, tuple[Lead, int]] = {}
    for number, example in enumerate(query.examples):
        vector, alike = embedder.scenes.vectors([example.rgb])[0], embedder.scenes.alike
        scenes = [
            Lead(_SCENE + cosine - alike, keyframe, np.empty((0, 4, 2)))
            for keyframe, cosine in snapshot.scenes(vector, alike)
        ]
        for lead in [*leads(example), *scenes]:
            score = lead.score + _CONTEXT * around.get(lead.keyframe, 0)
            if score > (best[lead.keyframe][0].score if lead.keyframe in best else _HOPELESS):
                best[lead.keyframe] = lead._replace(score=score), number
    return Shortlist(list(best.values()), any(ballot.is_cut for ballot in ballots))


class Ranking:
    """Gives each lead once, best first."""

    def __init__(
        self, db: sqlite3.Connection, videos: Videos, query: Query, leads: list[tuple[Lead, int]]
    ) -> None:
        self._db, self._videos, self._query, self._leads = db, videos, query, leads
        self._favoured: set[int] = set()
        self._aside: list[Entry] = []
        self._sort()

    def verifiable(self) -> Iterator[Entry]:
        """The others that it meets are set aside."""
        for entry in self._entries():
            if entry.can_verify:
                yield entry
            else:
                self.set_aside(entry)

    def favour(self, entry: Entry) -> None:
        """Move the rest of its video up."""
        if entry.lead.keyframe not in self._favoured:
            rows = self._db.execute(_KEYFRAMES, [entry.keyframe["video"]])
            self._favoured.update(number for (number,) in rows)
            self._sort()

    def set_aside(self, entry: Entry) -> None:
        if self._is_likely(entry):
            self._aside.append(entry)

    def guesses(self) -> Iterator[Find]:
        """From the likely leads that cannot be verified. It uses the ranking up."""
        self._favoured.clear()
        self._sort()
        rest = (e for e in takewhile(self._is_likely, self._entries()) if not e.can_verify)
        return guess(self._db, [*self._aside, *rest], self._query)

    def _is_likely(self, entry: Entry) -> bool:
        return entry.chance >= max(self._query.threshold, _LEAST_CHANCE)

    def _sort(self) -> None:
        self._leads.sort(
            key=lambda own: own[0].score * _LIKELIER ** (own[0].keyframe in self._favoured)
        )

    def _entries(self) -> Iterator[Entry]:
        while self._leads:
            lead, example = self._leads.pop()
            if row := self._db.execute(_KEYFRAME, [lead.keyframe]).fetchone():  # or it was removed
                holding, is_at_hand = self._videos.of(row)
                outlines = lead.outlines / (row["width"], row["height"])
                moment = Moment(holding, row["time"], self._query.name, example, outlines)
                yield Entry(lead, moment, row, is_at_hand)
