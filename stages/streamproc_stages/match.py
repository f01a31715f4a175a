"""Proposes candidates from a keyframe's descriptors."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from streamproc import Frame, Queries, StageError, option
from streamproc_stages.neural import Prepared, SceneStage
from streamproc_stages.parts import Candidate, Candidates, Embedding

if TYPE_CHECKING:
    from streamproc_stages.models.describer import Describer
    from streamproc_stages.vision.proposer import Proposer
    from streamproc_stages.vision.scenes import SceneModel


def _prepare(queries: Queries, model: "Describer", scenes: "SceneModel") -> "Proposer":
    from streamproc_stages.vision.artwork import Artwork
    from streamproc_stages.vision.proposer import Proposer

    return Proposer(
        model, scenes, [Artwork(**vars(e)) for query in queries for e in query.pictures]
    )


_proposers = Prepared(_prepare)


@dataclass(kw_only=True)
class Matcher(SceneStage):
    """Propose places where each query may be.

    Simulated views of each example are matched against the grids, and the example's own vector
    against the frame's.
    """

    needs = (Embedding, Queries)
    gives = (Candidates,)
    stays_with_previous = True

    gate: float = option(
        0.15,
        "Least chance that a view's fit is right for it to be verified. Lower is slower and finds "
        "a little more; 1 leaves only whole scenes.",
        least=0,
        most=1,
    )
    places: int = option(4, "Most places proposed for one example in one frame.", least=1, most=64)

    def process(self, frames: Sequence[Frame]) -> list[Candidates]:
        return [self._match(frame[Embedding], frame[Queries]) for frame in frames]

    def _match(self, embedding: Embedding, queries: Queries) -> Candidates:
        import torch

        from streamproc_stages.vision.grids import Grids

        if embedding.model != self.fingerprint:
            raise StageError("the frame was embedded with other weights than the matcher's")
        self._proposer = _proposers.get(queries, self.network, self.scenes)
        cells = torch.as_tensor(embedding.cells).to(self.network.device, self.network.dtype)
        grids = Grids(cells, embedding.salience, embedding.layout)
        owners = [(query, k) for query in queries for k in range(len(query.pictures))]
        least = [self.gate if query.threshold else 0 for query, _ in owners]
        found = self._proposer.propose(
            grids, embedding.vectors, embedding.tiles, least, self.places
        )
        return Candidates(tuple(Candidate(owners[k][0].name, owners[k][1], at) for k, at in found))
