"""Things that could be taken for a given one."""

from dataclasses import dataclass

import cv2
import numpy as np

from training.assets import Assets
from training.painter import Floats, Painter, mean_colour, over, premultiplied, tinted

_NEAREST = 24
_SAME = 0.85  # collections share some marks, which are no look-alikes of each other


@dataclass(frozen=True)
class Thing:
    layer: Floats
    one_colour: bool
    is_photo: bool


class Lookalikes:
    def __init__(self, assets: Assets) -> None:
        self._marks = [*assets.icons, *assets.words, *assets.emblems]
        self._one_colour = len(assets.icons) + len(assets.words)
        self._sketches = np.stack([_sketch(premultiplied(mark)) for mark in self._marks])
        self._shapes = np.log([mark.shape[1] / mark.shape[0] for mark in self._marks])

    def of(self, thing: Thing, paint: Painter) -> Thing:
        """Another thing of its proportions: the most like it, or one with its rim or letters."""
        height, width = thing.layer.shape[:2]
        if thing.is_photo:
            piece = cv2.cvtColor(paint.backdrop(height, width), cv2.COLOR_RGB2RGBA)
            return Thing(piece, one_colour=False, is_photo=True)
        alike = self._sketches @ _sketch(thing.layer)
        merit = (alike - 0.3 * np.abs(self._shapes - np.log(width / height))) * (alike < _SAME)
        number = np.argsort(-merit)[int(paint.spread(1, _NEAREST)) - 1]
        other = cv2.resize(premultiplied(self._marks[number]), (width, height))
        if one_colour := bool(number < self._one_colour):
            other = tinted(other[..., 3], mean_colour(thing.layer))
        blend = _blend(thing.layer, other, paint) if paint.chance(0.5) else None
        if blend is not None and _sketch(blend) @ _sketch(thing.layer) < _SAME:
            return Thing(blend, thing.one_colour, is_photo=False)
        return Thing(other, one_colour, is_photo=False)


def _blend(layer: Floats, other: Floats, paint: Painter) -> Floats | None:
    """`layer` with some letters, or its middle, taken from `other`."""
    height, width = layer.shape[:2]
    if width > 1.8 * height:
        length = width * paint.between(0.22, 0.5)
        start = paint.rng.choice([0, paint.between(0, width - length), width - length])
        (a, b), (c, d) = ([_gap(x, at) for at in (start, start + length)] for x in (layer, other))
        if min(b - a, d - c) < width / 6:
            return None
        return np.hstack([layer[:, :a], cv2.resize(other[:, c:d], (b - a, height)), layer[:, b:]])
    core = np.zeros((height, width, 1), np.float32)
    cv2.ellipse(core, ((width / 2, height / 2), (width * 0.8, height * 0.8), 0), 1, -1)
    edges = cv2.morphologyEx(layer, cv2.MORPH_GRADIENT, np.ones((3, 3)))
    if (edges * core).sum() < 0.4 * edges.sum():
        return None  # its outline is what it is known by
    return np.asarray(layer * (1 - core) + other * core)


def _gap(word: Floats, near: float) -> int:
    """A column between two letters, close to `near`."""
    ink = np.pad(word[..., 3].mean(0)[1:], 1)
    return int(np.argmin(ink + np.abs(np.arange(len(ink)) - near) / (2 * len(word))))


def _sketch(layer: Floats) -> Floats:
    """A unit vector of the directions of its edges."""
    small = cv2.resize(layer, (44, 44), interpolation=cv2.INTER_AREA)
    grey = np.pad(over(small, np.ones(3)).mean(2), 2, constant_values=1)
    slopes = cv2.Sobel(grey, -1, 1, 0) + 1j * cv2.Sobel(grey, -1, 0, 1)
    doubled = (slopes**2 / (np.abs(slopes) + 1e-3)).reshape(12, 4, 12, 4).sum((1, 3))
    sketch = np.stack([doubled.real, doubled.imag]).ravel().astype(np.float32)
    return np.asarray(sketch / (np.linalg.norm(sketch) + 1e-6))
