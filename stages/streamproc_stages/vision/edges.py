"""Compares a crop with a drawing by its edges, whatever its colours or polarity."""

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from streamproc_stages.models.compact import STRIDE
from streamproc_stages.vision.alignment import REACH, STEPS, Fit, Lattice, Pose
from streamproc_stages.vision.geometry import Bytes, Floats, weighted_quantiles

_STEP = 2  # pixels; edges are found at full size, and compared at this spacing
_CELL = STRIDE // _STEP
_SOFTNESS = 0.6  # edges' cosines differ more than descriptors' do


class _Edges:
    def __init__(self, rgb: Bytes, inside: Floats) -> None:
        smooth = cv2.GaussianBlur(rgb.astype(np.float32), (3, 3), 0.7)
        x, y = cv2.Sobel(smooth, -1, 1, 0), cv2.Sobel(smooth, -1, 0, 1)
        xx, yy, xy = _dot(x, x), _dot(y, y), _dot(x, y)
        strength = np.sqrt(xx + yy) + 1e-3
        self.contrast = float(np.vdot(strength, inside) / max(inside.sum(), 1))
        # Levelled against its surroundings, so that a faint edge counts beside a strong one.
        gain = 1 / (cv2.blur(strength, (11, 11)) + 0.5 * self.contrast + 12)
        # The doubled angle makes an edge from dark to light equal one from light to dark.
        doubled = cv2.merge([(xx - yy) * (gain / strength), xy * (2 * gain / strength)])
        self.directions = _shrunk(cv2.GaussianBlur(doubled, (3, 3), 0.6), _STEP)
        self.strength = _shrunk(strength * gain, _STEP)
        self.colours = _shrunk(smooth, _STEP)


class EdgePattern:
    def __init__(self, lattice: Lattice) -> None:
        self._lattice, self._full_inside = lattice, lattice.drawing.inside
        self._own = own = _Edges(lattice.drawing.rgb, self._full_inside)
        self._inside = inside = _shrunk(self._full_inside, _STEP)
        self._directions, self._strength = own.directions * inside[..., None], own.strength * inside
        self._near = np.minimum(cv2.dilate(self._strength, np.ones((2, 2))), 1) ** 2
        self._cell_energy = _shrunk(_dot(self._directions, self._directions), _CELL).ravel() + 1e-6
        self._pulls = lattice.pulls(self._likeness(own))

        self._shares = (inside.ravel() + 1e-6) / (inside.sum() + 1e-6 * inside.size)
        self._colours = self._centred(own)
        self._spread = self._covariance(self._colours, self._colours)
        variances, axes = np.linalg.eigh(self._spread)
        self._ink = self._colours @ (axes[:, -1] / np.sqrt(variances[-1] + 4))
        self.length = float(self._strength.sum()) * _STEP**2
        """Roughly the total length of its edges, in pixels."""

    def align(self, crop: Bytes, pose: Pose) -> tuple[Fit, float]:
        """Correct a `pose` that is right to about four pixels. Also returns the edges' likeness."""
        likeness = self._likeness(_Edges(crop, self._full_inside))
        fit = self._lattice.fit(pose, likeness, self._pulls, _STEP)
        return fit, float(self._lattice.weights @ fit.alike) / _SOFTNESS

    def compare(self, crop: Bytes) -> tuple[Floats, list[float]]:
        """Maps (height / 2, width / 2, 10) for the comparer, and measures of agreement."""
        seen = _Edges(crop, self._full_inside)
        agreement = _dot(self._directions, seen.directions)
        energy = _dot(seen.directions, seen.directions) * self._inside
        weights = self._cell_energy
        own_energy, all_energy = float(weights.sum()) * _CELL**2, float(energy.sum()) + 1e-6
        near_energy = float(np.vdot(energy, self._near)) + 1e-6
        cosines = _shrunk(agreement, _CELL).ravel() / np.sqrt(
            weights * (_shrunk(energy, _CELL).ravel() + 0.03 * weights)
        )

        # The example's main pattern of colours, as well as any mix of the crop's can draw it.
        colours = self._centred(seen)
        spread, shared = self._covariance(colours, colours), (self._ink * self._shares) @ colours
        mix = np.linalg.solve(
            spread + np.eye(3, dtype=np.float32) * (0.01 * np.trace(spread) + 2), shared
        )
        same = np.trace(self._covariance(self._colours, colours))
        inks = [ink.reshape(agreement.shape) for ink in (self._ink, colours @ mix)]
        maps = [self._directions, seen.directions, self._strength, seen.strength, agreement / 2]
        return cv2.merge([*maps, *inks, self._inside]).clip(-4, 4), [
            float(agreement.sum()) / np.sqrt(own_energy * all_energy),
            float(np.vdot(agreement, self._near)) / np.sqrt(own_energy * near_energy),
            near_energy / all_energy,
            *weighted_quantiles(cosines, weights, (0.08, 0.2, 0.4, 0.7)),
            np.sqrt(max(mix @ shared, 0)),
            max(same / np.sqrt(np.trace(spread) * np.trace(self._spread) + 1), 0),
            np.log((seen.contrast + 5) / (self._own.contrast + 5)),
        ]

    def _centred(self, edges: _Edges) -> Floats:
        colours = edges.colours.reshape(-1, 3)
        return np.asarray(colours - self._shares @ colours)

    def _covariance(self, a: Floats, b: Floats) -> Floats:
        return np.asarray((a.T * self._shares) @ b)

    def _likeness(self, seen: _Edges) -> Floats:
        """(cells, 25): each telling cell's edges against the crop's, at each step."""
        height, width = self._inside.shape
        padded = cv2.copyMakeBorder(
            seen.directions, REACH, REACH, REACH, REACH, cv2.BORDER_CONSTANT
        )
        shifted = sliding_window_view(padded.reshape(len(padded), -1), (height, 2 * width))[:, ::2]
        products = (shifted * self._directions.reshape(height, -1)).reshape(-1, 2 * width)
        size = width // _CELL, len(products) // _CELL
        sums = 2 * cv2.resize(products, size, interpolation=cv2.INTER_AREA)
        telling = self._lattice.telling
        energy = cv2.blur(_dot(padded, padded), (_CELL, _CELL), anchor=(0, 0))
        corners = self._lattice.places[telling, None] * _CELL + STEPS + REACH
        own = self._cell_energy[telling, None]
        norms = np.sqrt(
            (own + 0.02) * (energy[corners[..., 1], corners[..., 0]] + 0.3 * own + 0.02)
        )
        return np.asarray(sums.reshape(len(STEPS), -1).T[telling] / norms * _SOFTNESS)


def _dot(a: Floats, b: Floats) -> Floats:
    return cv2.transform(a * b, np.ones((1, a.shape[2])))


def _shrunk(values: Floats, factor: int) -> Floats:
    size = values.shape[1] // factor, values.shape[0] // factor
    return cv2.resize(values, size, interpolation=cv2.INTER_AREA)
