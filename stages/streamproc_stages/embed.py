"""Describes keyframes with the network."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from streamproc import Frame, Pixels
from streamproc_stages.neural import SceneStage
from streamproc_stages.parts import Embedding, Focus

_LEAST_FOR_A_SCENE = 0.15  # share of the frame that has changed


@dataclass(kw_only=True)
class Embedder(SceneStage):
    """Describe each keyframe: a grid of descriptors at every scale, and one vector for it all."""

    needs = (Pixels, Focus)
    gives = (Embedding,)

    def infer(self, frames: Sequence[Frame]) -> list[Embedding]:
        from streamproc_stages.vision.grids import describe
        from streamproc_stages.vision.scenes import Tiles

        if len({frame[Focus].thorough for frame in frames}) > 1:
            return [embedding for frame in frames for embedding in self.infer([frame])]
        pictures, focus = [f[Pixels].rgb for f in frames], [f[Focus] for f in frames]
        grids = describe(self.network, pictures, [f.regions for f in focus], focus[0].thorough)
        wide = [k for k, own in enumerate(focus) if _share(own, pictures[k]) > _LEAST_FOR_A_SCENE]
        tiles = [Tiles(np.empty((0, 0), np.float32), np.empty((0, 4)))] * len(frames)
        if wide:
            made = self.scenes.tiles([pictures[k] for k in wide], [grids[k] for k in wide])
            for k, own in zip(wide, made, strict=True):
                tiles[k] = own
        return [
            Embedding(self.fingerprint, vectors=own.vectors, tiles=own.boxes, **vars(grid))
            for grid, own in zip(grids, tiles, strict=True)
        ]

    def vectors(self, pictures: Sequence[NDArray[np.uint8]]) -> NDArray[np.float32]:
        """One unit vector for each RGB picture, as `streamproc embed` writes them."""
        return self.scenes.vectors(pictures)


def _share(focus: Focus, rgb: NDArray[np.uint8]) -> float:
    return sum((x1 - x0) * (y1 - y0) for x0, y0, x1, y1 in focus.regions) / rgb[..., 0].size
