"""The first three stages of ResNet-18, which has seen the real photos that the trunk has not."""

from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from streamproc_stages.models.compact import Layer

WEIGHTS = Path(__file__).parent / "weights" / "resnet.safetensors"


class _Block(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        stride = outputs // inputs
        self.first, self.second = Layer(inputs, outputs, 3, stride), Layer(outputs, outputs, 3)
        self.skip = nn.Identity() if stride == 1 else Layer(inputs, outputs, 1, stride, relu=False)

    def forward(self, x: Tensor) -> Tensor:
        return self.second(self.first(x), self.skip(x))  # type: ignore[no-any-return]


class ResNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.stem = Layer(3, 64, 7, 2)
        self.stages = nn.ModuleList(
            nn.Sequential(_Block(inputs, outputs), _Block(outputs, outputs))
            for inputs, outputs in [(64, 64), (64, 128), (128, 256)]
        )
        self.whiten = nn.ModuleList([nn.Linear(128, 128), nn.Linear(256, 256)])

    def raw(self, pictures: Tensor) -> list[Tensor]:
        """Take uint8 RGB (N, H, W, 3). Return grids (N, rows, columns, width) at strides 8, 16."""
        x, grids = F.max_pool2d(self.stem(pictures.permute(0, 3, 1, 2)), 3, 2, 1), []
        for stage in self.stages:
            x = stage(x)
            grids.append(x.permute(0, 2, 3, 1))
        return grids[1:]

    def forward(self, pictures: Tensor) -> Tensor:
        """Whitened descriptors (N, cells, 256): those at stride 8, padded, then those at 16."""
        whitened = (
            w(x).flatten(1, 2) for w, x in zip(self.whiten, self.raw(pictures), strict=True)
        )
        return F.normalize(torch.cat([F.pad(x, (0, 256 - x.shape[2])) for x in whitened], 1), dim=2)
