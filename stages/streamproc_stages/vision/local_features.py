"""RootSIFT matches, checked by an ensemble of weak geometric relations (Wu and Kashino, 2015).

Each match is compared with its neighbours only, so the thing need not be flat, or whole.
"""

import cv2
import numpy as np
import torch
from torch.nn import functional as F

from streamproc_stages.vision.artwork import Drawing
from streamproc_stages.vision.geometry import Bytes, Floats

_MOST_POINTS = 300
_RATIO = 0.9
_NEIGHBOURS = 16
_SAME_TURN = np.pi / 8
_SAME_SCALE = np.log(1.5)
_SAME_PLACE = 0.3  # of the distance between two matches
_SUPPORT = 3  # agreeing neighbours that confirm a match


class _Features:
    def __init__(self, rgb: Bytes, mask: Bytes | None = None) -> None:
        grey = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)
        grey = cv2.addWeighted(grey, 0.5, cv2.equalizeHist(grey), 0.5, 0)
        points, descriptors = cv2.SIFT.create(_MOST_POINTS).detectAndCompute(grey, mask)
        descriptors = descriptors if points else np.empty((0, 128), np.float32)
        self.descriptors = F.normalize(torch.from_numpy(descriptors), p=1).sqrt()
        # As complex numbers, a point's place, and its size and direction.
        self.places = np.array([complex(*point.pt) for point in points])
        self.frames = np.array([p.size * np.exp(1j * np.radians(p.angle)) for p in points])


class LocalPattern:
    def __init__(self, drawing: Drawing) -> None:
        self._own = _Features(drawing.rgb, drawing.inside.astype(np.uint8))

    def confirmed(self, crop: Bytes) -> int:
        """How many of the example's points have a match in `crop` that its neighbours agree on."""
        if len(self._own.places) <= _SUPPORT or len((seen := _Features(crop)).places) <= _SUPPORT:
            return 0
        # In torch: NumPy would wake a pool of threads, which then spin on the replicas' cores.
        squares = (2 - 2 * self._own.descriptors @ seen.descriptors.T).numpy()
        best, second = np.partition(squares, 1, axis=1)[:, :2].T
        match = squares.argmin(1)
        mutual = squares.argmin(0)[match] == np.arange(len(match))
        own = np.flatnonzero(mutual & (best < _RATIO**2 * second))
        changes = seen.frames[match[own]] / self._own.frames[own]
        return _supported(self._own.places[own], seen.places[match[own]], changes)


def _supported(starts: Floats, ends: Floats, changes: Floats) -> int:
    apart = starts[None] - starts[:, None]
    near = np.abs(apart).argsort(1)[:, : _NEIGHBOURS + 1]
    apart = np.take_along_axis(apart, near, 1)
    differences = np.log(changes[near] / changes[:, None])
    error = np.abs(ends[near] - ends[:, None] - apart * changes[:, None])
    agree = (
        (np.abs(differences.imag) < _SAME_TURN)
        & (np.abs(differences.real) < _SAME_SCALE)
        & (error < _SAME_PLACE * np.abs(apart * changes[:, None]))
        & (np.abs(apart) > 2)
    )
    return len(np.unique(starts[agree.sum(1) >= _SUPPORT]))
