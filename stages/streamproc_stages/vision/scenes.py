"""Whole pictures as one vector each, for examples that are a scene: a slide, a view, a landmark."""

import math
from collections.abc import Sequence
from typing import NamedTuple, Protocol

import cv2
import numpy as np
import torch

from streamproc_stages.models.describer import Describer
from streamproc_stages.vision.geometry import Bytes, Floats
from streamproc_stages.vision.grids import Grids

SCENE_SIZE = 240  # square root of the area at which the compact head sees a picture


class Tiles(NamedTuple):
    """Vectors (n, width) of a frame, and the boxes (n, 4) that they describe."""

    vectors: Floats
    boxes: Floats


class SceneModel(Protocol):
    fingerprint: str
    alike: float
    """The cosine above which two vectors may show the same scene."""

    def vectors(self, pictures: Sequence[Bytes]) -> Floats:
        """(pictures, width): unit vectors."""

    def tiles(self, frames: Sequence[Bytes], grids: Sequence[Grids]) -> list[Tiles]: ...


def resized(rgb: Bytes, scale: float) -> Bytes:
    size = [max(round(side * scale), 1) for side in rgb.shape[1::-1]]
    method = cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR
    return np.asarray(cv2.resize(rgb, size, interpolation=method), np.uint8)


class CompactScenes:
    """The head of `solar-compact`. It takes no tiles: the grids find what is less than a frame."""

    alike = 0.65

    def __init__(self, model: Describer) -> None:
        self._model, self.fingerprint = model, model.fingerprint

    def vectors(self, pictures: Sequence[Bytes]) -> Floats:
        grids = self._model.grids([_shrunk(picture) for picture in pictures])
        return self._model.vectors([torch.from_numpy(grid) for grid in grids])

    def tiles(self, frames: Sequence[Bytes], grids: Sequence[Grids]) -> list[Tiles]:
        vectors = self._model.vectors([own.patch(own.scene) for own in grids])
        boxes = [np.array([[0, 0, *frame.shape[1::-1]]], float) for frame in frames]
        return list(map(Tiles, vectors[:, None], boxes))


def _shrunk(rgb: Bytes) -> Bytes:
    return resized(rgb, SCENE_SIZE / math.sqrt(rgb.shape[0] * rgb.shape[1]))
