"""Measures change between thumbnails, with running statistics only."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

Bytes = NDArray[np.uint8]

_CUT_RATIO = 6.0  # a cut changes the picture this many times more than a usual frame does
_LEAST_CUT = 12.0  # mean levels out of 255
_MEMORY = 0.1  # weight of the newest frame in the running statistics
_NOISE_RATIO = 4.0
_MOST_NOISE = 12.0


class ChangeMeter:
    """Follows one source's thumbnails: uint8 (planes, rows, columns), all of one shape."""

    def __init__(self, first: Bytes, threshold: float) -> None:
        self._threshold = threshold
        self._latest = first
        self._examined = first.copy()
        self._before_latest = first
        self._usual_step: float | None = None
        self._noise = 0.0

    @property
    def shape(self) -> tuple[int, ...]:
        return self._latest.shape

    @property
    def everything(self) -> Bytes:
        return np.ones(self.shape[1:], np.uint8)

    def step(self, thumbnail: Bytes) -> tuple[int, bool]:
        """Take the next frame. Return its largest change from the last one, and if it is a cut."""
        change = _difference(thumbnail, self._latest)
        mean = cv2.mean(change)[0]
        usual = mean if self._usual_step is None else self._usual_step
        is_cut = mean > max(_LEAST_CUT, _CUT_RATIO * usual)
        self._usual_step = usual + _MEMORY * (mean - usual)
        self._before_latest, self._latest = self._latest, thumbnail
        return int(change.max()), is_cut

    def changed_cells(self) -> Bytes:
        """1 where the latest frame differs from what was last examined there, else 0.

        Neighbouring frames of a slow fade always look alike; this comparison adds it up.
        """
        # Most cells of most frames show nothing but noise, so a low quantile measures it.
        sample = _difference(self._latest, self._before_latest)[::4, ::4].ravel()
        quiet = float(np.partition(sample, len(sample) // 3)[len(sample) // 3])
        self._noise += _MEMORY * (quiet - self._noise)
        level = self._threshold + min(_NOISE_RATIO * self._noise, _MOST_NOISE)
        changed = (_difference(self._latest, self._examined) > level).astype(np.uint8)
        # A lone cell is a flicker: the smallest thing that can be recognised covers several.
        company = cv2.boxFilter(
            changed, -1, (5, 5), normalize=False, borderType=cv2.BORDER_CONSTANT
        )
        return np.asarray(changed & (company >= 3))

    def examine(self, cells: Bytes) -> list[tuple[int, int, int, int]]:
        """Mark `cells` and their surroundings as examined, and return boxes around them."""
        stats = cv2.connectedComponentsWithStats(cv2.dilate(cells, np.ones((3, 3))))[2]
        boxes = [(x, y, x + width, y + height) for x, y, width, height, _ in stats[1:].tolist()]
        for x0, y0, x1, y1 in boxes:
            self._examined[:, y0:y1, x0:x1] = self._latest[:, y0:y1, x0:x1]
        return boxes


def with_settled(changed: Bytes, before: Bytes) -> Bytes:
    """`changed`, and each patch of cells that had changed `before` and is now mostly at rest."""
    count, patches = cv2.connectedComponents(before)
    within, cells = before.astype(bool), changed.copy()
    labels = patches[within].astype(int)
    restless, sizes = (np.bincount(labels, weights, count) for weights in (changed[within], None))
    cells[within] |= (restless < 0.25 * sizes)[labels]
    return cells


def largest_step(thumbnails: Sequence[Bytes], share: NDArray[np.float64]) -> int:
    """Which differs most from the one before it, around a box given in shares of the sides."""
    box = share * np.tile(thumbnails[0].shape[:0:-1], 2)
    x0, y0, x1, y1 = (box + np.array([-2, -2, 3, 3])).clip(0).astype(int)
    around = np.array([planes[:, y0:y1, x0:x1] for planes in thumbnails], np.int16)
    return int(np.abs(np.diff(around, axis=0)).sum((1, 2, 3)).argmax()) + 1


def _difference(a: Bytes, b: Bytes) -> Bytes:
    return np.asarray(cv2.absdiff(a.ravel(), b.ravel()).reshape(a.shape).max(0))
