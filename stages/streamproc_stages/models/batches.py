"""Groups pictures into batches on a device."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

_MOST_PIXELS = 16 << 20  # in one batch


def batches(
    pictures: Sequence[NDArray[Any]], device: torch.device
) -> Iterator[tuple[list[int], Tensor]]:
    """Indices into `pictures`, and those pictures as one tensor (N, H, W, channels)."""
    if device.type == "cpu":  # where a batch is no faster, and could change how sums are rounded
        for k, picture in enumerate(pictures):
            yield [k], torch.from_numpy(np.require(picture, requirements=["C", "W"])[None])
        return
    by_shape = defaultdict(list)
    for k, picture in enumerate(pictures):
        by_shape[picture.shape].append(k)
    for shape, alike in by_shape.items():
        limit = max(_MOST_PIXELS // (shape[0] * shape[1]), 1)
        for start in range(0, len(alike), limit):
            members = alike[start : start + limit]
            staged = torch.empty(
                (len(members), *shape),
                dtype=getattr(torch, pictures[0].dtype.name),
                pin_memory=device.type == "cuda",
            )
            np.stack([pictures[k] for k in members], out=staged.numpy())
            yield members, staged.to(device, non_blocking=True)
