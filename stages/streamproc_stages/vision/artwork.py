"""An example, drawn at any size and pose."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from streamproc_stages.models.compact import STRIDE
from streamproc_stages.vision.geometry import Bytes, Floats, corners, shifting, warped
from streamproc_stages.vision.pyramid import Pyramid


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
        scale, warp = size / self.size, np.eye(3)
        warp[:2] = cv2.getRotationMatrix2D((0, 0), -turn, scale)
        warp[:2, :2] *= np.sqrt([squeeze, 1 / squeeze])
        outline = warped(self.outline, warp)
        columns, rows = (
            np.ceil((np.ptp(outline, axis=0) + 2 * margin) / STRIDE).astype(int).tolist()
        )
        width, height = columns * STRIDE, rows * STRIDE
        shift = np.array([width - 1, height - 1]) / 2 - outline.mean(0) + offset
        rgb = self._pyramid.render(shifting(*shift) @ warp, scale, (width, height), self._ground)

        inside = np.zeros((height, width), np.float32)
        cv2.fillConvexPoly(inside, np.round(outline + shift).astype(np.int32), 1)
        covered = cv2.resize(inside, (columns, rows), interpolation=cv2.INTER_AREA)
        # A photo's border is where it was cut; the outer edge of artwork is part of it.
        inside = (cv2.erode if self.is_photo else cv2.dilate)(inside, np.ones((5, 5)))
        edges = cv2.morphologyEx(rgb, cv2.MORPH_GRADIENT, np.ones((3, 3)))
        strength = cv2.cvtColor(edges, cv2.COLOR_RGB2GRAY) * inside
        detail = cv2.resize(strength, (columns, rows), interpolation=cv2.INTER_AREA)
        weights = np.sqrt(cv2.GaussianBlur(detail, (3, 3), 0.6) + 1e-3) * covered**2
        return Drawing(rgb, outline + shift, inside, weights / weights.max())
