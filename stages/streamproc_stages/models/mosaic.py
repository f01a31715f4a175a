"""Puts small pictures side by side, since a pass of the trunk costs more than their pixels do."""

from collections.abc import Iterator, Sequence
from functools import lru_cache

import torch
from torch import Tensor
from torch.nn import functional as F

from streamproc_stages.models.compact import COARSEST, GREY, STRIDE

Sides = tuple[int, int]
"""Height and width: multiples of `COARSEST`."""


class Mosaic:
    """The first picture is on the left, and the others are in a column beside it.

    With `part` applied after each layer, every picture gets the descriptors that it would alone.
    """

    def __init__(self, pictures: Sequence[Sides], device: torch.device) -> None:
        self._boxes, top = [(0, 0, *pictures[0])], 0
        for height, width in pictures[1:]:
            left = pictures[0][1] + COARSEST
            self._boxes.append((top, left, top + height, left + width))
            top += height + COARSEST
        self._sides = max(box[2] for box in self._boxes), max(box[3] for box in self._boxes)
        self._seams = {
            self._sides[0] // stride: self._seam(stride).to(device) for stride in (2, 4, 8, 16)
        }

    def join(self, batches: Sequence[Tensor]) -> Tensor:
        """Takes and gives uint8 RGB (N, H, W, 3)."""
        whole = batches[0].new_full((len(batches[0]), *self._sides, 3), GREY)
        for place, batch in zip(self.split(whole, 1), batches, strict=True):
            place.copy_(batch)
        return whole

    def part(self, features: Tensor) -> Tensor:
        """Zero the cells of (N, channels, rows, columns) that stand in for a layer's padding."""
        features.view(*features.shape[:2], -1).index_fill_(2, self._seams[features.shape[2]], 0)
        return features

    def split(self, grids: Tensor, stride: int = STRIDE) -> Iterator[Tensor]:
        """Each picture's piece of (N, rows, columns, ...)."""
        for y0, x0, y1, x1 in self._boxes:
            yield grids[:, y0 // stride : y1 // stride, x0 // stride : x1 // stride]

    def _seam(self, stride: int) -> Tensor:
        """The numbers of the cells that border on a picture."""
        inside = torch.zeros(1, *(side // stride for side in self._sides))
        for place in self.split(inside, stride):
            place.fill_(1)
        return (F.max_pool2d(inside, 3, 1, 1) - inside).flatten().nonzero()[:, 0]


mosaic = lru_cache(64)(Mosaic)
