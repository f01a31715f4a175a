"""Proposes candidates from a keyframe's descriptors."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import TYPE_CHECKING, Any

from streamproc import Frame, Queries, StageError, option
from streamproc_stages.memory import release_free_memory
from streamproc_stages.neural import Prepared, SceneStage
from streamproc_stages.parts import Candidate, Candidates, Embedding, Focus
from streamproc_stages.vision.geometry import touches

if TYPE_CHECKING:
    from streamproc_stages.models.describer import Describer
    from streamproc_stages.vision.proposer import Look, Proposer
    from streamproc_stages.vision.scenes import SceneModel


def _prepare(queries: Queries, model: "Describer", scenes: "SceneModel") -> "Proposer":
    from streamproc_stages.vision.artwork import Artwork
    from streamproc_stages.vision.proposer import Proposer
    from streamproc_stages.vision.scene_index import SceneIndex

    artworks = [Artwork(**vars(picture)) for query in queries for picture in query.pictures]
    index = SceneIndex(scenes.vectors([art.rgb for art in artworks]), scenes.alike, model.device)
    insisted = [not query.threshold for query in queries for _ in query.pictures]
    proposer = Proposer(model, artworks, index.search, insisted)
    release_free_memory()
    return proposer


_proposers = Prepared(_prepare)


@dataclass(kw_only=True)
class Matcher(SceneStage):
    """Propose places where each query may be.

    Simulated views of each example are matched against the grids, and the example's own vector
    against the frame's.
    """

    needs = (Embedding, Focus, Queries)
    gives = (Candidates,)
    stays_with_previous = True

    gate: float = option(
        0.2,
        "Least chance that a view's fit is right for it to be verified. Lower is slower and finds "
        "a little more; 1 leaves only whole scenes.",
        least=0,
        most=1,
    )
    places: int = option(4, "Most places proposed for one example in one frame.", least=1, most=64)
    _held: list[Any] = field(default_factory=list, init=False)

    def infer(self, frames: Sequence[Frame]) -> list[Candidates]:
        runs = groupby(frames, key=lambda frame: frame[Queries])
        return [found for queries, run in runs for found in self._match(list(run), queries)]

    def _match(self, frames: list[Frame], queries: Queries) -> list[Candidates]:
        if not queries.by_name:
            return [Candidates(())] * len(frames)
        proposer = _proposers.get(queries, self._held, self.network, self.scenes)
        owners = [(query, k) for query in queries for k in range(len(query.pictures))]
        looks = [self._look(frame[Embedding], frame[Focus]) for frame in frames]
        proposals, results = proposer.propose(looks, self.gate, self.places), []
        for frame, found in zip(frames, proposals, strict=True):
            new = []
            for own in found:
                query, example = owners[own.example]
                # Coarse levels are always searched whole, but what has not changed has been judged.
                if query.threshold and not touches(own.outline, frame[Focus].regions):
                    continue
                # A logo draws weak fits from many other queries, each as dear to verify as itself.
                if not any(own.yields_to(r) for r in found if owners[r.example][0] is not query):
                    new.append(Candidate(query.name, example, own.outline))
            results.append(Candidates(tuple(new)))
        return results

    def _look(self, embedding: Embedding, focus: Focus) -> "Look":
        from streamproc_stages.vision.proposer import Look
        from streamproc_stages.vision.scenes import Tiles

        if embedding.model != self.fingerprint:
            raise StageError("the frame was embedded with other weights than the matcher's")
        own, device = embedding.grids(), self.network.device
        grids = replace(
            own, cells=own.cells.to(device, self.network.dtype), salience=own.salience.to(device)
        )
        turns = (0, 1) if focus.thorough else (focus.number,)
        return Look(grids, Tiles(embedding.vectors, embedding.tiles), turns)
