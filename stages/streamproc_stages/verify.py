"""Turns candidates into scored sightings."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from streamproc import Frame, Pixels, Queries, Query, Sighting, Sightings
from streamproc_stages.neural import NeuralStage, Prepared
from streamproc_stages.parts import Candidate, Candidates
from streamproc_stages.vision.pyramid import Pyramid

if TYPE_CHECKING:
    from streamproc_stages.models.describer import Describer


class _Juries:
    def __init__(self, queries: Queries, model: "Describer") -> None:
        from streamproc_stages.vision.artwork import Artwork
        from streamproc_stages.vision.verdicts import Jury

        self.of: dict[str, Jury] = {
            query.name: Jury(
                model,
                [Artwork(**vars(picture)) for picture in query.pictures],
                examples=len(query.examples),
                colour=query.colour,
                persist=not query.threshold,
            )
            for query in queries
        }


_juries = Prepared(_Juries)


@dataclass(kw_only=True)
class Verifier(NeuralStage):
    """Align each candidate to its example, and score it by descriptors and by edges.

    A query's negatives, region and colour filter are applied here.
    """

    needs = (Pixels, Candidates, Queries)
    gives = (Sightings,)

    def process(self, frames: Sequence[Frame]) -> list[Sightings]:
        return [self._verify(frame) for frame in frames]

    def _verify(self, frame: Frame) -> Sightings:
        self._juries = _juries.get(frame[Queries], self.network)
        pixels, pyramid = frame[Pixels], Pyramid(frame[Pixels].rgb)

        def allowed(query: Query, found: Candidate | Sighting) -> bool:
            return query.allows(pixels.box(found.outline), pixels.displayed)

        sightings = []
        for query in frame[Queries]:
            own = [
                c for c in frame[Candidates].items if c.query == query.name and allowed(query, c)
            ]
            for verdict in self._juries.of[query.name].weigh(
                pyramid, [(c.example, c.outline) for c in own]
            ):
                score = 1 / (1 + math.exp(-verdict.log_odds))
                sighting = Sighting(query.name, verdict.picture, verdict.evidence.outline, score)
                if allowed(query, sighting):
                    sightings.append(sighting)
        return Sightings(tuple(sightings))
