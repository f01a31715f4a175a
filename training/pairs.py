"""Batches for the trunk: sheets of examples, and sheets of the same things as seen in video."""

from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset

from streamproc_stages.models.compact import CENTRE, STRIDE
from training.assets import Assets
from training.painter import Floats, Painter, as_bytes, mean_colour, over, resized, shift

TILE = 80
CELLS = TILE // STRIDE
ACROSS = 4  # tiles along a sheet's side
SHEETS = 4
POINTS = 10  # cells of each example that are matched


class Pair(NamedTuple):
    example: Floats
    sighting: Floats
    cells: Floats  # (POINTS, 2) x and y of cells of the example
    targets: Floats  # (POINTS, 2) where those lie in the sighting, in cells
    salience: Floats  # (CELLS, CELLS) share of each of the sighting's cells that is on the thing


class Batch(NamedTuple):
    """Coordinates are x and y in cells, with the sheets stacked from top to bottom."""

    examples: Tensor
    sightings: Tensor
    cells: Tensor
    targets: Tensor
    salience: Tensor


def edge_strength(picture: Floats) -> Floats:
    edges = cv2.morphologyEx(picture, cv2.MORPH_GRADIENT, np.ones((3, 3)))
    return np.asarray(cv2.resize(edges, (CELLS, CELLS), interpolation=cv2.INTER_AREA).mean(2))


def photo_patch(paint: Painter, source: Floats, size: float) -> tuple[Floats, Floats]:
    """A detailed piece of `source` as a layer: cut to a rectangle, and with its surroundings."""
    corners = paint.rng.integers(0, len(source) - 128, (4, 2))
    pieces = [source[y : y + 128, x : x + 128] for y, x in corners]
    piece = max(pieces, key=lambda p: np.abs(np.diff(p[44:84:3, 44:84:3], axis=0)).mean())
    whole = cv2.cvtColor(piece, cv2.COLOR_RGB2RGBA)
    aspect = paint.spread(0.7, 1.4)
    x, y = (max(int(64 - size * a / 2), 0) for a in (aspect, 1 / aspect))
    return whole[y : 128 - y, x : 128 - x], whole


def pair(paint: Painter, ground: Floats, source: Floats) -> Pair:
    size = paint.spread(27, 62) if paint.chance(0.75) else paint.spread(62, 110)
    is_photo = paint.chance(0.3)
    if is_photo:
        layer, whole = photo_patch(paint, source, size)
        if np.abs(np.diff(layer[::2, ::2, :3], axis=0)).mean() < 0.02:  # nothing to recognise
            return pair(paint, ground, source)
        one_colour = False
    else:
        layer, one_colour = paint.mark()
        layer = whole = resized(layer, size / np.sqrt(layer[..., 0].size))

    def placed(art: Floats, warp: Floats) -> Floats:
        centred = shift(-(art.shape[1] - 1) / 2, -(art.shape[0] - 1) / 2)
        return cv2.warpPerspective(art, warp @ centred, (TILE, TILE))

    view = paint.pose(180 if paint.chance(0.3) else 10, 0, 0.3)
    view = view @ shift(max(layer.shape[1] - TILE, 0) * paint.between(-0.5, 0.5), 0)
    first = shift(*paint.rng.uniform(34, 46, 2)) @ view
    second = shift(*paint.rng.uniform(30, 50, 2)) @ paint.pose(14, 0.17, 0.27, 0.0015) @ view
    front, seen = placed(layer, first), placed(layer, second)

    if is_photo:
        example = over(front, mean_colour(layer))
        sighting = over(placed(whole, second) if paint.chance(0.7) else seen, ground)
    else:
        sighting = paint.dressed(seen, one_colour, ground)
        plain = np.full(3, mean_colour(layer).mean() < 0.65, np.float32)
        example = over(front, plain if paint.chance(0.7) else paint.colour(mean_colour(layer)))
        if paint.chance(0.25):  # an example cut from a photo or another video
            y, x = paint.rng.integers(0, len(source) - TILE, 2)
            wild = paint.filmed(
                paint.dressed(front, one_colour, source[y : y + TILE, x : x + TILE]), 0.8
            )
            frame = placed(np.ones(np.add(layer.shape[:2], int(size / 6)), np.float32), first)
            cut = cv2.cvtColor(wild, cv2.COLOR_RGB2RGBA) * frame[..., None]
            example = over(cut, mean_colour(cut))
    if paint.chance(0.15):
        paint.cover(sighting, second[:2, 2], min(size, 60))

    def outline(warp: Floats) -> Floats:
        inside = placed(np.ones(layer.shape[:2], np.float32), warp)
        return cv2.resize(inside, (CELLS, CELLS), interpolation=cv2.INTER_AREA)

    cells = np.indices((CELLS, CELLS))[::-1].reshape(2, -1).T
    moved = cv2.perspectiveTransform((cells * STRIDE + CENTRE)[None], second @ np.linalg.inv(first))
    targets = (moved[0] - CENTRE) / STRIDE
    detail = cv2.GaussianBlur(
        edge_strength(over(front, mean_colour(layer) if is_photo else plain)), (3, 3), 0.6
    )
    weight = (np.sqrt(detail) * outline(first) ** 2).ravel() + 1e-7
    weight *= np.where((np.abs(np.hstack([cells, targets]) - 4.5) < 3.9).all(1), 1, 1e-6)
    chosen = np.argsort(paint.rng.exponential(size=len(cells)) / weight)[:POINTS]
    salience = outline(second) * np.minimum(edge_strength(sighting) * 12, 1)
    return Pair(
        example,
        paint.filmed(sighting),
        cells[chosen],
        targets[chosen].clip(0, CELLS - 1.001),
        salience,
    )


class Pairs(Dataset[Batch]):
    """Item `n` is the batch for step `n`, the same on every run."""

    def __init__(self, assets: Assets, seed: int) -> None:
        self.assets, self.seed = assets, seed

    def __getitem__(self, step: int) -> Batch:
        paint = Painter(self.assets, self.seed, step)
        side, rows = ACROSS * TILE, SHEETS * ACROSS
        pairs, corners = [], []
        for row in range(rows):
            if row % ACROSS == 0:
                ground, source = paint.backdrop(side, side), paint.backdrop(256, 256)
            for column in range(ACROSS):
                tile = ground[row % ACROSS * TILE :, column * TILE :][:TILE, :TILE]
                pairs.append(pair(paint, np.ascontiguousarray(tile), source))
                corners.append([[column * CELLS, row * CELLS]])

        def sheets(tiles: list[Floats]) -> Floats:
            strips = [np.hstack(tiles[k : k + ACROSS]) for k in range(0, len(tiles), ACROSS)]
            return np.stack(np.split(np.vstack(strips), SHEETS))

        return Batch(
            torch.from_numpy(np.stack([as_bytes(s) for s in sheets([p.example for p in pairs])])),
            torch.from_numpy(
                np.stack([paint.compressed(s) for s in sheets([p.sighting for p in pairs])])
            ),
            torch.from_numpy(np.stack([p.cells for p in pairs]) + corners),
            torch.from_numpy(np.stack([p.targets for p in pairs]) + corners).float(),
            torch.from_numpy(sheets([p.salience for p in pairs])),
        )
