"""Finds where views of examples fit a frame's grids.

Correlating every view at every place would cost several times the network. So only a few anchor
cells of each view are compared, and only with the frame's salient cells. The best of those matches
each fix a view and a place, where the whole view is then compared.

It all runs on the grids' device. Axes are named F for frames, E for examples and N for fits.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence

import torch
from torch import Tensor

from streamproc_stages.models.bank import Bank
from streamproc_stages.models.compact import CELL_WIDTH, STRIDE
from streamproc_stages.models.describer import Describer
from streamproc_stages.vision.grids import Grids
from streamproc_stages.vision.views import ANCHORS, POSES, Views

AGREEMENTS = 14
"""The first measures of a fit say how well it fits; the rest describe the place and the view."""

_SALIENT = 1536  # frame cells that anchors are compared with
COARSE_BONUS = 0.7  # salience added for each halving, since coarse levels have few cells
_FITS = 24  # frame cells at which each example is tried
_FLOOR = -0.35  # a hidden cell costs no more than this
_SHARPNESS = 12.0
_CACHED = 12  # examples whose fits are compared at once


class ViewIndex:
    def __init__(self, model: Describer, made: Iterable[Views]) -> None:
        types = defaultdict(lambda: torch.float32, cells=model.dtype, places=torch.long)
        views = [{k: torch.from_numpy(a).to(types[k]) for k, a in vars(v).items()} for v in made]

        def joined(field: str) -> Tensor:
            return torch.cat([own.pop(field) for own in views]).to(model.device)

        self._cells = joined("cells")
        self._commonness, self._weights = joined("commonness"), joined("weights")
        self._places, self._outlines = joined("places"), joined("outlines")
        self._traits = joined("traits")
        # Stretched so that 0 is as alike as clutter gets and 1 is identical, for every cell.
        self._stretch = 1 / (1 - self._commonness).clamp(min=0.15)
        stretch = self._stretch[:, :ANCHORS]
        anchors = (self._cells[:, :ANCHORS] * stretch[..., None]).view(len(views), -1, CELL_WIDTH)
        offsets = (-self._commonness[:, :ANCHORS] * stretch).view(len(views), -1)
        self._bank = Bank(anchors, offsets, model.ranking_type)
        self._anchors, self._offsets = anchors.to(model.dtype).mT, offsets[:, None]
        self._blends = (self._weights[:, None].to(model.dtype) @ self._cells)[:, 0].float()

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
        measures = self._measures(view, cells, under, inside, _rows(salience.flatten(), under))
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
        peaks = self._bank.peaks(cells.flatten(0, 1)).view(-1, *cells.shape[:2]).transpose(0, 1)
        best = peaks.topk(min(_FITS, cells.shape[1])).indices
        chosen = cells[torch.arange(len(cells), device=cells.device)[:, None, None], best]
        return best, (chosen @ self._anchors + self._offsets).max(-1).indices

    def _compare(self, view: Tensor, seen: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
        """`seen` (..., CELLS, 64) holds the frame's cells that lie under the view's.

        Returns, for each cell (..., 4, CELLS): its likeness to its partner, its best likeness, and
        the odds of its rivals in the frame and in the view. And the blend of `seen`.
        """
        pairs = (_rows(self._cells, view) @ seen.mT).float()
        alike, best = pairs.diagonal(0, -2, -1)[..., None, :], pairs.amax(-1)[..., None, :]
        odds = (pairs * (_SHARPNESS / math.log(2))).exp2_()  # three times as fast as exp
        telling = (weights > 0.005).float()
        by_cell = torch.cat([alike, best, telling @ odds.mT, telling @ odds], -2)
        return by_cell, weights.to(seen.dtype) @ seen

    def _measures(
        self, view: Tensor, cells: Tensor, under: Tensor, inside: Tensor, salience: Tensor
    ) -> Tensor:
        """`under` (F, E, N, CELLS) says which of `cells` lie under the view's."""
        weights = _rows(self._weights, view)
        at_once = _CACHED if cells.is_cpu else view.shape[1]
        wholes = view, under, weights[..., None, :]
        pieces = zip(*(torch.split(whole, at_once, 1) for whole in wholes), strict=True)
        compared = [self._compare(v, _rows(cells, at), w) for v, at, w in pieces]
        by_cell, blends = (torch.cat(both, 1) for both in zip(*compared, strict=True))
        alike, best, blend = by_cell[..., 0, :], by_cell[..., 1, :], blends[..., 0, :].float()
        merit = (alike - _rows(self._commonness, view)) * _rows(self._stretch, view)
        merit = merit.where(inside, _FLOOR)
        # Any text is like any other. A true fit's cells are most like those in their own places.
        leads = by_cell[..., :1, :] - (by_cell[..., 2:, :] + 32).log() / _SHARPNESS
        per_cell = [
            alike * inside,
            *(merit.clamp(min=least) for least in (_FLOOR, 0, 0.4)),
            *leads.unbind(-2),
            *leads.clamp(min=-0.25).unbind(-2),
            inside.float(),
            salience * inside,
        ]
        spread = [
            merit.amin(-1),
            merit.clamp(max=0).mean(-1),
            merit.clamp(max=0.3).mean(-1),
            merit.amax(-1),
        ]
        sameness = [(_rows(self._blends, view) * blend).sum(-1), (best * weights).sum(-1)]
        means = (weights[..., None, :] @ torch.stack(per_cell, -2).mT)[..., 0, :]
        return torch.cat([means, torch.stack([*spread, *sameness, blend.norm(dim=-1)], -1)], -1)


def _rows(table: Tensor, index: Tensor) -> Tensor:
    """`table[index]`, several times faster on a CPU."""
    return table.index_select(0, index.flatten()).view(*index.shape, *table.shape[1:])
