"""The cells of a frame that are worth keeping, and following those from keyframe to keyframe.

A place is a cell's column, row and level. Levels count half octaves, and 1 is the working size.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import torch
from numpy.typing import NDArray

from streamproc_stages.models.compact import STRIDE
from streamproc_stages.vision.geometry import Floats
from streamproc_stages.vision.grids import Box, Grids
from streamproc_stages.vision.search import COARSE_BONUS

Places = NDArray[np.int16]

_LEAST_WORTH = 0.0  # salience
_SAME, _SAME_IN_PLACE = 0.75, 0.88  # cosines
_REACH = 12  # cells that a patch may move between keyframes
_MOST_MISSES = 1  # looks in a row without a patch; after more, it would be another appearance


def zoom_of(levels: Floats) -> Floats:
    return np.asarray(2 ** ((levels - 1) / 2))


def salient(grids: Grids, most: int) -> tuple[NDArray[np.float16], Places]:
    """The descriptors and places of the cells that are likeliest to lie on a mark."""
    places = np.concatenate(
        [
            np.indices((1, int(rows), int(columns))).reshape(3, -1).T[:, ::-1]
            + (left // STRIDE, top // STRIDE, round(2 * np.log2(zoom)) + 1)
            for rows, columns, zoom, left, top in grids.layout
        ]
    ).astype(np.int16)
    worth = grids.salience.cpu().numpy() + COARSE_BONUS * (places[:, 2] - 1) / 2
    chosen = np.argpartition(-worth, min(most, len(worth) - 1))[:most]
    chosen = np.sort(chosen[worth[chosen] > _LEAST_WORTH])
    return grids.cells[torch.from_numpy(chosen)].half().cpu().numpy(), places[chosen]


@dataclass
class Followed:
    """Patches, each where and when it was first seen, with the mean of its descriptors."""

    cells: Floats
    places: Places
    first: Floats
    """Numbers of keyframes, as is `last`."""
    last: Floats


class PatchFollower:
    """A neighbourhood is stored again, whole, when most of it is new.

    So the patches that start in one keyframe fit together as they did in it, and a search can
    check their geometry without knowing how they moved afterwards.
    """

    def __init__(self, follows: bool = True) -> None:
        self._follows = follows
        self._sums = np.empty((0, 64), np.float32)
        self._places = self._now_at = np.empty((0, 3), np.int16)
        self._first = self._last = self._active = np.empty(0, np.int32)
        self._misses = np.empty(0, np.int32)
        self._looks = torch.empty(0, 64)
        """The first descriptor of each active patch: what the store is still true to."""

    def __len__(self) -> int:
        return len(self._first)

    def add(self, number: int, cells: Floats, places: Places, regions: Sequence[Box]) -> None:
        """Outside `regions`, in working pixels, everything is as it was."""
        cells = cells.astype(np.float32)
        alike, best = self._match(cells, places)
        is_kept = _mostly_new(places, alike < _SAME) | (not self._follows)
        is_same = (alike >= _SAME) & ~is_kept
        patches = self._active[best[is_same]]
        self._now_at[best[is_same]], self._last[patches] = places[is_same], number
        is_steady = (alike[is_same] >= _SAME_IN_PLACE) & (
            places[is_same] == self._places[patches]
        ).all(1)
        self._sums[patches[is_steady]] += cells[is_same][is_steady]

        x, y = ((self._now_at[:, :2] + 0.5) * STRIDE * zoom_of(self._now_at[:, 2:])).T
        looked = np.any(
            [(x0 <= x) & (x < x1) & (y0 <= y) & (y < y1) for x0, y0, x1, y1 in regions], 0
        )
        self._misses += looked
        self._misses[best[is_same]] = 0
        stays = (self._misses <= _MOST_MISSES) & self._follows
        born = np.full(is_kept.sum(), number, np.int32)
        self._active = np.concatenate([self._active[stays], len(self) + np.arange(len(born))])
        self._misses = np.concatenate([self._misses[stays], 0 * born])
        self._now_at = np.concatenate([self._now_at[stays], places[is_kept]])
        self._looks = torch.cat(
            [self._looks[torch.from_numpy(stays)], torch.from_numpy(cells[is_kept])]
        )
        self._sums = np.concatenate([self._sums, cells[is_kept]])
        self._places = np.concatenate([self._places, places[is_kept]])
        self._first, self._last = (np.concatenate([own, born]) for own in (self._first, self._last))

    def followed(self) -> Followed:
        means = self._sums / np.linalg.norm(self._sums, axis=1, keepdims=True)
        return Followed(means, self._places, self._first, self._last)

    def _match(self, cells: Floats, places: Places) -> tuple[Floats, Floats]:
        """For each cell, the cosine to the likest active patch nearby, and which that is."""
        alike, best = np.zeros(len(cells), np.float32), np.zeros(len(cells), int)
        for level in np.intersect1d(places[:, 2], self._now_at[:, 2]):
            new, old = (np.flatnonzero(own[:, 2] == level) for own in (places, self._now_at))
            cosines = (torch.from_numpy(cells[new]) @ self._looks[torch.from_numpy(old)].T).numpy()
            rows, columns = np.divmod(np.flatnonzero(cosines >= _SAME), len(old))
            is_near = np.abs(places[new[rows]] - self._now_at[old[columns]]).max(1) <= _REACH
            rows, columns = rows[is_near], columns[is_near]
            order = np.argsort(cosines[rows, columns])  # the last to be written stays
            alike[new[rows[order]]], best[new[rows[order]]] = (
                cosines[rows, columns][order],
                old[columns[order]],
            )
        return alike, best


def _mostly_new(places: Places, is_new: NDArray[np.bool_]) -> NDArray[np.bool_]:
    result = np.zeros(len(places), bool)
    for level in np.unique(places[:, 2]):
        own = places[:, 2] == level
        x, y = places[own, :2].T
        marks = np.zeros((y.max() + 1, x.max() + 1, 2), np.uint8)
        marks[y, x] = np.column_stack([is_new[own], np.ones(len(x))])
        new, every = cv2.split(
            cv2.boxFilter(marks, -1, (5, 5), None, (-1, -1), False, cv2.BORDER_CONSTANT)
        )
        result[own] = cv2.dilate(
            ((2 * new >= every) & (new >= 3)).astype(np.uint8), np.ones((3, 3))
        )[y, x]
    return result
