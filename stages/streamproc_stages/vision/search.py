"""Finds where views of examples fit a frame's grids.

Correlating every view at every place would cost several times the network. So only a few anchor
cells of each view are compared, and only with the frame's salient cells, in one matrix product.
The best of those matches each fix a view and a place, where the whole view is then compared.
"""

from collections.abc import Sequence

import numpy as np
import torch

from streamproc_stages.models.compact import STRIDE
from streamproc_stages.vision.geometry import Floats
from streamproc_stages.vision.grids import Grids
from streamproc_stages.vision.views import ANCHORS, CELLS, POSES, Views

AGREEMENTS = 10
"""The first measures of a fit say how well it fits; the rest describe the view."""
_LEAST_SALIENCE = -1.5
_MOST_CELLS = 2048
_SEEDS = 32  # frame cells tried for each example
_FITS = 2  # anchors tried at each of those
_FLOOR = -0.35  # a hidden cell costs no more than this


class ViewIndex:
    def __init__(self, views: Sequence[Views]) -> None:
        self._cells = torch.cat([v.cells for v in views])
        self._commonness = np.concatenate([v.commonness for v in views])
        self._weights = np.concatenate([v.weights for v in views])
        self._places = np.concatenate([v.places for v in views])
        self._outlines = np.concatenate([v.outlines for v in views])
        self._traits = np.concatenate([v.traits for v in views])
        common = torch.from_numpy(self._commonness[:, :ANCHORS]).to(self._cells.device)
        # Stretched so that 0 is as alike as clutter gets and 1 is identical, for every anchor.
        stretch = 1 / (1 - common).clamp(min=0.15)
        anchors = self._cells[:, :ANCHORS] * stretch[..., None]
        self._anchors = anchors.to(self._cells.dtype).view(len(views), len(POSES) * ANCHORS, -1)
        self._offsets = (-common * stretch).to(self._cells.dtype).view(len(views), -1)

    @torch.inference_mode()
    def search(self, grids: Grids) -> tuple[Floats, Floats]:
        """The likeliest fits: measures (examples, n, m), outlines (examples, n, 4, 2)."""
        rows, columns = grids.layout[:, :2].T.astype(int)
        starts = np.cumsum(rows * columns) - rows * columns
        salient = _salient(grids, rows * columns)
        cell, anchor = self._seeds(grids.cells[torch.from_numpy(salient)])
        cell = salient[cell]
        view = anchor // ANCHORS + len(POSES) * np.arange(len(anchor))[:, None]

        patch = np.searchsorted(starts, cell, "right") - 1
        row, column = np.divmod(cell - starts[patch], columns[patch])
        origin = np.stack([column, row], -1) - self._places[view, anchor % ANCHORS]
        x, y = np.moveaxis(self._places[view] + origin[:, :, None], -1, 0)
        across, down = columns[patch][..., None], rows[patch][..., None]
        inside = (x >= 0) & (x < across) & (y >= 0) & (y < down)
        under = torch.from_numpy((starts[patch][..., None] + y * across + x) * inside)
        seen = grids.cells.index_select(0, under.flatten().to(grids.cells.device))
        wanted = self._cells.index_select(0, torch.from_numpy(view).flatten().to(seen.device))
        alike = (seen.view(-1, CELLS, seen.shape[1]) * wanted).sum(2).float().cpu().numpy()

        zoom = grids.layout[patch, 2]
        salience = grids.salience[under.numpy()]
        measures = self._measures(view, alike.reshape(inside.shape), inside, salience, zoom)
        corner = origin * STRIDE + grids.layout[patch, 3:]
        outlines = (self._outlines[view] + corner[:, :, None] + 0.5) * zoom[..., None, None] - 0.5
        return measures, outlines

    def _measures(
        self, view: Floats, alike: Floats, inside: Floats, salience: Floats, zoom: Floats
    ) -> Floats:
        """What the gate judges a fit by."""
        common, weights = self._commonness[view], self._weights[view]
        merit = np.where(inside, (alike - common) / np.maximum(1 - common, 0.15), _FLOOR)
        per_cell = [
            alike * inside,
            merit.clip(_FLOOR),
            merit.clip(0),
            merit.clip(0.4),
            inside,
            salience * inside,
        ]
        return np.concatenate(
            [
                np.einsum("kenc,enc->enk", np.array(per_cell, np.float32), weights),
                np.sort(merit)[..., [2, 8, 16, 22]],
                np.log2(zoom.clip(1, 16))[..., None],
                self._traits[view],
            ],
            axis=2,
        )

    def _seeds(self, cells: torch.Tensor) -> tuple[Floats, Floats]:
        """The best pairs of a cell and an anchor for each example, as two (examples, n) indices."""
        # One product for each example: its result then cannot depend on the other examples.
        peaks = torch.stack(
            [
                torch.addmm(offsets, cells, anchors.T).amax(1)
                for anchors, offsets in zip(self._anchors, self._offsets, strict=True)
            ]
        )
        best = peaks.float().topk(min(_SEEDS, len(cells))).indices
        alike = torch.baddbmm(self._offsets[:, None], cells[best], self._anchors.mT)
        anchor = alike.float().topk(_FITS).indices.flatten(1)
        return best.repeat_interleave(_FITS, 1).cpu().numpy(), anchor.cpu().numpy()


def _salient(grids: Grids, counts: Floats) -> Floats:
    """The cells worth comparing. Coarse levels have few, so more of theirs are taken."""
    worth = grids.salience + np.repeat(np.log2(grids.layout[:, 2]), counts) * 0.7
    # A multiple of 256, because each new shape compiles a new kernel.
    count = int(np.count_nonzero(worth > _LEAST_SALIENCE)) // 256 * 256 + 256
    count = min(count, _MOST_CELLS, len(worth))
    return np.sort(np.argpartition(-worth, count - 1)[:count])
