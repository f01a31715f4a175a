"""Aligns a crop of a frame to a reference drawing, by where each cell finds its likeness."""

from dataclasses import dataclass

import numpy as np

from streamproc_stages.models.compact import CENTRE, STRIDE
from streamproc_stages.models.describer import Describer
from streamproc_stages.vision.artwork import Artwork
from streamproc_stages.vision.geometry import Floats, shifting

_REACH = 2  # cells, each way
_STEPS = np.indices((2 * _REACH + 1,) * 2)[::-1].reshape(2, -1).T - _REACH  # (25, 2) x and y
_MOMENTS = np.column_stack([_STEPS, _STEPS**2, _STEPS.prod(1)]).astype(np.float32)
_SHARPNESS = 16.0  # as in training, where it makes a softmax interpolate between cells
_MOST_CELLS = 400
# How far a cell's likeness is expected from the current estimate, in cells, round by round.
_SPREADS = (1.5, 0.9, 0.7)
# Resistance to shift, to the four linear terms, and to perspective.
_STIFFNESS = np.diag([0.01, 0.01, 0.06, 0.06, 0.06, 0.06, 0.6, 0.6])


@dataclass(frozen=True)
class Fit:
    correction: Floats
    """Homography from the reference's pixels to where they lie in the crop."""
    moved: float
    """How far that moves the cells, root mean square, in pixels."""
    alike: Floats
    """Each of the reference's cells against the crop, once corrected."""
    nearby: Floats
    """Each cell's best likeness within reach, aligned or not."""


class Reference:
    """An example drawn upright at one size, with its telling cells."""

    def __init__(self, model: Describer, artwork: Artwork, size: int) -> None:
        self.drawing = artwork.draw(size, 12)
        weights = self.drawing.weights.ravel()
        telling = np.flatnonzero(weights > 0.15)
        telling = telling[:: -(-len(telling) // _MOST_CELLS)]
        self.weights = weights[telling] / weights[telling].sum()
        rows, columns = self.drawing.weights.shape
        self.places = np.stack(np.divmod(telling, columns)[::-1], 1)
        around = (self.places[:, None] + _STEPS).clip(0, [columns - 1, rows - 1])
        self._around = around[..., 1] * columns + around[..., 0]

        (grid,) = model.grids([self.drawing.rgb])
        self._cells = grid.reshape(rows * columns, -1)[telling]
        self.commonness = model.commonness(self._cells)
        # A lopsided neighbourhood pulls the estimate even when nothing has moved.
        own = self._likeness(grid)
        self._pulls = [_peaks(own, np.zeros((len(own), 2)), spread)[0] for spread in _SPREADS]

        self._centre = self.drawing.outline.mean(0)
        self._unit = np.linalg.norm(self.drawing.outline[0] - self._centre)
        x, y = ((self.places * STRIDE + CENTRE - self._centre) / self._unit).T
        one, zero = np.ones_like(x), np.zeros_like(x)
        self._jacobian = np.stack(
            [
                np.stack([one, zero, x, y, zero, zero, x * x, x * y], 1),
                np.stack([zero, one, zero, zero, x, y, x * y, y * y], 1),
            ],
            1,
        )

    def fit(self, grid: Floats) -> Fit:
        """`grid` describes a crop that has the drawing's size and is within two cells of it."""
        likeness = self._likeness(grid)
        flow = np.zeros((len(likeness), 2))
        flat = self._jacobian.reshape(-1, 8)
        for spread, pull in zip(_SPREADS, self._pulls, strict=True):
            peak, sureness, alike = _peaks(likeness, flow, spread)
            trust = self.weights * np.clip(alike - 0.2, 0.01, None) ** 2
            weighted = (sureness * (trust / trust.sum())[:, None, None]) @ self._jacobian
            weighted = weighted.reshape(-1, 8)
            terms = np.linalg.solve(
                flat.T @ weighted + _STIFFNESS, (peak - pull).ravel() @ weighted
            )
            flow = self._jacobian @ terms

        x, y, a, b, c, d, g, h = terms * STRIDE / self._unit
        unit = shifting(*self._centre) @ np.diag([self._unit, self._unit, 1])
        correction = unit @ [[1 + a, b, x], [c, 1 + d, y], [-g, -h, 1]] @ np.linalg.inv(unit)
        moved = float(np.sqrt(self.weights @ (flow**2).sum(1))) * STRIDE
        return Fit(correction, moved, _peaks(likeness, flow, 0.45)[2], likeness.max(1))

    def merit(self, alike: Floats) -> Floats:
        """Likeness on a scale where 0 is as alike as clutter gets and 1 is identical."""
        return np.asarray((alike - self.commonness) / np.maximum(1 - self.commonness, 0.15))

    def _likeness(self, grid: Floats) -> Floats:
        """(cells, 25): each telling cell against the crop's cells around its place."""
        around = grid.reshape(-1, grid.shape[2]).take(self._around, 0)
        return np.asarray((around @ self._cells[..., None])[..., 0])


def _peaks(likeness: Floats, flow: Floats, spread: float) -> tuple[Floats, Floats, Floats]:
    """Near `flow`: each cell's likeliest step, the inverse of its covariance, and its likeness.

    The covariance lets a cell on a straight edge say nothing about sliding along that edge.
    """
    logits = likeness * _SHARPNESS + (2 * flow @ _STEPS.T - (_STEPS**2).sum(1)) / (2 * spread**2)
    shares = np.exp(logits - logits.max(1, keepdims=True))
    shares /= shares.sum(1, keepdims=True)
    x, y, xx, yy, xy = (shares @ _MOMENTS).T
    xx, yy, xy = xx - x * x + 0.15, yy - y * y + 0.15, xy - x * y
    sureness = (np.array([[yy, -xy], [-xy, xx]]) / (xx * yy - xy * xy)).T
    return np.stack([x, y], 1), sureness, (shares * likeness).sum(1)
