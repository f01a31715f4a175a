"""A small network that reads an example's edges beside an aligned crop's.

It learns what sums of agreement cannot: a hidden letter is no objection, but another letter is.
"""

from pathlib import Path

import torch
from torch import Tensor, nn

from streamproc_stages.models.compact import Layer

WEIGHTS = Path(__file__).parent / "weights" / "comparer.safetensors"
MAPS = 10


class Comparer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            Layer(MAPS, 32, 4, 2), Layer(32, 32, 3), Layer(32, 48, 4, 2), Layer(48, 48, 3)
        )
        self.decide = nn.Sequential(nn.Linear(96, 48), nn.ReLU(), nn.Linear(48, 1))

    def forward(self, maps: Tensor) -> Tensor:
        """Take maps (N, H, W, 10), of which the last marks the example. Return log odds (N)."""
        x = maps.permute(0, 3, 1, 2)
        inside = nn.functional.avg_pool2d(x[:, -1:], 4)
        cells = self.layers(x.to(next(self.layers.parameters()).dtype)) * inside
        mean = cells.sum((2, 3)) / (inside.sum((2, 3)) + 1e-3)
        return self.decide(torch.cat([mean, cells.amax((2, 3))], 1))[:, 0]  # type: ignore[no-any-return]
