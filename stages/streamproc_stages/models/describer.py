"""Runs `solar-compact` on a device: arrays of bytes in, descriptors out."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors.torch import load
from torch import Tensor

from streamproc_stages.models.batches import batches
from streamproc_stages.models.compact import STRIDE, SolarCompact
from streamproc_stages.models.devices import choose_precision
from streamproc_stages.models.int8 import quantise

WEIGHTS = Path(__file__).parent / "weights" / "solar-compact.safetensors"
_MULTIPLE = 16


class Describer:
    """Safe to share between threads."""

    def __init__(self, device: torch.device, precision: str, weights: Path = WEIGHTS) -> None:
        """`precision` is auto, int8, or the name of a floating-point type."""
        stored = weights.read_bytes()
        state = load(stored)
        self.precision, dtype = choose_precision(precision, device)
        self.device, self.dtype = device, dtype
        ranges = state.pop("ranges")
        self.fingerprint = hashlib.blake2b(stored, digest_size=8).hexdigest()
        self.background = state.pop("background").to(device, dtype)
        """(n, 64): descriptors of ordinary clutter, to tell how common a descriptor is."""
        with torch.device("meta"):  # draws nothing from the caller's random numbers
            network = SolarCompact()
        network.load_state_dict(state, assign=True)
        self._network = network.for_inference(
            device, torch.float32 if self.precision == "int8" else dtype
        )
        if self.precision == "int8":
            quantise(network.trunk, ranges, dtype)

    @torch.inference_mode()
    def grids(self, pictures: Sequence[NDArray[np.uint8]]) -> list[tuple[Tensor, Tensor]]:
        """For each RGB picture, descriptors (rows, columns, 64) and salience (rows, columns)."""
        results = {}
        for members, batch in batches([_padded(picture) for picture in pictures], self.device):
            for k, cells, salience in zip(members, *self._network.trunk(batch), strict=True):
                rows, columns = (-(-side // STRIDE) for side in pictures[k].shape[:2])
                results[k] = cells[:rows, :columns], salience[:rows, :columns]
        return [results[k] for k in range(len(pictures))]

    @torch.inference_mode()
    def vector(self, cells: Tensor) -> NDArray[np.float32]:
        """One unit vector for a grid of descriptors."""
        vector: Tensor = self._network.head(cells[None].float())[0]
        return vector.cpu().numpy()

    @torch.inference_mode()
    def commonness(self, cells: Tensor) -> Tensor:
        """For descriptors (n, 64), how alike they are to the nearest of ordinary clutter."""
        alike = cells.to(self.dtype) @ self.background.T
        return alike.view(len(cells), 8, -1).amax(2).float().mean(1)


def _padded(picture: NDArray[np.uint8]) -> NDArray[np.uint8]:
    below, right = (-side % _MULTIPLE for side in picture.shape[:2])
    if below or right:
        return np.pad(picture, ((0, below), (0, right), (0, 0)), "edge")
    return picture
