"""Finds where views of examples fit a frame's grids.

Correlating every view at every place would cost several times the network. So only a few anchor
cells of each view are compared, and only with the frame's salient cells. The best of those matches
each fix a view and a place, where the whole view is then compared.

It all runs on the grids' device. Axes are named F for frames, E for examples and N for fits.
"""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

from streamproc_stages.models.compact import STRIDE
from streamproc_stages.models.describer import Describer, sortable
from streamproc_stages.vision.grids import Grids
from streamproc_stages.vision.views import ANCHORS, POSES, Views

AGREEMENTS = 14
"""The first measures of a fit say how well it fits; the rest describe the place and the view."""

_SALIENT = 1536  # frame cells that anchors are compared with
COARSE_BONUS = 0.7  # salience added for each halving, since coarse levels have few cells
_FITS = 24  # frame cells at which each example is tried
_FLOOR = -0.35  # a hidden cell costs no more than this
_SHARPNESS = 12.0
_SEEDED, _CACHED = 4, 12  # examples whose anchors, and whose fits, are compared at once


class ViewIndex:
    def __init__(self, model: Describer, views: Sequence[Views]) -> None:
        def joined(field: str) -> Tensor:
            values = torch.cat([torch.from_numpy(getattr(v, field)) for v in views])
            return (values.float() if values.is_floating_point() else values).to(model.device)

        self._cells = joined("cells").to(model.dtype)
        self._commonness, self._weights = joined("commonness"), joined("weights")
        self._places, self._outlines = joined("places"), joined("outlines")
        self._traits = joined("traits")
        # Stretched so that 0 is as alike as clutter gets and 1 is identical, for every cell.
        self._stretch = 1 / (1 - self._commonness).clamp(min=0.15)
        # The offset is a further column, to meet a column of ones. An even number is fastest.
        offsets = F.pad(-self._commonness[:, :ANCHORS, None], (0, 1))
        anchors = torch.cat([self._cells[:, :ANCHORS].float(), offsets], -1)
        anchors *= self._stretch[:, :ANCHORS, None]
        self._anchors = anchors.to(model.dtype).reshape(len(views), len(POSES) * ANCHORS, -1)

    @torch.inference_mode()
    def search(self, frames: Sequence[Grids]) -> tuple[Tensor, Tensor]:
        """For frames of one layout: measures (F, E, N, m) and outlines (F, E, N, 4, 2)."""
        device = self._cells.device
        cells = torch.cat([g.cells for g in frames]) if len(frames) > 1 else frames[0].cells
        salience = torch.stack([grids.salience for grids in frames])
        layout = torch.from_numpy(frames[0].layout).float().to(device)
        rows, columns = layout[:, :2].T.long()
        counts, levels = rows * columns, layout[:, 2].log2()
        starts, length = counts.cumsum(0) - counts, salience.shape[1]
        patch_of = torch.repeat_interleave(counts, output_size=length)
        first = torch.arange(len(frames), device=device)[:, None] * length  # each frame's

        worth = salience + COARSE_BONUS * levels[patch_of]
        salient = worth.topk(min(_SALIENT, length), sorted=False).indices.sort().values
        seed, anchor = self._seeds(_rows(cells, salient + first))
        cell = salient.gather(1, seed.flatten(1)).view_as(seed)
        view = anchor // ANCHORS + len(POSES) * torch.arange(seed.shape[1], device=device)[:, None]

        patch = patch_of[cell]
        within, across, down = cell - starts[patch], columns[patch], rows[patch]
        origin = torch.stack([within % across, within // across], -1)
        origin -= self._places[view, anchor % ANCHORS]
        x, y = (_rows(self._places, view) + origin[..., None, :]).unbind(-1)
        inside = (x >= 0) & (x < across[..., None]) & (y >= 0) & (y < down[..., None])
        under = (starts[patch][..., None] + y * across[..., None] + x) * inside + first[
            ..., None, None
        ]
        at_once = _CACHED if device.type == "cpu" else view.shape[1]
        pieces = zip(*(whole.split(at_once, 1) for whole in (view, under, inside)), strict=True)
        flat = salience.flatten()
        measures = torch.cat(
            [self._measures(v, _rows(cells, at), i, _rows(flat, at)) for v, at, i in pieces], 1
        )
        measures = torch.cat(
            [measures, levels.clamp(0, 4)[patch, None], _rows(self._traits, view)], -1
        )
        corner, zoom = origin * STRIDE + layout[patch, 3:], layout[patch, 2]
        outlines = (_rows(self._outlines, view) + corner[..., None, :] + 0.5) * zoom[
            ..., None, None
        ] - 0.5
        return measures, outlines

    def _seeds(self, cells: Tensor) -> tuple[Tensor, Tensor]:
        """The best pairs of one of `cells` (F, n, 64) and an anchor, as two (F, E, N) indices."""
        # A few examples at a time: their scores fit a CPU's cache, and yet the calls are few.
        # Each call gives up the GIL and waits for it again.
        cells = F.pad(cells, (0, 2), value=1)
        columns = cells.flatten(0, 1).T
        scores = cells.new_empty(_SEEDED, self._anchors.shape[1], columns.shape[1])
        ranks = sortable(scores)
        peaks = ranks.new_empty(len(self._anchors), columns.shape[1])
        for anchors, rows in zip(
            *(torch.split(t, _SEEDED) for t in (self._anchors, peaks)), strict=True
        ):
            torch.mm(anchors.flatten(0, 1), columns, out=scores[: len(rows)].flatten(0, 1))
            torch.amax(ranks[: len(rows)], 1, out=rows)
        by_frame = peaks.view(scores.dtype).view(-1, *cells.shape[:2]).transpose(0, 1)
        best = by_frame.float().topk(min(_FITS, cells.shape[1])).indices
        chosen = cells[torch.arange(len(cells), device=cells.device)[:, None, None], best]
        return best, (chosen @ self._anchors.mT).float().max(-1).indices

    def _measures(self, view: Tensor, seen: Tensor, inside: Tensor, salience: Tensor) -> Tensor:
        """`seen` (..., CELLS, 64) holds the frame's cells that lie under the view's."""
        weights = _rows(self._weights, view)
        pairs = (_rows(self._cells, view) @ seen.mT).float()
        alike = pairs.diagonal(0, -2, -1)
        merit = (alike - _rows(self._commonness, view)) * _rows(self._stretch, view)
        merit = merit.where(inside, _FLOOR)
        # Any text is like any other. A true fit's cells are most like those in their own places.
        telling, odds = (weights > 0.005).float(), (pairs * _SHARPNESS).exp_()
        rivals = (odds @ telling[..., None])[..., 0], (telling[..., None, :] @ odds)[..., 0, :]
        leads = [alike - (rival + 32).log() / _SHARPNESS for rival in rivals]
        per_cell = [
            alike * inside,
            *(merit.clamp(min=least) for least in (_FLOOR, 0, 0.4)),
            *leads,
            *(lead.clamp(min=-0.25) for lead in leads),
            inside.float(),
            salience * inside,
        ]
        spread = [
            merit.amin(-1),
            merit.clamp(max=0).mean(-1),
            merit.clamp(max=0.3).mean(-1),
            merit.amax(-1),
        ]
        mean_row = (weights[..., None, :] @ pairs)[..., 0, :]
        blend = (weights[..., None, :].to(seen.dtype) @ seen)[..., 0, :].float()
        sameness = [(x * weights).sum(-1) for x in (mean_row, pairs.amax(-1))]
        means = (torch.stack(per_cell, -2) * weights[..., None, :]).sum(-1)
        return torch.cat([means, torch.stack([*spread, *sameness, blend.norm(dim=-1)], -1)], -1)


def _rows(table: Tensor, index: Tensor) -> Tensor:
    """`table[index]`, several times faster on a CPU."""
    return table.index_select(0, index.flatten()).view(*index.shape, *table.shape[1:])
