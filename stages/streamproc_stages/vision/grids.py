"""Covers frames with grids of descriptors, at every size at which something could appear."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from streamproc_stages.models.batches import batches
from streamproc_stages.models.compact import STRIDE
from streamproc_stages.models.describer import Describer
from streamproc_stages.vision.geometry import Bytes, Floats

Box = tuple[int, int, int, int]

# Sizes are square roots of areas.
_SMALLEST_LEVEL = 40
_ALWAYS_WHOLE = 340  # a level this small costs too little to cut into regions
_CONTEXT = 56  # pixels around a region that its cells need to see
_TILE = 16
_SNAP = 4  # boxes grow to multiples of this many tiles, because each new shape compiles new kernels


@dataclass(frozen=True)
class Grids:
    """A frame's patches, which are pieces of its levels: one after another, row by row."""

    cells: Tensor
    """(cells, 64)."""
    salience: Tensor
    layout: Floats
    """(patches, 5): rows, columns, working pixels to one of the patch's, left and top."""
    scene: int
    """The largest patch that is sure to show the whole frame."""

    def patch(self, number: int) -> Tensor:
        """(rows, columns, 64)."""
        sides = self.layout[:, :2].astype(int)
        return self.cells.split(sides.prod(1).tolist())[number].view(*sides[number], -1)  # type: ignore[no-untyped-call,no-any-return]


@torch.inference_mode()
def describe(
    model: Describer, frames: Sequence[Bytes], regions: Sequence[Sequence[Box]], thorough: bool
) -> list[Grids]:
    """`regions` says what each frame must have covered. `thorough` adds the half octaves."""
    results = {}
    for members, batch in batches(frames, model.device):
        cells, salience, whole = [], [], []
        layout: list[tuple[float, ...]] = []
        for zoom, level in _levels(batch, thorough):
            height, width = level.shape[1:3]
            boxes = [(0, 0, width, height)]
            covers = [boxes]
            if math.sqrt(width * height) <= _ALWAYS_WHOLE:
                whole.append(len(layout))
            else:
                scaled = (np.array(regions[k]).reshape(-1, 4) / zoom for k in members)
                covers = [_cover(own, width, height) for own in scaled]
            if model.device.type == "cpu":  # a GPU gains more from frames of one shape
                (boxes,) = covers
            for x0, y0, x1, y1 in boxes:
                grid, rating = model.trunk(level[:, y0:y1, x0:x1])
                if any(cover != boxes for cover in covers):
                    rating = _salient_within(rating, covers)
                cells.append(grid.flatten(1, 2))
                salience.append(rating.flatten(1))
                layout.append((*grid.shape[1:3], zoom, x0, y0))
        for k, *own in zip(
            members, torch.cat(cells, 1), torch.cat(salience, 1).float(), strict=True
        ):
            results[k] = Grids(own[0], own[1], np.array(layout, float), whole[0])
    return [results[k] for k in range(len(frames))]


def _salient_within(salience: Tensor, covers: Sequence[Sequence[Box]]) -> Tensor:
    """So that what has not changed cannot crowd out what has."""
    outside = np.ones(salience.shape, bool)
    for own, cover in zip(outside, covers, strict=True):
        for x0, y0, x1, y1 in -(-np.array(cover).reshape(-1, 4) // STRIDE):
            own[y0:y1, x0:x1] = False
    return salience.masked_fill(torch.from_numpy(outside).to(salience.device), -20)


def _levels(batch: Tensor, thorough: bool) -> Iterator[tuple[float, Tensor]]:
    for zoom in (1, math.sqrt(0.5))[: 1 + thorough]:
        level = batch if zoom == 1 else _resized(batch, 1 / zoom)
        yield zoom, level
        while min(level.shape[1:3]) > 1 and level[0, ..., 0].numel() >= (2 * _SMALLEST_LEVEL) ** 2:
            zoom, level = zoom * 2, _resized(level, 0.5)
            yield zoom, level


def _resized(batch: Tensor, scale: float) -> Tensor:
    height, width = batch.shape[1:3]
    if scale == 0.5:  # exactly, so that positions stay true
        batch = batch[:, : height // 2 * 2, : width // 2 * 2]
    size = int(height * scale), int(width * scale)
    if batch.is_cpu:
        return torch.from_numpy(cv2.resize(batch[0].numpy(), size[::-1])[None])
    smaller = F.interpolate(batch.permute(0, 3, 1, 2).half(), size, mode="bilinear")
    return smaller.round_().byte().permute(0, 2, 3, 1)


def _cover(regions: Floats, width: int, height: int) -> list[Box]:
    """Boxes that hold every region with its context. Regions that touch share a box."""
    tiles = np.zeros((-(-height // _TILE), -(-width // _TILE)), np.uint8)
    low = (regions[:, :2] - _CONTEXT).clip(0) // _TILE
    spans = np.hstack([low, np.ceil((regions[:, 2:] + _CONTEXT) / _TILE) - low]).astype(int)
    while True:
        for x, y, across, down in spans:
            tiles[y : y + down, x : x + across] = 1
        stats = cv2.connectedComponentsWithStats(tiles, connectivity=4)[2][1:]
        spans = stats[:, :4]
        if (stats[:, 2] * stats[:, 3] == stats[:, 4]).all():
            break
    sides = np.minimum(spans[:, 2:] + -spans[:, 2:] % _SNAP, tiles.shape[::-1])
    low = np.minimum(spans[:, :2], tiles.shape[::-1] - sides)
    boxes = np.minimum(np.hstack([low, low + sides]) * _TILE, [width, height] * 2)
    return list(map(tuple, boxes.tolist()))
