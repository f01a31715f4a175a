"""Groups of descriptors, and how alike other descriptors are to the nearest of each group."""

import torch
from torch import Tensor
from torch.nn import functional as F

# An offset is spread over four further columns, which meet 1/4: exactly 50 of a cell's steps.
_COLUMNS, _CELL_STEP = 4, 1 / 200
# Products at once. On a CPU they fit the cache, and yet the calls are few.
_ON_A_CPU, _ON_A_GPU = 1 << 20, 1 << 27


class Bank:
    def __init__(self, groups: Tensor, offsets: Tensor, dtype: torch.dtype) -> None:
        """Each of `groups` (G, n, width) has one of `offsets` (G, n) added to its products.

        With int8 as `dtype`, each group is rounded by itself, so that none affects another.
        """
        rows = torch.cat([groups, offsets[..., None].expand(-1, -1, _COLUMNS)], -1).float()
        self._steps = rows.new_ones(len(rows), 1)
        if dtype == torch.int8:
            steps = rows.abs().amax((1, 2))[:, None] / 127
            rows, self._steps = (rows / steps[..., None]).round_(), steps * _CELL_STEP
        self._rows = rows.to(dtype)

    def peaks(self, cells: Tensor) -> Tensor:
        """(G, m): each group's largest product with each of the unit vectors `cells`.

        In bfloat16, a peak below zero may be too low.
        """
        is_integer, size = self._rows.dtype == torch.int8, self._rows.shape[1]
        columns = F.pad(cells, (0, _COLUMNS), value=1 / _COLUMNS)
        if is_integer:
            columns = (columns.float() / _CELL_STEP).round_().clamp_(-127, 127)
        columns = columns.to(self._rows.dtype).T
        multiply = torch._int_mm if is_integer else torch.mm
        at_once = max((_ON_A_CPU if cells.is_cpu else _ON_A_GPU) // (size * len(cells)), 1)
        shape = min(at_once, len(self._rows)), size, len(cells)
        scores = columns.new_empty(shape, dtype=torch.int32 if is_integer else None)
        ranks = sortable(scores)
        peaks = ranks.new_empty(len(self._rows), len(cells))
        for rows, own in zip(*(torch.split(t, at_once) for t in (self._rows, peaks)), strict=True):
            multiply(rows.flatten(0, 1), columns, out=scores[: len(own)].flatten(0, 1))
            torch.amax(ranks[: len(own)], 1, out=own)
        return peaks.view(scores.dtype) * self._steps


def sortable(scores: Tensor) -> Tensor:
    """A view that is quicker to take maxima of. It keeps the order of all but negative scores."""
    return scores.view(torch.int16) if scores.dtype == torch.bfloat16 else scores
