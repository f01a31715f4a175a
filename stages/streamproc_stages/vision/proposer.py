"""Proposes places where examples may be: from their views, and from their scene vectors."""

from collections.abc import Iterator, Sequence

from itertools import islice

import numpy as np

from streamproc_stages.models.judge import load_judge
from streamproc_stages.models.describer import Describer
from streamproc_stages.vision.artwork import Artwork
from streamproc_stages.vision.geometry import Floats, corners, overlap
from streamproc_stages.vision.grids import Grids
from streamproc_stages.vision.scenes import SceneIndex
from streamproc_stages.vision.search import ViewIndex
from streamproc_stages.vision.views import simulate

_SAME_PLACE = 0.35
_SAME_SCENE = 0.6  # cosine between vectors


def distinct(outlines: Floats) -> Iterator[Floats]:
    """Leave out those that lie where an earlier one does."""
    taken: list[Floats] = []
    for outline in outlines:
        if all(overlap(outline, other) < _SAME_PLACE for other in taken):
            taken.append(outline)
            yield outline


class Proposer:
    def __init__(self, model: Describer, artworks: Sequence[Artwork]) -> None:
        self._artworks = artworks
        self._views = ViewIndex([simulate(model, artwork) for artwork in artworks])
        self._scenes = SceneIndex(model, artworks)

    def propose(
        self, grids: Grids, vector: Floats, size: tuple[int, int], least: Sequence[float], most: int
    ) -> Iterator[tuple[int, Floats]]:
        """Example numbers and outlines: up to `most` places with `least` log odds."""
        measures, outlines = self._views.search(grids)
        for example, odds in enumerate(load_judge("gate").log_odds(measures)):
            order = np.argsort(-odds, kind="stable")[: np.count_nonzero(odds >= least[example])]
            for outline in islice(distinct(outlines[example, order]), most):
                yield example, outline
        for example in self._scenes.search(vector, _SAME_SCENE):
            yield example, self._filling(self._artworks[example], size)

    @staticmethod
    def _filling(artwork: Artwork, size: tuple[int, int]) -> Floats:
        """The example's outline if its picture, margins and all, filled the frame."""
        x0, y0, x1, y1 = artwork.canvas
        scale = min(size[0] / (x1 - x0), size[1] / (y1 - y0))
        centre = np.array([x0 + x1 - 1, y0 + y1 - 1]) / 2
        return np.asarray((artwork.outline - centre) * scale + corners(*size).mean(0))
