"""An example, drawn at any size and pose."""

import cmath
import math
from dataclasses import dataclass

import cv2
import numpy as np

from streamproc_stages.models.compact import STRIDE
from streamproc_stages.vision.geometry import Bytes, Floats, corners, warped
from streamproc_stages.vision.pyramid import Pyramid

_THREE, _FIVE = (np.ones((side, side), np.uint8) for side in (3, 5))


@dataclass(frozen=True)
class Drawing:
    """Its sides are multiples of the grid's stride."""

    rgb: Bytes
    outline: Floats
    inside: Floats
    """(height, width): 1 where edges belong to the example, else 0."""
    weights: Floats
    """(rows, columns): how much each cell has to say about the example."""


class Artwork:
    """Made from the fields of an `Example`."""

    def __init__(
        self, rgb: Bytes, ground: tuple[int, int, int], is_photo: bool, canvas: tuple[int, ...]
    ) -> None:
        self._pyramid, self._ground = Pyramid(rgb), ground
        self.rgb, self.is_photo, self.canvas = rgb, is_photo, canvas
        self.outline = corners(rgb.shape[1], rgb.shape[0])
        self.size = math.sqrt(rgb.shape[0] * rgb.shape[1])
        self.elongation = abs(math.log(rgb.shape[1] / rgb.shape[0]))

    def draw(
        self, size: float, margin: int, turn: float = 0, squeeze: float = 1, *, offset: float = 0
    ) -> Drawing:
        """Make it `squeeze` times as wide for its height, `size` across, and turned by degrees."""
        # Points are complex numbers here, which is far quicker than arrays of four.
        scale, (tall, wide) = size / self.size, self.rgb.shape[:2]
        turned = cmath.rect(scale, math.radians(turn))
        across, down = turned * math.sqrt(squeeze), turned * 1j / math.sqrt(squeeze)
        columns, rows = (
            math.ceil((abs(a) * wide + abs(d) * tall + 2 * margin) / STRIDE)
            for a, d in ((across.real, down.real), (across.imag, down.imag))
        )
        width, height = columns * STRIDE, rows * STRIDE
        centre = complex((width - 1) / 2 + offset, (height - 1) / 2 + offset)
        shift = centre - (across * (wide - 1) + down * (tall - 1)) / 2
        axes = across, down, shift
        warp = np.array([[z.real for z in axes], [z.imag for z in axes], [0, 0, 1]])
        rgb = self._pyramid.render(warp, scale, (width, height), self._ground)

        outline, inside = warped(self.outline, warp), np.zeros((height, width), np.float32)
        # An upright corner can lie just halfway, where rounding errors must not decide.
        cv2.fillConvexPoly(inside, outline.round(6).round().astype(np.int32), 1)
        covered = cv2.resize(inside, (columns, rows), interpolation=cv2.INTER_AREA)
        # A photo's border is where it was cut; the outer edge of artwork is part of it.
        inside = (cv2.erode if self.is_photo else cv2.dilate)(inside, _FIVE)
        edges = cv2.morphologyEx(rgb, cv2.MORPH_GRADIENT, _THREE)
        strength = cv2.cvtColor(edges, cv2.COLOR_RGB2GRAY) * inside
        detail = cv2.resize(strength, (columns, rows), interpolation=cv2.INTER_AREA)
        weights = np.sqrt(cv2.GaussianBlur(detail, (3, 3), 0.6) + 1e-3) * covered**2
        return Drawing(rgb, outline, inside, weights / weights.max())
