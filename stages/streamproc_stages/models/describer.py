"""Runs the shipped networks on a device: arrays in, descriptors out."""

import hashlib
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors.torch import load, load_file
from torch import Tensor, nn

from streamproc_stages.models import comparer, resnet
from streamproc_stages.models.bank import Bank
from streamproc_stages.models.batches import batches
from streamproc_stages.models.compact import (
    CELL_WIDTH,
    COARSEST,
    STRIDE,
    SolarCompact,
    for_inference,
)
from streamproc_stages.models.devices import choose_precision, choose_ranking_type
from streamproc_stages.models.int8 import quantise
from streamproc_stages.models.mosaic import mosaic

WEIGHTS = Path(__file__).parent / "weights" / "solar-compact.safetensors"
_CLUTTER_GROUPS = 8

Network = TypeVar("Network", bound=nn.Module)


class Describer:
    """Safe to share between threads."""

    def __init__(self, device: torch.device, precision: str) -> None:
        """`precision` is auto, int8, or the name of a floating-point type."""
        stored = WEIGHTS.read_bytes()
        state = load(stored)
        self.precision, dtype = choose_precision(precision, device)
        self.device, self.dtype = device, dtype
        ranges = state.pop("ranges")
        self.fingerprint = hashlib.blake2b(stored, digest_size=8).hexdigest()
        self.ranking_type = choose_ranking_type(self.precision, dtype)
        clutter = state.pop("background").to(device).view(_CLUTTER_GROUPS, -1, CELL_WIDTH)
        self._clutter = Bank(clutter, torch.zeros_like(clutter[..., 0]), dtype)
        self._network = network = _filled(SolarCompact, state)
        for_inference(network.head, device, dtype)
        network.head.whiten.float()
        network.head.pool.float()
        for_inference(network.trunk, device, torch.float32 if self.precision == "int8" else dtype)
        if self.precision == "int8":
            quantise(network.trunk, ranges, dtype)

    @torch.inference_mode()
    def trunk(self, batch: Tensor) -> tuple[Tensor, Tensor]:
        """For uint8 RGB (N, H, W, 3): descriptors (N, rows, columns, 64), and their salience."""
        cells, salience = self._network.trunk(_padded(batch))
        return _trimmed(cells, batch), _trimmed(salience, batch)

    @torch.inference_mode()
    def trunks(self, small: Sequence[Tensor]) -> list[tuple[Tensor, Tensor]]:
        """What `trunk` gives for each of these batches, largest first, in one pass."""
        padded = [_padded(batch) for batch in small]
        layout = mosaic(tuple(batch.shape[1:3] for batch in padded), self.device)
        cells, salience = map(layout.split, self._network.trunk(layout.join(padded), layout.part))
        return list(zip(map(_trimmed, cells, small), map(_trimmed, salience, small), strict=True))

    def grids(self, pictures: Sequence[NDArray[np.uint8]]) -> list[NDArray[np.float32]]:
        """For each RGB picture, descriptors (rows, columns, 64), brought back from the device."""
        trunk = self._network.trunk
        return self._each(
            lambda batch: _trimmed(trunk.cells(trunk.features(_padded(batch))), batch), pictures
        )

    def features(self, pictures: Sequence[NDArray[np.uint8]]) -> list[NDArray[np.float32]]:
        """For each RGB picture, ResNet's descriptors (cells, 256)."""
        return self._each(self._resnet, pictures)

    def compare(self, maps: Sequence[NDArray[np.float32]]) -> list[float]:
        """For each stack of maps, the comparer's log odds."""
        return [float(odds) for odds in self._each(self._comparer, maps)]

    @cached_property
    def _resnet(self) -> nn.Module:
        network = _filled(resnet.ResNet, load_file(resnet.WEIGHTS))
        for_inference(network, self.device, self.dtype)
        return network

    @cached_property
    def _comparer(self) -> nn.Module:
        network = _filled(comparer.Comparer, load_file(comparer.WEIGHTS))
        for_inference(network, self.device, torch.float32)
        network.layers.to(self.dtype)
        return network

    @torch.inference_mode()
    def _each(
        self, network: Callable[[Tensor], Tensor], inputs: Sequence[NDArray[Any]]
    ) -> list[NDArray[np.float32]]:
        # Every batch is started before any is fetched, so that a GPU waits only once.
        started = [(members, network(batch)) for members, batch in batches(inputs, self.device)]
        results: dict[int, NDArray[np.float32]] = {}
        for members, outputs in started:
            results.update(zip(members, outputs.cpu().float().numpy(), strict=True))
        return [results[k] for k in range(len(inputs))]

    @torch.inference_mode()
    def vectors(self, grids: Sequence[Tensor]) -> NDArray[np.float32]:
        """One unit vector for each grid of descriptors."""
        together = self.device.type != "cpu" and len({grid.shape for grid in grids}) == 1
        stacks = [torch.stack(list(grids))] if together else [grid[None] for grid in grids]
        return (
            torch.cat([self._network.head(stack.to(self.device, self.dtype)) for stack in stacks])
            .cpu()
            .numpy()
        )

    @torch.inference_mode()
    def commonness(self, cells: NDArray[np.float32]) -> NDArray[np.float32]:
        """For descriptors (..., 64), how alike they are to the nearest of ordinary clutter."""
        flat = torch.from_numpy(cells).to(self.device).flatten(0, -2)
        return self._clutter.peaks(flat).mean(0).view(cells.shape[:-1]).cpu().numpy()


def _filled(kind: type[Network], state: dict[str, Tensor]) -> Network:
    with torch.device("meta"):  # draws nothing from the caller's random numbers
        network = kind()
    network.load_state_dict(state, assign=True)
    return network


def _padded(batch: Tensor) -> Tensor:
    """With its last row and column repeated up to the size that the trunk needs."""
    count, height, width, channels = batch.shape
    below, right = -height % COARSEST, -width % COARSEST
    if right:
        batch = torch.cat([batch, batch[:, :, -1:].expand(count, height, right, channels)], 2)
    if below:
        batch = torch.cat([batch, batch[:, -1:].expand(count, below, width + right, channels)], 1)
    return batch


def _trimmed(grids: Tensor, batch: Tensor) -> Tensor:
    """Without the cells that lie wholly in the padding."""
    rows, columns = (-(-side // STRIDE) for side in batch.shape[1:3])
    return grids if grids.shape[1:3] == (rows, columns) else grids[:, :rows, :columns]
