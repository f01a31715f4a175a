"""A picture at halving sizes, made as they are needed."""

import math

import cv2
import numpy as np

from streamproc_stages.vision.geometry import Bytes, Floats, bounds, scaling, size_of

_REACH = 0.75  # sizes around a candidate, into which aligning it may lead
_GRID = 32  # so that a window's first five levels are pieces of the whole picture's


def window(outline: Floats, rgb: Bytes) -> tuple[int, int, int, int]:
    """The box of a picture in which a candidate is examined. It is never empty."""
    reach, limits = _REACH * size_of(outline), np.array(rgb.shape[1::-1])
    box = bounds(outline)
    low = (box[:2] - reach).clip(0, limits - 1) // _GRID * _GRID
    high = (np.ceil((box[2:] + reach) / _GRID) * _GRID).clip(low + 1, limits)
    x0, y0, x1, y1 = map(int, (*low, *high))
    return x0, y0, x1, y1


class Pyramid:
    def __init__(self, rgb: Bytes, around: Floats | None = None) -> None:
        """With an outline to stay `around`, `sample` reads nothing outside its `window`."""
        self.height, self.width = rgb.shape[:2]
        x0, y0, x1, y1 = (0, 0, self.width, self.height) if around is None else window(around, rgb)
        self._levels, self._corner = {0: rgb[y0:y1, x0:x1]}, np.array([x0, y0])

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
        points = ((lattice - self._corner + 0.5) / 2**level - 0.5).astype(np.float32)
        dense = cv2.resize(points, None, fx=spacing, fy=spacing)
        picture = cv2.remap(self[level], dense, None, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)
        return np.asarray(picture, np.uint8)


def _level_for(scale: float) -> int:
    """The finest level that can be resized by `scale` without aliasing."""
    return max(math.floor(0.35 - math.log2(scale)), 0)
