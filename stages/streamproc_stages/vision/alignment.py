"""Aligns a crop of a frame to a drawing of an example, by where each cell finds its likeness."""

from dataclasses import dataclass, field

import cv2
import numpy as np

from streamproc_stages.models.compact import CENTRE, STRIDE
from streamproc_stages.vision.artwork import Drawing
from streamproc_stages.vision.geometry import Bytes, Floats, shifting, size_of, warp_between, warped
from streamproc_stages.vision.pyramid import Pyramid

REACH = 2  # steps, each way
STEPS = np.indices((2 * REACH + 1,) * 2)[::-1].reshape(2, -1).T - REACH
"""(25, 2): x and y of the steps at which a cell is compared."""

_MOMENTS = np.column_stack([STEPS, STEPS**2, STEPS.prod(1)]).astype(float)
_DOUBLED, _SQUARED, _ONES = 2.0 * STEPS.T, (STEPS**2.0).sum(1), np.ones((len(STEPS), 1))
_SHARPNESS = 16.0  # as in training, where it makes a softmax interpolate between cells
_MOST_CELLS = 400
# How far a cell's likeness is expected from the current estimate, in steps, round by round.
_SPREADS = (1.4, 0.75)
# Resistance to shift, to the four linear terms, to perspective, and to the six ways to bend.
_STIFFNESS = np.array([0.01] * 2 + [0.04] * 4 + [0.4] * 2 + [0.08] * 6)
_BENDS = 6


@dataclass(frozen=True)
class Pose:
    """How an example lies in a frame: on a plane, and bent as on a can or on cloth."""

    plane: Floats
    """(4, 2): its outline if it were flat."""
    bend: Floats = field(default_factory=lambda: np.zeros(_BENDS))


@dataclass(frozen=True)
class Fit:
    pose: Pose
    moved: float
    """How far the correction moved the cells, root mean square, in the drawing's pixels."""
    alike: Floats
    """Each telling cell against the crop, once corrected."""


class Lattice:
    """A drawing's cells, and the ways in which they can move together."""

    def __init__(self, drawing: Drawing) -> None:
        self.drawing, self._size = drawing, size_of(drawing.outline)
        weights = drawing.weights.ravel()
        telling = np.flatnonzero(weights > 0.15)
        self.telling = telling[:: -(-len(telling) // _MOST_CELLS)]
        """The cells that are compared, numbered row by row."""
        self.weights = weights[self.telling] / weights[self.telling].sum()
        self.places = np.indices(drawing.weights.shape)[::-1].reshape(2, -1).T

        centre = drawing.outline.mean(0)
        self._unit = float(np.linalg.norm(drawing.outline[0] - centre))
        self._from_unit = shifting(*centre) @ np.diag([self._unit, self._unit, 1])
        self._to_unit = np.linalg.inv(self._from_unit)
        self._points = self.places * STRIDE + CENTRE
        motions = _motions((self._points - centre) / self._unit)
        self._bends = motions[..., -_BENDS:].reshape(-1, _BENDS) * self._unit
        self._corner_bends = _motions((drawing.outline - centre) / self._unit)[..., -_BENDS:]
        self._motions = motions[self.telling]

    def crop(self, frame: Pyramid, pose: Pose) -> Bytes:
        """The frame, warped so that the example should lie as in the drawing."""
        bent = self._points + (self._bends @ pose.bend).reshape(-1, 2)
        points = warped(bent, warp_between(self.drawing.outline, pose.plane))
        lattice = points.reshape(*self.drawing.weights.shape, 2)
        return frame.sample(lattice, STRIDE, self._size / size_of(pose.plane))

    def outline(self, pose: Pose) -> Floats:
        bent = self.drawing.outline + self._corner_bends @ pose.bend * self._unit
        return warped(bent, warp_between(self.drawing.outline, pose.plane))

    def pulls(self, own: Floats) -> list[Floats]:
        """From the drawing's likeness to itself: where lopsided neighbours pull each cell."""
        return [_peaks(_shares(own, np.zeros((len(own), 2)), spread))[0] for spread in _SPREADS]

    def fit(self, pose: Pose, likeness: Floats, pulls: list[Floats], step: int) -> Fit:
        """`likeness` (telling cells, 25) is to the crop at `pose`, at steps of `step` pixels."""
        flow, scale = np.zeros((len(likeness), 2)), step / self._unit
        flat = self._motions.reshape(-1, len(_STIFFNESS))
        straighten = np.zeros(len(_STIFFNESS))
        straighten[-_BENDS:] = (
            _STIFFNESS[-_BENDS:] * pose.bend * self._unit / STRIDE * step / STRIDE
        )
        for spread, pull in zip(_SPREADS, pulls, strict=True):
            shares = _shares(likeness, flow, spread)
            peak, sureness = _peaks(shares)
            alike = np.vecdot(shares, likeness)
            trust = self.weights * np.maximum(alike - 0.2, 0.01) ** 2
            weighted = (sureness * (trust / trust.sum())[:, None, None]) @ self._motions
            weighted = weighted.reshape(flat.shape)
            normal, wanted = flat.T @ weighted, (peak - pull).ravel() @ weighted - straighten
            terms = cv2.solve(normal + np.diag(_STIFFNESS), wanted[:, None])[1][:, 0]
            flow = (flat @ terms).reshape(-1, 2)

        x, y, a, b, c, d, g, h, *bend = (terms * scale).tolist()
        correction = self._from_unit @ [[1 + a, b, x], [c, 1 + d, y], [-g, -h, 1]] @ self._to_unit
        upright = self.drawing.outline
        plane = warped(upright, warp_between(upright, pose.plane) @ correction)
        return Fit(
            Pose(plane, pose.bend + bend) if _is_plausible(plane) else pose,
            float(np.sqrt(self.weights @ (flow**2).sum(1))) * step,
            np.vecdot(_shares(likeness, flow, 0.45), likeness),
        )


def _motions(points: Floats) -> Floats:
    """(points, 2, 14): how each term of a pose moves each point. Bends keep the middle in place."""
    x, y = points.T
    one, o = np.ones_like(x), np.zeros_like(x)
    xx, yy = x * x - np.mean(x * x) / 2, y * y - np.mean(y * y) / 2
    across = [one, o, x, y, o, o, x * x, x * y, xx, yy, x * xx, o, o, o]
    down = [o, one, o, o, x, y, x * y, y * y, o, o, o, xx, yy, y * yy]
    return np.array([across, down]).transpose(2, 0, 1)


def _shares(likeness: Floats, flow: Floats, spread: float) -> Floats:
    """(cells, 25): the chance that each cell lies at each step, if it is near `flow`."""
    odds = np.exp(likeness * _SHARPNESS + (flow @ _DOUBLED - _SQUARED) / (2 * spread**2))
    return np.asarray(odds / (odds @ _ONES))


def _peaks(shares: Floats) -> tuple[Floats, Floats]:
    """Each cell's likeliest step, and the inverse of its covariance.

    The covariance lets a cell on a straight edge say nothing about sliding along that edge.
    """
    means = shares @ _MOMENTS
    x, y, xx, yy, xy = means.T
    xx, yy, xy = xx - x * x + 0.15, yy - y * y + 0.15, x * y - xy
    return means[:, :2], (np.array([[yy, xy], [xy, xx]]) / (xx * yy - xy * xy)).T


def _is_plausible(outline: Floats) -> bool:
    """Whether a flat rectangle, seen from the front, could look like this."""
    points = [complex(*corner) for corner in outline.tolist()]
    sides = [points[k] - points[k - 1] for k in range(4)]
    turns = [(sides[k - 1].conjugate() * sides[k]).imag for k in range(4)]
    return all(turn > max(max(turns) / 6, 16) for turn in turns)
