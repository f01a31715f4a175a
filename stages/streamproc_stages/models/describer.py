"""Runs `solar-compact` on a device: arrays of bytes in, descriptors out."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors.torch import load
from torch import Tensor

from streamproc_stages.models.compact import STRIDE, SolarCompact

WEIGHTS = Path(__file__).parent / "weights" / "solar-compact.safetensors"
_MULTIPLE = 16


class Describer:
    """Safe to share between threads."""

    def __init__(self, device: torch.device, dtype: torch.dtype, weights: Path = WEIGHTS) -> None:
        stored = weights.read_bytes()
        state = load(stored)
        self.device, self.dtype = device, dtype
        self.fingerprint = hashlib.blake2b(stored, digest_size=8).hexdigest()
        self.background = state.pop("background").to(device, dtype)
        """(n, 64): descriptors of ordinary clutter, to tell how common a descriptor is."""
        with torch.device("meta"):  # draws nothing from the caller's random numbers
            network = SolarCompact()
        network.load_state_dict(state, assign=True)
        self._network = network.for_inference(device, dtype)

    @torch.inference_mode()
    def grids(self, pictures: Sequence[NDArray[np.uint8]]) -> list[tuple[Tensor, Tensor]]:
        """For each RGB picture, descriptors (rows, columns, 64) and salience (rows, columns)."""
        batches: dict[object, list[int]] = defaultdict(list)
        for k, picture in enumerate(pictures):
            # On a CPU a batch is no faster, and its size could change how sums are rounded.
            batches[k if self.device.type == "cpu" else picture.shape].append(k)
        results = {}
        for members in batches.values():
            batch = [_padded(pictures[k]) for k in members]
            stacked = torch.from_numpy(np.stack(batch) if len(batch) > 1 else batch[0][None])
            cells, salience = self._network.trunk(stacked.to(self.device))
            rows, columns = (-(-side // STRIDE) for side in pictures[members[0]].shape[:2])
            for place, k in enumerate(members):
                results[k] = cells[place, :rows, :columns], salience[place, :rows, :columns]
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
        return alike.unflatten(1, (8, -1)).amax(2).float().mean(1)


def _padded(picture: NDArray[np.uint8]) -> NDArray[np.uint8]:
    below, right = (-side % _MULTIPLE for side in picture.shape[:2])
    if below or right:
        return np.pad(picture, ((0, below), (0, right), (0, 0)), "edge")
    return np.require(picture, requirements="CW")
