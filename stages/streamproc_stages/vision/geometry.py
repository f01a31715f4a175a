"""Outlines and homographies. The centre of a picture's top left pixel is (0, 0)."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

Floats = NDArray[Any]
Bytes = NDArray[np.uint8]


def corners(width: float, height: float) -> Floats:
    """The outline of a picture: (4, 2), clockwise from the top left."""
    return np.array([[0, 0], [1, 0], [1, 1], [0, 1]], np.float64) * (width, height) - 0.5


def shifting(x: float, y: float) -> Floats:
    return np.array([[1, 0, x], [0, 1, y], [0, 0, 1]], float)


def scaling(factor: float) -> Floats:
    """What resizing a picture by `factor` does to its points."""
    return np.array([[factor, 0, (factor - 1) / 2], [0, factor, (factor - 1) / 2], [0, 0, 1]])


def warped(points: Floats, warp: Floats) -> Floats:
    return cv2.perspectiveTransform(points[None], warp)[0]  # type: ignore[no-any-return]


def warp_between(source: Floats, target: Floats) -> Floats:
    return cv2.getPerspectiveTransform(source.astype(np.float32), target.astype(np.float32))


def size_of(outline: Floats) -> float:
    """The square root of the area."""
    (ax, ay), (bx, by), (cx, cy), (dx, dy) = outline.tolist()
    return math.sqrt(abs((cx - ax) * (dy - by) - (cy - ay) * (dx - bx)) / 2)


def bounds(outline: Floats) -> Floats:
    return np.concatenate([outline.min(0), outline.max(0)])


def touches(outline: Floats, boxes: Iterable[Sequence[float]]) -> bool:
    """Whether the box around `outline` overlaps any of `boxes`."""
    left, top, right, bottom = bounds(outline).tolist()
    return any(left < x1 and x0 < right and top < y1 and y0 < bottom for x0, y0, x1, y1 in boxes)


def share_within(outline: Floats, other: Floats) -> float:
    """How much of one convex outline lies inside another, 0 to 1."""
    shared = cv2.intersectConvexConvex(outline.astype(np.float32), other.astype(np.float32))[0]
    return min(shared / max(size_of(outline) ** 2, 1e-6), 1)


def overlap(a: Floats, b: Floats) -> float:
    """Intersection over union."""
    area = size_of(a) ** 2
    shared = share_within(a, b) * area
    return shared / max(area + size_of(b) ** 2 - shared, 1e-6)


def weighted_quantiles(values: Floats, weights: Floats, shares: tuple[float, ...]) -> Floats:
    order = values.argsort()
    total = weights[order].cumsum()
    return np.asarray(values[order[total.searchsorted(np.multiply(shares, total[-1]))]])
