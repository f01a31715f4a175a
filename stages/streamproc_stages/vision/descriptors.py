"""Compares a crop with a drawing by the trunk's descriptors."""

import numpy as np

from streamproc_stages.models.compact import STRIDE
from streamproc_stages.models.describer import Describer
from streamproc_stages.vision.alignment import STEPS, Fit, Lattice, Pose
from streamproc_stages.vision.geometry import Floats, weighted_quantiles


class DescriptorPattern:
    def __init__(self, model: Describer, lattice: Lattice) -> None:
        self._lattice = lattice
        rows, columns = lattice.drawing.weights.shape
        around = (lattice.places[lattice.telling, None] + STEPS).clip(0, [columns - 1, rows - 1])
        self._around = around[..., 1] * columns + around[..., 0]
        (grid,) = model.grids([lattice.drawing.rgb])
        self._cells = grid.reshape(rows * columns, -1)[lattice.telling]
        self._common = model.commonness(self._cells)
        self._pulls = lattice.pulls(self._likeness(grid))
        self.commonness = float(lattice.weights @ self._common)
        """How alike its cells are to the nearest of ordinary clutter."""

    def align(self, grid: Floats, pose: Pose) -> tuple[Fit, list[float]]:
        """`grid` describes the crop at `pose`. Also returns measures of agreement, best first."""
        likeness, weights = self._likeness(grid), self._lattice.weights
        fit = self._lattice.fit(pose, likeness, self._pulls, STRIDE)
        merit = self._merit(fit.alike)
        return fit, [
            weights @ merit,
            weights @ fit.alike,
            weights @ self._merit(likeness.max(1)),
            *weighted_quantiles(merit, weights, (0.1, 0.3, 0.6, 0.85)),
            -min(fit.moved, 8),
        ]

    def _merit(self, alike: Floats) -> Floats:
        """Likeness on a scale where 0 is as alike as clutter gets and 1 is identical."""
        return np.asarray((alike - self._common) / np.maximum(1 - self._common, 0.15))

    def _likeness(self, grid: Floats) -> Floats:
        """(cells, 25): each telling cell against the crop's cells around its place."""
        around = grid.reshape(-1, grid.shape[2]).take(self._around, 0)
        return np.asarray((around @ self._cells[..., None])[..., 0])
