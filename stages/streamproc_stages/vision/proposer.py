"""Proposes places where examples may be: from their views, and from their scene vectors."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

import numpy as np

from streamproc_stages.models.describer import Describer
from streamproc_stages.models.judge import load_judge
from streamproc_stages.vision.artwork import Artwork
from streamproc_stages.vision.geometry import Floats, overlap
from streamproc_stages.vision.grids import Grids
from streamproc_stages.vision.scenes import SceneIndex, SceneModel
from streamproc_stages.vision.search import ViewIndex
from streamproc_stages.vision.views import simulate

_SAME_PLACE = 0.35


def distinct(outlines: Iterable[Floats]) -> Iterator[Floats]:
    """Leave out those that lie where an earlier one does."""
    taken: list[Floats] = []
    for outline in outlines:
        if all(overlap(outline, other) < _SAME_PLACE for other in taken):
            taken.append(outline)
            yield outline


class Proposer:
    def __init__(self, model: Describer, scenes: SceneModel, artworks: Sequence[Artwork]) -> None:
        self._artworks = artworks
        self._views = ViewIndex([simulate(model, artwork) for artwork in artworks])
        self._scenes = SceneIndex(scenes, [artwork.rgb for artwork in artworks])

    def propose(
        self, grids: Grids, vectors: Floats, tiles: Floats, least: Sequence[float], most: int
    ) -> Iterator[tuple[int, Floats]]:
        """Example numbers and outlines: up to `most` places whose chance exceeds its `least`."""
        measures, outlines = self._views.search(grids)
        scenes = self._scenes.search(vectors)
        for example, odds in enumerate(load_judge("gate").log_odds(measures)):
            ranked = outlines[example, np.argsort(-odds, kind="stable")]
            places = list(
                islice(
                    distinct(ranked[: np.count_nonzero(1 / (1 + np.exp(-odds)) > least[example])]),
                    most,
                )
            )
            if example in scenes:
                # A vector says what is in a tile, but not where: it may fill it, or lie within it.
                tile = tiles[scenes[example]]
                within = ((tile[:2] <= ranked.mean(1)) & (ranked.mean(1) <= tile[2:])).all(1)
                places = [
                    *distinct([*places, *ranked[within][:1]]),
                    _filling(self._artworks[example], tile),
                ]
            yield from ((example, outline) for outline in places)


def _filling(artwork: Artwork, box: Floats) -> Floats:
    """The example's outline if its picture, margins and all, filled `box`."""
    canvas = np.array(artwork.canvas)
    scale = ((box[2:] - box[:2]) / (canvas[2:] - canvas[:2])).min()
    middle, centre = ((b[:2] + b[2:] - 1) / 2 for b in (canvas, box))
    return np.asarray((artwork.outline - middle) * scale + centre)
