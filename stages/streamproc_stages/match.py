"""Proposes candidates from a keyframe's descriptors."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from streamproc import Frame, Queries, StageError, option
from streamproc_stages.neural import NeuralStage, Prepared
from streamproc_stages.parts import Candidate, Candidates, Embedding

if TYPE_CHECKING:
    from streamproc_stages.models.describer import Describer
    from streamproc_stages.vision.proposer import Proposer


def _prepare(model: "Describer", queries: Queries) -> "Proposer":
    from streamproc_stages.vision.artwork import Artwork
    from streamproc_stages.vision.proposer import Proposer

    return Proposer(model, [Artwork(**vars(e)) for query in queries for e in query.examples])


_proposers = Prepared(_prepare)


@dataclass(kw_only=True)
class Matcher(NeuralStage):
    """Propose places where each query may be.

    Simulated views of each example are matched against the grids, and the example's own vector
    against the frame's.
    """

    needs = (Embedding, Queries)
    gives = (Candidates,)
    stays_with_previous = True

    gate: float = option(
        0.02,
        "Least chance, 0 to 1, that is worth verifying. Lower is slower.",
        least=1e-9,
        most=0.99,
    )
    places: int = option(4, "Most places proposed for one example in one frame.", least=1, most=64)

    def process(self, frames: Sequence[Frame]) -> list[Candidates]:
        return [self._match(frame[Embedding], frame[Queries]) for frame in frames]

    def _match(self, embedding: Embedding, queries: Queries) -> Candidates:
        import torch

        from streamproc_stages.vision.grids import Grids

        if embedding.model != self.model.fingerprint:
            raise StageError("the frame was embedded with other weights than the matcher's")
        self._proposer = _proposers.get(self.model, queries)
        cells = torch.as_tensor(embedding.cells).to(self.model.device, self.model.dtype)
        grids = Grids(cells, embedding.salience, embedding.layout)
        owners = [(query, k) for query in queries for k in range(len(query.examples))]
        gate = math.log(self.gate / (1 - self.gate))
        least = [gate if query.threshold else -math.inf for query, _ in owners]
        found = self._proposer.propose(grids, embedding.vector, embedding.size, least, self.places)
        return Candidates(tuple(Candidate(owners[k][0].name, owners[k][1], at) for k, at in found))
