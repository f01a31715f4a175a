"""Compares an aligned crop with a drawing by its edges, whatever its colours or polarity."""

import cv2
import numpy as np

from streamproc_stages.models.compact import STRIDE
from streamproc_stages.vision.artwork import Drawing
from streamproc_stages.vision.geometry import Bytes, Floats


def weighted_quantiles(values: Floats, weights: Floats, shares: tuple[float, ...]) -> Floats:
    order = np.argsort(values)
    total = np.cumsum(weights[order])
    return np.asarray(values[order][np.searchsorted(total, np.multiply(shares, total[-1]))])


class _Edges:
    def __init__(self, rgb: Bytes, inside: Floats) -> None:
        smooth = cv2.GaussianBlur(rgb.astype(np.float32), (3, 3), 0.7)
        x, y = cv2.Sobel(smooth, -1, 1, 0), cv2.Sobel(smooth, -1, 0, 1)
        summing = np.ones((1, 3))
        xx, yy, xy = (cv2.transform(product, summing) for product in (x * x, y * y, x * y))
        strength = np.sqrt(xx + yy) + 1e-3
        self.contrast = float(np.vdot(strength, inside) / max(inside.sum(), 1))
        # Levelled against its surroundings, so that a faint edge counts beside a strong one.
        gain = inside / (cv2.blur(strength, (11, 11)) + 0.5 * self.contrast + 12)
        self.strength = strength * gain
        # The doubled angle makes an edge from dark to light equal one from light to dark.
        doubled = cv2.merge([(xx - yy) * (gain / strength), xy * (2 * gain / strength)])
        self.directions = cv2.GaussianBlur(doubled, (3, 3), 0.8)
        self.energy = _dot(self.directions, self.directions)
        self.gradients = np.concatenate([(g * gain[..., None]).reshape(-1, 3) for g in (x, y)])


class EdgePattern:
    def __init__(self, drawing: Drawing) -> None:
        self._inside = drawing.inside
        self._own = own = _Edges(drawing.rgb, drawing.inside)
        self._near = np.minimum(cv2.dilate(own.strength, np.ones((3, 3))), 1) ** 2
        self._cell_energy = _by_cell(own.energy) + 1e-6
        covariance = own.gradients.T @ own.gradients
        self._inverse = np.linalg.inv(
            covariance + np.eye(3) * (0.002 * np.trace(covariance) + 1e-6)
        )
        self.length = float(own.strength.sum())
        """Roughly the total length of its edges, in pixels."""

    def compare(self, crop: Bytes) -> list[float]:
        """Measures of agreement, for the judge."""
        own, seen = self._own, _Edges(crop, self._inside)
        agreement = _dot(own.directions, seen.directions)
        total, own_energy = float(agreement.sum()), float(own.energy.sum()) + 1e-6
        all_energy = float(seen.energy.sum()) + 1e-6
        near_energy = float(np.vdot(seen.energy, self._near)) + 1e-6

        # Cell by cell: a hidden part lacks edges, but another thing has edges of its own.
        weights, cell_energy = self._cell_energy, _by_cell(seen.energy)
        cosines = _by_cell(agreement) / np.sqrt(weights * (cell_energy + 0.03 * weights))
        conflict = np.sqrt(weights * np.minimum(cell_energy, weights)) @ np.clip(
            0.6 - cosines, 0, 1
        )
        strays = np.clip(0.6 - cosines, 0, 1) @ cell_energy / (cell_energy.sum() + 1e-6)

        # How much of the crop's gradients one change of colours explains, and none.
        shared = own.gradients.T @ seen.gradients
        power = float(np.vdot(seen.gradients, seen.gradients)) + 1e-6
        own_power = float(np.vdot(own.gradients, own.gradients)) + 1e-6
        return [
            total / np.sqrt(own_energy * all_energy),
            float(np.vdot(agreement, self._near)) / np.sqrt(own_energy * near_energy),
            near_energy / all_energy,
            *weighted_quantiles(cosines, weights, (0.08, 0.2, 0.4, 0.7)),
            -conflict / weights.sum(),
            -strays,
            np.sqrt(max(np.trace(shared.T @ self._inverse @ shared), 0) / power),
            max(np.trace(shared) / np.sqrt(power * own_power), 0),
            np.log((seen.contrast + 5) / (own.contrast + 5)),
        ]


def _dot(a: Floats, b: Floats) -> Floats:
    return cv2.transform(a * b, np.ones((1, 2)))


def _by_cell(values: Floats) -> Floats:
    size = values.shape[1] // STRIDE, values.shape[0] // STRIDE
    return cv2.resize(values, size, interpolation=cv2.INTER_AREA).ravel()
