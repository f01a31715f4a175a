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
        self,
        warp: Floats,
        scale: float,
        size: tuple[int, int],
        ground: tuple[int, ...] | None = None,
    ) -> Bytes:
        """The picture through `warp`, which resizes it by about `scale`, without aliasing.

        Beyond the picture's edges lies `ground`, or else the nearest pixel.
        """
        level = max(math.floor(0.35 - math.log2(scale)), 0)
        picture = cv2.warpPerspective(
            self[level],
            warp @ scaling(2**level),
            size,
            borderMode=cv2.BORDER_REPLICATE if ground is None else cv2.BORDER_CONSTANT,
            borderValue=ground or 0,
        )
        return np.asarray(picture, np.uint8)
