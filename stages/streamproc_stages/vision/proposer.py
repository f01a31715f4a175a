"""Proposes places where examples may be: from their views, and from their scene vectors."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice

import numpy as np

from streamproc_stages.models.describer import Describer
from streamproc_stages.models.judge import log_odds
from streamproc_stages.vision.artwork import Artwork
from streamproc_stages.vision.geometry import Floats, overlap
from streamproc_stages.vision.grids import Grids
from streamproc_stages.vision.scenes import Tiles
from streamproc_stages.vision.search import ViewIndex
from streamproc_stages.vision.views import simulate

_SAME_PLACE = 0.4

Proposal = tuple[int, Floats]
"""An example's number, and an outline."""
SceneSearch = Callable[[Floats], dict[int, int]]
"""Given tiles' vectors: for each example that is like one of the tiles, that tile."""


def distinct(outlines: Iterable[Floats]) -> Iterator[Floats]:
    """Leave out those that lie where an earlier one does."""
    taken: list[Floats] = []
    for outline in outlines:
        if all(overlap(outline, other) < _SAME_PLACE for other in taken):
            taken.append(outline)
            yield outline


class Proposer:
    def __init__(self, model: Describer, artworks: Sequence[Artwork], scenes: SceneSearch) -> None:
        self._artworks, self._scenes = artworks, scenes
        self._views = ViewIndex(model, [simulate(model, artwork) for artwork in artworks])

    def propose(
        self, frames: Sequence[tuple[Grids, Tiles]], least: Sequence[float], most: int
    ) -> list[list[Proposal]]:
        """For each frame and example, up to `most` places whose chance exceeds its `least`."""
        by_layout = defaultdict(list)
        for k, (grids, _) in enumerate(frames):
            by_layout[grids.layout.tobytes()].append(k)
        results = {}
        for members in by_layout.values():
            measures, outlines = self._views.search([frames[k][0] for k in members])
            chances = log_odds("gate", measures).sigmoid()
            for k, *fits in zip(
                members, chances.cpu().numpy(), outlines.cpu().numpy(), strict=True
            ):
                results[k] = list(self._choose(fits[0], fits[1], frames[k][1], least, most))
        return [results[k] for k in range(len(frames))]

    def _choose(
        self, chances: Floats, outlines: Floats, tiles: Tiles, least: Sequence[float], most: int
    ) -> Iterator[Proposal]:
        scenes, passed = self._scenes(tiles.vectors), (least < chances.T).sum(0)
        for example in sorted({*np.flatnonzero(passed).tolist(), *scenes}):
            ranked = outlines[example, np.argsort(-chances[example], kind="stable")].astype(float)
            places = list(islice(distinct(ranked[: passed[example]]), most))
            if example in scenes:
                # A vector says what is in a tile, but not where: it may fill it, or lie within it.
                tile, centres = tiles.boxes[scenes[example]], ranked.mean(1)
                within = ranked[((tile[:2] <= centres) & (centres <= tile[2:])).all(1)]
                places = [
                    *distinct([*places, *within[:1]]),
                    _filling(self._artworks[example], tile),
                ]
            yield from ((example, outline) for outline in places)


def _filling(artwork: Artwork, box: Floats) -> Floats:
    """The example's outline if its picture, margins and all, filled `box`."""
    canvas = np.array(artwork.canvas)
    scale = ((box[2:] - box[:2]) / (canvas[2:] - canvas[:2])).min()
    middle, centre = ((b[:2] + b[2:] - 1) / 2 for b in (canvas, box))
    return np.asarray((artwork.outline - middle) * scale + centre)
