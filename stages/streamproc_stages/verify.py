"""Turns candidates into scored sightings."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import TYPE_CHECKING

from streamproc import Box, Frame, Pixels, Queries, Query, Sighting, Sightings
from streamproc_stages.neural import NeuralStage, Prepared
from streamproc_stages.parts import Candidate, Candidates
from streamproc_stages.vision.pyramid import window

if TYPE_CHECKING:
    from streamproc_stages.models.describer import Describer
    from streamproc_stages.vision.tasks import Task
    from streamproc_stages.vision.verdicts import Jury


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

    _held: list[_Juries] = field(default_factory=list, init=False)

    def reads(self, frame: Frame) -> list[Box]:
        return [window(c.outline, frame[Pixels].rgb) for c in frame[Candidates].items]

    def foregone(self, frame: Frame) -> Sightings | None:
        return None if frame[Candidates].items else Sightings(())

    def infer(self, frames: Sequence[Frame]) -> list[Sightings]:
        from streamproc_stages.vision.tasks import finish, together

        found = finish(together(map(self._verify_frame, frames)))
        return [Sightings(tuple(chain(*by_query))) for by_query in found]

    def _verify_frame(self, frame: Frame) -> "Task[list[list[Sighting]]]":
        from streamproc_stages.vision.tasks import together

        juries = _juries.get(frame[Queries], self._held, self.network)
        proposed = {c.query for c in frame[Candidates].items}
        queries = [query for query in frame[Queries] if query.name in proposed]
        return together([_verify(juries.of[q.name], q, frame) for q in queries])


def _verify(jury: "Jury", query: Query, frame: Frame) -> "Task[list[Sighting]]":
    def allowed(found: Candidate | Sighting) -> bool:
        return query.allows(frame[Pixels].box(found.outline), frame[Pixels].displayed)

    own = [c for c in frame[Candidates].items if c.query == query.name and allowed(c)]
    least = query.threshold * frame[Candidates].hold
    verdicts = yield from jury.weigh(
        frame[Pixels].rgb, [(c.example, c.outline) for c in own], least
    )
    sightings = [
        Sighting(query.name, v.picture, v.evidence.outline, 1 / (1 + math.exp(-v.log_odds)))
        for v in verdicts
    ]
    return list(filter(allowed, sightings))
