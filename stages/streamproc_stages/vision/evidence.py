"""Aligns a candidate to its example, from coarse to fine, and measures how well they agree."""

import math
from dataclasses import dataclass

import numpy as np

from streamproc_stages.models.describer import Describer
from streamproc_stages.vision.alignment import Fit, Reference
from streamproc_stages.vision.artwork import Artwork, Drawing
from streamproc_stages.vision.edges import EdgePattern, weighted_quantiles
from streamproc_stages.vision.geometry import (
    Bytes,
    Floats,
    corners,
    is_plausible,
    share_within,
    size_of,
    warp_between,
    warped,
)
from streamproc_stages.vision.pyramid import Pyramid
from streamproc_stages.vision.tasks import Task

AGREEMENTS = 40
"""The first measures rise with agreement; the rest are context."""

# Sizes at which crops are compared. Everything is judged at the usual one; something large and
# detailed is also judged at the finest that it allows, where one slide differs from the next.
_COARSE, _USUAL, _FINER = 44, 64, (128, 300)
_SETTLED = 1.5  # pixels; after a larger correction the crop is looked at again
_LEAST_MERIT = 0.0


@dataclass(frozen=True)
class Evidence:
    outline: Floats
    measures: Floats
    crop: Bytes
    """The frame, aligned to `drawing`."""
    drawing: Drawing


class Examiner:
    """Gathers evidence on one example."""

    def __init__(self, model: Describer, artwork: Artwork) -> None:
        self._model, self._artwork = model, artwork
        self._references: dict[int, Reference] = {}
        self._patterns: dict[int, EdgePattern] = {}

    def examine(
        self, frame: Pyramid, outline: Floats, *, persist: bool = False
    ) -> Task[Evidence | None]:
        """None if it is plainly something else, unless told to `persist`."""
        for size in (_COARSE, _USUAL):
            outline, fit = yield from self._align(frame, outline, size)
            if not persist and self._best_part(size, fit) < _LEAST_MERIT:
                return None
        if fit.moved > _SETTLED:
            outline, fit = yield from self._align(frame, outline, _USUAL)
        crop = self._crop(frame, outline, _USUAL)
        usual = finest = self._agreement(crop, _USUAL, fit)
        reached, detail = _USUAL, min(size_of(outline), self._artwork.size)
        for size in (size for size in _FINER if size * 1.1 <= detail):
            (outline, fit), reached = (yield from self._align(frame, outline, size)), size
        if reached != _USUAL:
            finest = self._agreement(self._crop(frame, outline, reached), reached, fit)
        context = self._context(frame, outline, reached)
        measures = np.array([*usual, *finest, *context], np.float32)
        return Evidence(outline, measures, crop, self._reference(_USUAL).drawing)

    def fitted_into(self, outline: Floats) -> Floats:
        """The example's outline with the centre, size and turn of `outline`."""
        across = outline[1] - outline[0] + outline[2] - outline[3]
        x, y = across / np.linalg.norm(across) * size_of(outline) / self._artwork.size
        centred = self._artwork.outline - self._artwork.outline.mean(0)
        return np.asarray(centred @ [[x, y], [-y, x]] + outline.mean(0))

    def _reference(self, size: int) -> Reference:
        if size not in self._references:
            self._references[size] = Reference(self._model, self._artwork, size)
        return self._references[size]

    def _pattern(self, size: int) -> EdgePattern:
        if size not in self._patterns:
            self._patterns[size] = EdgePattern(self._reference(size).drawing)
        return self._patterns[size]

    def _crop(self, frame: Pyramid, outline: Floats, size: int) -> Bytes:
        drawing = self._reference(size).drawing
        warp = warp_between(outline, drawing.outline)
        return frame.render(warp, size / size_of(outline), drawing.rgb.shape[1::-1])

    def _align(self, frame: Pyramid, outline: Floats, size: int) -> Task[tuple[Floats, Fit]]:
        (grid,) = yield [self._crop(frame, outline, size)]
        reference = self._reference(size)
        fit, upright = reference.fit(grid), reference.drawing.outline
        corrected = warped(upright, warp_between(upright, outline) @ fit.correction)
        return corrected if is_plausible(corrected) else outline, fit

    def _best_part(self, size: int, fit: Fit) -> float:
        reference = self._reference(size)
        return float(weighted_quantiles(reference.merit(fit.alike), reference.weights, (0.6,))[0])

    def _agreement(self, crop: Bytes, size: int, fit: Fit) -> list[float]:
        reference = self._reference(size)
        weights, merit = reference.weights, reference.merit(fit.alike)
        return [
            weights @ fit.alike,
            weights @ merit,
            weights @ reference.merit(fit.nearby),
            *weighted_quantiles(merit, weights, (0.1, 0.3, 0.6, 0.85)),
            -min(fit.moved, 8),
            *self._pattern(size).compare(crop),
        ]

    def _context(self, frame: Pyramid, outline: Floats, reached: int) -> list[float]:
        """What makes agreement more or less telling: the example's detail, and the pose."""
        reference, size = self._reference(_USUAL), size_of(outline)
        width, height = self._artwork.outline[2] - self._artwork.outline[0]
        across = (outline[1] - outline[0] + outline[2] - outline[3]) / (2 * width)
        down = (outline[3] - outline[0] + outline[2] - outline[1]) / (2 * height)
        most, least = np.linalg.svd([across, down], compute_uv=False)
        return [
            math.log(min(size, 128)),
            math.log(min(self._artwork.size, 128)),
            math.log(reached),
            math.log(self._pattern(_USUAL).length + 1),
            reference.weights @ reference.commonness,
            self._artwork.elongation,
            float(self._artwork.is_photo),
            math.log(most / max(least, 1e-6)),
            min(abs(math.atan2(across[1], across[0])), 0.7),
            share_within(outline, corners(frame.width, frame.height)),
        ]
