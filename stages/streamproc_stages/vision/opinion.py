"""A second opinion on a doubtful candidate: slower measures that fail in other ways."""

import math
from functools import cached_property

import cv2
import numpy as np

from streamproc_stages.models.describer import Describer
from streamproc_stages.vision.alignment import Lattice, Pose
from streamproc_stages.vision.artwork import Artwork
from streamproc_stages.vision.colour import chroma_agreement
from streamproc_stages.vision.geometry import Floats, size_of
from streamproc_stages.vision.local_features import LocalPattern
from streamproc_stages.vision.pyramid import Pyramid
from streamproc_stages.vision.tasks import Task, ask

OPINIONS = 6
"""How many measures there are. All rise with agreement."""

_SIZE = 88
_LOCAL_SIZE, _LOCAL_MARGIN = 128, 24
_LEAST_FOR_LOCAL = 56  # anything smaller has too few points


class Opinion:
    def __init__(self, model: Describer, artwork: Artwork) -> None:
        self._model, self._artwork = model, artwork
        self._lattice = Lattice(artwork.draw(_SIZE, 12))
        drawing = self._lattice.drawing
        (self._cells,) = model.features([drawing.rgb])
        fine = drawing.weights
        half = [-(-side // 2) for side in fine.shape[::-1]]
        coarse = cv2.resize(fine, half, interpolation=cv2.INTER_AREA)
        self._weights = np.zeros((2, len(self._cells)), np.float32)
        self._weights[0, : fine.size] = fine.ravel() / fine.sum()
        self._weights[1, fine.size :] = coarse.ravel() / coarse.sum()
        self._pooled = self._pool(self._cells)

    def measure(self, frame: Pyramid, pose: Pose) -> Task[list[float]]:
        crop = self._lattice.crop(frame, pose)
        cells = yield from ask(self._model.features, crop)
        points = 0
        if min(size_of(pose.plane), self._artwork.size) >= _LEAST_FOR_LOCAL:
            lattice, pattern = self._local
            points = pattern.confirmed(lattice.crop(frame, Pose(pose.plane)))
        return [
            *self._weights @ np.vecdot(cells, self._cells),
            *np.vecdot(self._pool(cells), self._pooled),
            chroma_agreement(self._lattice.drawing, crop),
            math.log1p(points),
        ]

    @cached_property
    def _local(self) -> tuple[Lattice, LocalPattern]:
        drawing = self._artwork.draw(_LOCAL_SIZE, _LOCAL_MARGIN)
        return Lattice(drawing), LocalPattern(drawing)

    def _pool(self, cells: Floats) -> Floats:
        pooled = self._weights @ cells
        return np.asarray(pooled / np.linalg.norm(pooled, axis=1, keepdims=True))
