"""Turns candidates into scored sightings."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from streamproc import Frame, Pixels, Queries, Sighting, Sightings
from streamproc_stages.neural import NeuralStage, Prepared
from streamproc_stages.parts import Candidates
from streamproc_stages.vision.geometry import overlap
from streamproc_stages.vision.pyramid import Pyramid

if TYPE_CHECKING:
    from streamproc_stages.models.describer import Describer

_SAME_INSTANCE = 0.3


class _Examiners:
    def __init__(self, model: "Describer", queries: Queries) -> None:
        from streamproc_stages.vision.artwork import Artwork
        from streamproc_stages.vision.evidence import Examiner

        self.of = {
            q.name: [Examiner(model, Artwork(**vars(e))) for e in q.examples] for q in queries
        }


_examiners = Prepared(_Examiners)


@dataclass(kw_only=True)
class Verifier(NeuralStage):
    """Align each candidate to its example, and score it by descriptors and by edges."""

    needs = (Pixels, Candidates, Queries)
    gives = (Sightings,)

    def process(self, frames: Sequence[Frame]) -> list[Sightings]:
        return [self._verify(frame) for frame in frames]

    def _verify(self, frame: Frame) -> Sightings:
        from streamproc_stages.models.judge import load_judge

        self._examiners = _examiners.get(self.model, frame[Queries])
        pyramid, scored = Pyramid(frame[Pixels].rgb), []
        for candidate in frame[Candidates].items:
            query, example = frame[Queries].by_name[candidate.query], candidate.example
            examiner = self._examiners.of[query.name][example]
            if evidence := examiner.examine(
                pyramid, candidate.outline, persist=not query.threshold
            ):
                score = 1 / (1 + math.exp(-load_judge("verdict").log_odds(evidence.measures)))
                scored.append(Sighting(query.name, example, evidence.outline, score))
        distinct: list[Sighting] = []
        for sighting in sorted(scored, key=lambda s: -s.score):
            rivals = (other for other in distinct if other.query == sighting.query)
            if all(overlap(sighting.outline, other.outline) < _SAME_INSTANCE for other in rivals):
                distinct.append(sighting)
        return Sightings(tuple(distinct))
