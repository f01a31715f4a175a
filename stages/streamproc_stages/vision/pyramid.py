"""A picture at halving sizes, made as they are needed."""

import math

import cv2
import numpy as np

from streamproc_stages.vision.geometry import Bytes, Floats, scaling


class Pyramid:
    def __init__(self, rgb: Bytes) -> None:
        self._levels = {0: rgb}
        self.height, self.width = rgb.shape[:2]

    def __getitem__(self, level: int) -> Bytes:
        if level not in self._levels:
            finer = self[level - 1]
            height, width = (max(side // 2, 1) for side in finer.shape[:2])
            even = finer[: 2 * height, : 2 * width]
            halved = cv2.resize(even, (width, height), interpolation=cv2.INTER_AREA)
            self._levels[level] = np.asarray(halved, np.uint8)
        return self._levels[level]

    def render(
        self, warp: Floats, scale: float, size: tuple[int, int], ground: tuple[int, ...]
    ) -> Bytes:
        """The picture on `ground`, through `warp`, which resizes it by about `scale`."""
        level = _level_for(scale)
        picture = cv2.warpPerspective(
            self[level], warp @ scaling(2**level), size, borderValue=ground
        )
        return np.asarray(picture, np.uint8)

    def sample(self, lattice: Floats, spacing: int, scale: float) -> Bytes:
        """A picture whose cells of `spacing` pixels lie at `lattice` (rows, columns, 2)."""
        level = _level_for(scale)
        points = ((lattice + 0.5) / 2**level - 0.5).astype(np.float32)
        dense = cv2.resize(points, None, fx=spacing, fy=spacing)
        picture = cv2.remap(self[level], dense, None, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)
        return np.asarray(picture, np.uint8)


def _level_for(scale: float) -> int:
    """The finest level that can be resized by `scale` without aliasing."""
    return max(math.floor(0.35 - math.log2(scale)), 0)
