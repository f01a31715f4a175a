"""Simulated views of an example: templates of descriptors in many sizes, turns and tilts."""

from dataclasses import dataclass
from functools import cache
from itertools import product

import numpy as np

from streamproc_stages.models.compact import STRIDE
from streamproc_stages.models.describer import Describer
from streamproc_stages.vision.artwork import Artwork, Drawing
from streamproc_stages.vision.geometry import Floats

# Size in pixels, turn in degrees, and squeeze. The sizes span the octave between two levels, and
# the network tolerates half of each step. Most things are seen upright, so those views are denser.
POSES = (
    *product((29, 34, 40, 48), (0,), (1, 0.82, 0.67, 1.3)),
    *product((29, 34, 40, 48), (-11, 11), (1, 0.75)),
    *product((35, 49), (-24, 24), (1, 0.7)),
    *product((33, 41, 51), range(40, 325, 20), (0.87,)),
    *product((60, 75, 92), (0,), (1, 0.72)),
)
CELLS = 32  # of a view, compared once one of its anchors has matched
ANCHORS = 3  # a view's first cells, which are compared with the whole frame
_MARGIN = 8
_SHEET_WIDTH = 512


@dataclass(frozen=True)
class Views:
    """Each field's first axis is the view."""

    cells: Floats
    """(views, CELLS, 64)."""
    commonness: Floats
    weights: Floats
    """(views, CELLS), summing to one for each view."""
    places: Floats
    """(views, CELLS, 2): each cell's column and row."""
    outlines: Floats
    """(views, 4, 2): in the pixels of the drawing."""
    traits: Floats
    """(views, n): what makes a fit of this view more or less likely by chance."""


def simulate(model: Describer, artwork: Artwork, *, between: bool = False) -> Views:
    """The views at `POSES`, or else those `between` them in size and in their place on the grid."""
    growth, offset = (1.08, STRIDE / 2) if between else (1, 0)
    drawings = [artwork.draw(size * growth, _MARGIN, *pose, offset=offset) for size, *pose in POSES]
    sheet, origins = _pack(drawings)
    grid = model.grids([sheet])[0]
    places, weights = map(np.array, zip(*map(_telling_cells, drawings), strict=True))
    on_sheet = places + origins[:, None]
    cells = grid[on_sheet[..., 1], on_sheet[..., 0]]
    commonness = model.commonness(cells)

    weights = weights / weights.sum(1, keepdims=True)
    size, turn, squeeze = np.array(POSES).T
    blend = (cells * weights[..., None]).sum(1)
    traits = [
        np.log(size),
        np.minimum(np.abs((turn + 180) % 360 - 180), 40) / 40,
        np.abs(np.log(squeeze)),
        np.full(len(POSES), artwork.elongation),
        np.full(len(POSES), artwork.is_photo),
        (commonness * weights).sum(1),
        np.linalg.norm(blend, axis=1),  # long if the cells all say the same
    ]

    order = _anchors_first(places, weights * (1 - commonness))
    view = np.arange(len(POSES))[:, None]
    return Views(
        cells[view, order],
        commonness[view, order],
        weights[view, order],
        places[view, order],
        np.array([drawing.outline for drawing in drawings]),
        np.stack(traits, 1),
    )


def _pack(drawings: list[Drawing]) -> tuple[Floats, Floats]:
    """One picture that holds all the drawings, and the cell at which each starts."""
    width = max(_SHEET_WIDTH, *(drawing.rgb.shape[1] for drawing in drawings))
    origins = np.zeros((len(drawings), 2), int)
    x = y = bottom = 0
    for k in sorted(range(len(drawings)), key=lambda k: -len(drawings[k].rgb)):
        height, across = drawings[k].rgb.shape[:2]
        if x + across > width:
            x, y = 0, bottom
        origins[k] = x, y
        x, bottom = x + across, max(bottom, y + height)
    sheet = np.empty((-(-bottom // 128) * 128, width, 3), np.uint8)
    sheet[:] = np.tile(drawings[0].rgb[0, 0], (width, 1))
    for drawing, (x, y) in zip(drawings, origins, strict=True):
        sheet[y : y + drawing.rgb.shape[0], x : x + drawing.rgb.shape[1]] = drawing.rgb
    return sheet, origins // STRIDE


def _telling_cells(drawing: Drawing) -> tuple[Floats, Floats]:
    """The places and weights of CELLS cells, spread over the drawing's detail."""
    (places, preference), weights = _chequer(drawing.weights.shape), drawing.weights.ravel()
    chosen = (weights * -preference).argsort(kind="stable").take(range(CELLS), mode="wrap")
    return places[chosen], weights[chosen]


@cache
def _chequer(shape: tuple[int, ...]) -> tuple[Floats, Floats]:
    """Each cell's place, and a preference for every other one: neighbours say much the same."""
    rows, columns = np.indices(shape).reshape(2, -1)
    return np.stack([columns, rows], 1), (1 + (rows + columns) % 2) * (1 + 0.5 * (rows % 2))


def _anchors_first(places: Floats, merit: Floats) -> Floats:
    """An order for each view's cells that starts with good ones that lie far apart."""
    view, rank = np.arange(len(places)), np.zeros(merit.shape)
    reach = np.ptp(places, axis=1).max(1, keepdims=True) / 3 + 0.5
    for turn in range(ANCHORS):
        best = np.where(rank < 0, -1, merit).argmax(1)
        rank[view, best] = turn - ANCHORS
        distance = np.linalg.norm(places - places[view, best][:, None], axis=2)
        merit = merit * np.minimum(distance / reach, 1)
    return np.argsort(rank, axis=1, kind="stable")
