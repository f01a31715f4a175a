"""Aligns a candidate to its example, from coarse to fine, and measures how well they agree."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from streamproc_stages.models.describer import Describer
from streamproc_stages.vision.alignment import Fit, Lattice, Pose
from streamproc_stages.vision.artwork import Artwork, Drawing
from streamproc_stages.vision.descriptors import DescriptorPattern
from streamproc_stages.vision.edges import EdgePattern
from streamproc_stages.vision.geometry import Bytes, Floats, corners, share_within, size_of
from streamproc_stages.vision.opinion import Opinion
from streamproc_stages.vision.pyramid import Pyramid
from streamproc_stages.vision.tasks import Task, ask

AGREEMENTS = 38
"""The first measures rise with agreement; the rest are context."""

# Sizes at which crops are compared. Everything is judged at the usual one; something large and
# detailed is also judged at the finest that it allows, where one slide differs from the next.
_COARSE, _USUAL, _FINER = 44, 64, (128, 300)
# After a larger correction than this, in pixels, the crop is looked at again.
_DESCRIPTORS_SETTLED, _EDGES_SETTLED = 3.0, 0.7
_LEAST_MERIT = {_COARSE: 0.18, _USUAL: 0.28}
_LEAST_WITH_EDGES = 0.68
# Artwork that is to reach a fair score needs more, less an allowance while it is still moving.
_FAIR_SCORE = 0.25
_FAIR_MERIT = {_COARSE: 0.41, _USUAL: 0.46}
_FAIR_WITH_EDGES = 0.82
_PER_PIXEL_MOVED = 0.025
_PLAIN_TO_SEE = 0.78  # cosine of the edges
_WORTH_A_CLOSER_LOOK = -3.0  # the comparer's log odds


@dataclass(frozen=True)
class Evidence:
    pose: Pose
    outline: Floats
    measures: Floats
    crop: Bytes
    """The frame, aligned to `drawing`."""
    drawing: Drawing
    is_detailed: bool
    """Whether it and its example are large enough to be compared at the finest size."""

    @property
    def closest_look(self) -> float:
        """The comparer's log odds at the finest size that was reached."""
        return float(self.measures[AGREEMENTS // 2])

    @property
    def edge_agreement(self) -> float:
        """The cosine between its edges and the example's. Whatever is hidden lowers it."""
        return float(self.measures[1])

    @property
    def is_plain_to_see(self) -> bool:
        """Whether nearly all its edges agree, so that any objection is to a real difference."""
        return self.edge_agreement > _PLAIN_TO_SEE


class _Reference:
    """An example drawn upright at one size."""

    def __init__(self, model: Describer, artwork: Artwork, size: int) -> None:
        self._model, self.lattice = model, Lattice(artwork.draw(size, 12))
        self.descriptors = DescriptorPattern(model, self.lattice)

    @cached_property
    def edges(self) -> EdgePattern:
        return EdgePattern(self.lattice)

    def align(self, frame: Pyramid, pose: Pose) -> Task[tuple[Fit, list[float]]]:
        grid = yield from ask(self._model.grids, self.lattice.crop(frame, pose))
        return self.descriptors.align(grid, pose)

    def sharpen(self, frame: Pyramid, pose: Pose) -> tuple[Fit, float]:
        return self.edges.align(self.lattice.crop(frame, pose), pose)

    def compare(self, frame: Pyramid, sharpened: Fit) -> Task[tuple[Pose, Bytes, list[float]]]:
        """The first measure is the comparer's log odds."""
        pose = sharpened.pose
        if sharpened.moved > _EDGES_SETTLED:
            pose = self.sharpen(frame, pose)[0].pose
        crop = self.lattice.crop(frame, pose)
        maps, measures = self.edges.compare(crop)
        return pose, crop, [(yield from ask(self._model.compare, maps)), *measures]


class Examiner:
    """Gathers evidence on one example."""

    def __init__(self, model: Describer, artwork: Artwork) -> None:
        self._model, self._artwork = model, artwork
        self._references: dict[int, _Reference] = {}

    @cached_property
    def opinion(self) -> Opinion:
        return Opinion(self._model, self._artwork)

    def examine(self, frame: Pyramid, outline: Floats, least: float = 0) -> Task[Evidence | None]:
        """None as soon as it is plain that it will not score `least`."""
        pose, usual = Pose(outline), self._reference(_USUAL)
        is_strict = least >= _FAIR_SCORE and not self._artwork.is_photo
        for size in (_COARSE, _USUAL):
            fit, by_cells = yield from self._reference(size).align(frame, pose)
            pose, fair = fit.pose, _FAIR_MERIT[size] - _PER_PIXEL_MOVED * fit.moved
            if least and by_cells[0] < max(_LEAST_MERIT[size], fair if is_strict else 0):
                return None
        if fit.moved > _DESCRIPTORS_SETTLED:
            fit, by_cells = yield from usual.align(frame, pose)
        fit, likeness = usual.sharpen(frame, fit.pose)
        if least and by_cells[0] + likeness < (
            _FAIR_WITH_EDGES if is_strict else _LEAST_WITH_EDGES
        ):
            return None
        pose, crop, by_edges = yield from usual.compare(frame, fit)
        measures, reached = [*by_edges, *by_cells], _USUAL

        detail = min(size_of(pose.plane), self._artwork.size)
        sizes = tuple(size for size in _FINER if size * 1.1 <= detail)
        for size in sizes if by_edges[0] > _WORTH_A_CLOSER_LOOK else ():
            fit, by_cells = yield from self._reference(size).align(frame, pose)
            pose, reached = fit.pose, size
        if reached != _USUAL:
            finest = self._reference(reached)
            pose, _, by_edges = yield from finest.compare(frame, finest.sharpen(frame, pose)[0])
        measures += [*by_edges, *by_cells, *self._context(frame, pose, reached)]
        outline, row = usual.lattice.outline(pose), np.array(measures, np.float32)
        return Evidence(pose, outline, row, crop, usual.lattice.drawing, sizes == _FINER)

    def fitted_into(self, outline: Floats) -> Floats:
        """The example's outline with the centre, size and turn of `outline`."""
        across = outline[1] - outline[0] + outline[2] - outline[3]
        x, y = across / np.linalg.norm(across) * size_of(outline) / self._artwork.size
        centred = self._artwork.outline - self._artwork.outline.mean(0)
        return np.asarray(centred @ [[x, y], [-y, x]] + outline.mean(0))

    def _reference(self, size: int) -> _Reference:
        if size not in self._references:
            self._references[size] = _Reference(self._model, self._artwork, size)
        return self._references[size]

    def _context(self, frame: Pyramid, pose: Pose, reached: int) -> list[float]:
        """What makes agreement more or less telling: the example's detail, and the pose."""
        reference, outline = self._reference(_USUAL), pose.plane
        width, height = self._artwork.outline[2] - self._artwork.outline[0]
        across = (outline[1] - outline[0] + outline[2] - outline[3]) / (2 * width)
        down = (outline[3] - outline[0] + outline[2] - outline[1]) / (2 * height)
        most, least = np.linalg.svd([across, down], compute_uv=False)
        return [
            math.log(min(size_of(outline), 128)),
            math.log(min(self._artwork.size, 128)),
            math.log(reached),
            math.log(reference.edges.length + 1),
            reference.descriptors.commonness,
            float(np.linalg.norm(pose.bend)),
            self._artwork.elongation,
            float(self._artwork.is_photo),
            math.log(most / max(least, 1e-6)),
            min(abs(math.atan2(across[1], across[0])), 0.7),
            share_within(outline, corners(frame.width, frame.height)),
        ]
