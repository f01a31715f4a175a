"""Covers frames with grids of descriptors, at every size at which something could appear."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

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


class _Patch(NamedTuple):
    cells: Tensor
    salience: Tensor
    place: tuple[float, int, int]
    """The last three columns of `Grids.layout`."""


@torch.inference_mode()
def describe(
    model: Describer, frames: Sequence[Bytes], regions: Sequence[Sequence[Box]], thorough: bool
) -> list[Grids]:
    """`regions` says what each frame must have covered. `thorough` adds the half octaves."""
    results = {}
    for members, batch in batches(frames, model.device):
        patches: list[_Patch] = []
        whole = []
        for first in (1, math.sqrt(0.5))[: 1 + thorough]:
            small = {}
            for zoom, level in _levels(batch, first):
                if math.prod(level.shape[1:3]) <= _ALWAYS_WHOLE**2:
                    small[zoom] = level
                else:
                    patches += _patches(model, level, zoom, [regions[k] for k in members])
            whole.append(len(patches))
            for zoom, described in zip(small, model.trunks(list(small.values())), strict=True):
                patches.append(_Patch(*described, (zoom, 0, 0)))
        cells = torch.cat([patch.cells.flatten(1, 2) for patch in patches], 1)
        salience = torch.cat([patch.salience.flatten(1) for patch in patches], 1).float()
        layout = np.array([(*patch.cells.shape[1:3], *patch.place) for patch in patches], float)
        for row, k in enumerate(members):
            results[k] = Grids(cells[row], salience[row], layout, whole[0])
    return [results[k] for k in range(len(frames))]


def _patches(
    model: Describer, level: Tensor, zoom: float, regions: Sequence[Sequence[Box]]
) -> Iterator[_Patch]:
    """Pieces of a batch's `level` that cover each frame's `regions`."""
    height, width = level.shape[1:3]
    covers = [_cover(np.array(own).reshape(-1, 4) / zoom, width, height) for own in regions]
    # A GPU gains more from frames of one shape.
    boxes = covers[0] if level.is_cpu else [(0, 0, width, height)]
    for x0, y0, x1, y1 in boxes:
        cells, salience = model.trunk(level[:, y0:y1, x0:x1])
        if any(cover != boxes for cover in covers):
            salience = _salient_within(salience, covers)
        yield _Patch(cells, salience, (zoom, x0, y0))


def _salient_within(salience: Tensor, covers: Sequence[Sequence[Box]]) -> Tensor:
    """So that what has not changed cannot crowd out what has."""
    outside = np.ones(salience.shape, bool)
    for own, cover in zip(outside, covers, strict=True):
        for x0, y0, x1, y1 in -(-np.array(cover).reshape(-1, 4) // STRIDE):
            own[y0:y1, x0:x1] = False
    return salience.masked_fill(torch.from_numpy(outside).to(salience.device), -20)


def _levels(batch: Tensor, zoom: float) -> Iterator[tuple[float, Tensor]]:
    level = batch if zoom == 1 else _resized(batch, 1 / zoom)
    yield zoom, level
    while min(level.shape[1:3]) > 1 and math.prod(level.shape[1:3]) >= (2 * _SMALLEST_LEVEL) ** 2:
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
