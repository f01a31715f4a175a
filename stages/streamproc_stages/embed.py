"""Describes keyframes with the network."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from streamproc import Frame, Pixels
from streamproc_stages.neural import SceneStage
from streamproc_stages.parts import Embedding, Focus


@dataclass(kw_only=True)
class Embedder(SceneStage):
    """Describe each keyframe: a grid of descriptors at every scale, and one vector for it all."""

    needs = (Pixels, Focus)
    gives = (Embedding,)

    def infer(self, frames: Sequence[Frame]) -> list[Embedding]:
        from streamproc_stages.vision.grids import describe

        if len({frame[Focus].thorough for frame in frames}) > 1:
            return [embedding for frame in frames for embedding in self.infer([frame])]
        pictures, focus = [f[Pixels].rgb for f in frames], [f[Focus] for f in frames]
        grids = describe(self.network, pictures, [f.regions for f in focus], focus[0].thorough)
        return [
            Embedding(self.fingerprint, vectors=tiles.vectors, tiles=tiles.boxes, **vars(own))
            for own, tiles in zip(grids, self.scenes.tiles(pictures, grids), strict=True)
        ]

    def vectors(self, pictures: Sequence[NDArray[np.uint8]]) -> NDArray[np.float32]:
        """One unit vector for each RGB picture, as `streamproc embed` writes them."""
        return self.scenes.vectors(pictures)
