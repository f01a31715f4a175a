"""Covers a frame with grids of descriptors, at every size at which something could appear."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import torch
from torch import Tensor

from streamproc_stages.models.describer import Describer
from streamproc_stages.vision.geometry import Bytes, Floats
from streamproc_stages.vision.pyramid import Pyramid

Box = tuple[int, int, int, int]

_ALWAYS_WHOLE = 340  # a level this small costs too little to cut into regions
_SMALLEST_LEVEL = 40  # square roots of areas
_CONTEXT = 32  # pixels around a region that its cells need to see
_SNAP = 64  # regions grow to multiples of this, because each new shape compiles new kernels


@dataclass(frozen=True)
class Patch:
    """A piece of one level of a frame."""

    rgb: Bytes
    zoom: float
    """Working pixels to one of the patch's."""
    left: int
    top: int


@dataclass(frozen=True)
class Grids:
    """The cells of a frame's patches, one patch after another and row by row."""

    cells: Tensor
    salience: Floats
    layout: Floats
    """(patches, 5): rows, columns, zoom, left and top."""


def patches_of(rgb: Bytes, regions: Sequence[Box], thorough: bool) -> list[Patch]:
    patches = _pyramid_patches(rgb, 1.0, regions)
    if thorough:  # the half octaves too, from an enlargement down
        larger = cv2.resize(
            rgb, None, fx=math.sqrt(2), fy=math.sqrt(2), interpolation=cv2.INTER_CUBIC
        )
        patches += _pyramid_patches(np.asarray(larger, np.uint8), math.sqrt(0.5), regions)
    return patches


def _pyramid_patches(rgb: Bytes, base_zoom: float, regions: Sequence[Box]) -> list[Patch]:
    pyramid, patches = Pyramid(rgb), []
    size = math.sqrt(pyramid.width * pyramid.height)
    for level in range(max(int(math.log2(size / _SMALLEST_LEVEL)), 0) + 1):
        picture, zoom = pyramid[level], base_zoom * 2**level
        height, width = picture.shape[:2]
        boxes = [(0, 0, width, height)]
        if size / 2**level > _ALWAYS_WHOLE:
            boxes = _cover(np.array(regions).reshape(-1, 4) / zoom, width, height)
        patches += [Patch(picture[y0:y1, x0:x1], zoom, x0, y0) for x0, y0, x1, y1 in boxes]
    return patches


def _cover(regions: Floats, width: int, height: int) -> list[Box]:
    """Boxes that hold every region with its context, and do not overlap."""
    tiles = np.zeros((-(-height // _SNAP), -(-width // _SNAP)), np.uint8)
    low = (regions[:, :2] - _CONTEXT).clip(0) // _SNAP
    spans = np.hstack([low, np.ceil((regions[:, 2:] + _CONTEXT) / _SNAP) - low]).astype(int)
    while True:
        for x, y, across, down in spans:
            tiles[y : y + down, x : x + across] = 1
        stats = cv2.connectedComponentsWithStats(tiles, connectivity=4)[2][1:]
        spans = stats[:, :4]
        if (stats[:, 2] * stats[:, 3] == stats[:, 4]).all():
            break
    return [
        (x, y, min(x + across, width), min(y + down, height))
        for x, y, across, down in (spans * _SNAP).tolist()
    ]


@torch.inference_mode()
def describe(model: Describer, frames: Sequence[Sequence[Patch]]) -> list[Grids]:
    described = iter(model.grids([patch.rgb for patches in frames for patch in patches]))
    results = []
    for patches in frames:
        cells, salience = zip(*(next(described) for _ in patches), strict=True)
        layout = [
            (*c.shape[:2], p.zoom, p.left, p.top) for c, p in zip(cells, patches, strict=True)
        ]
        grids = Grids(
            torch.cat([grid.flatten(0, 1) for grid in cells]),
            torch.cat([grid.flatten() for grid in salience]).float().cpu().numpy(),
            np.array(layout, float),
        )
        results.append(grids)
    return results
