"""Ranks an archive's moments for one example, by votes for a view and a place in a keyframe."""

from concurrent.futures import Executor
from typing import NamedTuple

import numpy as np
import torch
from torch.nn import functional as F

from streamproc_stages.archive.codes import Ids, fields
from streamproc_stages.archive.snapshot import Snapshot
from streamproc_stages.models.compact import STRIDE
from streamproc_stages.models.describer import Describer
from streamproc_stages.models.vocabulary import nearest
from streamproc_stages.vision.artwork import Artwork
from streamproc_stages.vision.geometry import Floats
from streamproc_stages.vision.patches import zoom_of
from streamproc_stages.vision.views import CELLS, simulate

_DESCRIPTORS = 768  # that stand for the cells of all an example's views
_LEAST_MERIT, _FREE_MERIT = 0.25, 0.1
_MOST_HITS, _MOST_VOTES = 150_000, 120_000
_MOST_FITS, _PLACES = 10_000, 4
_SQUARE = 48  # pixels
_TILE = 8  # cells
_BINS = 22  # bits, at most


class Lead(NamedTuple):
    score: float
    keyframe: int
    outlines: Floats
    """(n, 4, 2), best first, in working pixels. None of them if it is the scene that is alike."""
    span: int = 0
    """Keyframes for which it stayed."""


class Ballot:
    """An example's views, whose cells are grouped under fewer descriptors."""

    def __init__(self, model: Describer, artwork: Artwork, pool: Executor) -> None:
        sets = list(
            pool.map(lambda between: simulate(model, artwork, between=between), (False, True))
        )
        cells, places, self._outlines, traits = (
            np.concatenate([getattr(views, name) for views in sets])
            for name in ("cells", "places", "outlines", "traits")
        )
        self._descriptors, owners = _grouped(torch.from_numpy(cells).flatten(0, 1), model.dtype)
        self._commonness = model.commonness(self._descriptors).clip(max=0.85)
        self._places, self._members = places.reshape(-1, 2), np.argsort(owners, kind="stable")
        self._counts = np.bincount(owners, minlength=_DESCRIPTORS)
        # Small and turned views, and those whose cells all say the same, fit by chance more often.
        size, turn, sameness = traits[:, 0] - 3.6, traits[:, 1], traits[:, 6] - 0.4
        self._trust = np.exp(0.5 * size - 0.3 * turn - 1.5 * sameness) / CELLS

    def leads(self, snapshot: Snapshot, pool: Executor) -> list[Lead]:
        """One for each of the best keyframes, best first."""
        common = self._commonness
        ids, rows, cosines = snapshot.similar(
            self._descriptors, common + _LEAST_MERIT * (1 - common), pool
        )
        merits = (cosines - common[rows]) / (1 - common[rows]) - _FREE_MERIT
        if len(ids) > _MOST_HITS:
            kept = _best(_crowding(ids, merits), _MOST_HITS)
            ids, rows, merits = ids[kept], rows[kept], merits[kept]

        # Each hit votes, for every cell that its descriptor stands for, on where that view lies.
        counts = self._counts[rows]
        hit = np.repeat(np.arange(len(ids)), counts)
        within = np.arange(len(hit)) - np.repeat(counts.cumsum() - counts, counts)
        cell = self._members[(self._counts.cumsum() - self._counts)[rows][hit] + within]
        keyframe, level, y, x, span = fields(ids)
        view, origins = cell // CELLS, (keyframe << 36 | level << 32 | y + 64 << 12 | x + 64)[hit]
        keys = origins - (self._places[:, 1] << 12 | self._places[:, 0])[cell] | view << 24
        votes = merits[hit] * self._trust[view]
        kept = _best(_tally(keys, votes), _MOST_VOTES)
        self.is_cut = len(kept) < len(keys)
        """Whether weak leads may be missing."""
        fits, which = np.unique(keys[kept], return_inverse=True)
        scores = np.bincount(which, votes[kept])
        spans = np.bincount(which, votes[kept] * span[hit[kept]]) / scores

        # Each keyframe's best fits, of which one lies in any small square.
        order = np.argsort(-scores, kind="stable")
        fits, scores, spans = fits[order], scores[order], spans[order].round().astype(int)
        corners = (np.column_stack([fits & 4095, fits >> 12 & 4095]) - 64) * STRIDE
        zooms, views = zoom_of(fits >> 32 & 15), fits >> 24 & 255
        centres = (self._outlines.mean(1)[views] + corners) * zooms[:, None] // _SQUARE + 8
        squares = fits >> 36 << 24 | centres.astype(np.int64).clip(0) @ [1, 4096]
        leads: dict[int, list[int]] = {}
        for k in np.sort(np.unique(squares, return_index=True)[1])[:_MOST_FITS].tolist():
            leads.setdefault(int(fits[k]) >> 36, []).append(k)
        outlines = (self._outlines[views] + corners[:, None] + 0.5) * zooms[:, None, None] - 0.5
        return [
            Lead(float(scores[own[0]]), keyframe, outlines[own[:_PLACES]], int(spans[own[0]]))
            for keyframe, own in leads.items()
        ]


def _grouped(cells: torch.Tensor, dtype: torch.dtype) -> tuple[Floats, Ids]:
    """By k-means: the centres, and each cell's."""
    centres = cells[torch.linspace(0, len(cells) - 1, _DESCRIPTORS).long()]
    for _ in range(4):
        owners = nearest(cells.to(dtype), centres.to(dtype))[:, 0]
        centres = F.normalize((centres * 1e-3).index_add(0, owners, cells), dim=1)
    return centres.numpy(), owners.numpy()


def _tally(keys: Ids, weights: Floats) -> Floats:
    """For each key, the weight of all that equal it, and of a few others. Takes linear time."""
    bits = min(len(keys).bit_length() + 1, _BINS)
    bins = (keys.view(np.uint64) * 0x9E3779B97F4A7C15 >> 64 - bits).view(np.int64)
    return np.asarray(np.bincount(bins, weights)[bins])


def _crowding(ids: Ids, merits: Floats) -> Floats:
    """For each hit, the merit of all in its part of its keyframe."""
    keyframe, level, y, x, _ = fields(ids)
    frames = keyframe << 28 | level << 24
    tiles = (
        frames | (y + shift) // _TILE << 12 | (x + shift) // _TILE for shift in (0, _TILE // 2)
    )
    return np.asarray(np.maximum(*(_tally(keys, merits**2) for keys in tiles)))


def _best(scores: Floats, count: int) -> Ids:
    return (
        np.argpartition(-scores, count)[:count] if len(scores) > count else np.arange(len(scores))
    )
