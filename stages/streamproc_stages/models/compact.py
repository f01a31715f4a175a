"""`solar-compact`: a small network in SOLAR's design. Needs torch alone."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils.fusion import fuse_conv_bn_eval

from streamproc_stages.models.second_order import GeM, SecondOrderAttention

STRIDE = 8
"""Pixels per grid cell. Cell `i` describes the surroundings of pixel `STRIDE * i + CENTRE`."""
CENTRE = (STRIDE - 1) / 2
CELL_WIDTH = 64
VECTOR_WIDTH = 128


class Layer(nn.Module):
    """A convolution and its batch norm, which `fold` merges for inference."""

    def __init__(self, inputs: int, outputs: int, kernel: int, stride: int = 1) -> None:
        super().__init__()
        self.conv = nn.Conv2d(inputs, outputs, kernel, stride, (kernel - 1) // 2, bias=False)
        self.norm: nn.Module = nn.BatchNorm2d(outputs)

    def forward(self, x: Tensor) -> Tensor:
        return self.norm(self.conv(x))  # type: ignore[no-any-return]

    def fold(self) -> None:
        if isinstance(self.norm, nn.BatchNorm2d):
            self.conv, self.norm = fuse_conv_bn_eval(self.conv, self.norm), nn.Identity()


class Trunk(nn.Module):
    """Describes every 8x8 cell of a picture, and rates how likely it is to lie on a mark."""

    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.ModuleList(
            [Layer(3, 16, 4, 2), Layer(16, 32, 3, 2), Layer(32, 64, 4, 2), Layer(64, 64, 3)]
        )
        # Context is gathered at stride 16, where a weight costs a quarter as much time.
        self.down = Layer(64, 128, 3, 2)
        self.first = Layer(128, 128, 3)
        self.second = Layer(128, 128, 3)
        self.up = Layer(128, 4 * 64, 1)
        self.describe = Layer(64, CELL_WIDTH, 3)
        self.rate = nn.Linear(64, 1)

    def forward(self, pictures: Tensor) -> tuple[Tensor, Tensor]:
        """Take uint8 RGB (N, H, W, 3), with sides that are multiples of 16.

        Return unit descriptors (N, H/8, W/8, 64) and salience logits (N, H/8, W/8).
        """
        x = pictures.permute(0, 3, 1, 2).to(self.rate.weight.dtype).sub_(128)
        for layer in self.stem:
            x = layer(x).relu_()
        context = self.down(x).relu_()
        context = self.second(self.first(context).relu_()).add_(context).relu_()
        x = F.pixel_shuffle(self.up(context), 2).add_(x).relu_()
        cells = self.describe(x).permute(0, 2, 3, 1)
        return F.normalize(cells, dim=-1), self.rate(x.permute(0, 2, 3, 1))[..., 0]


class Head(nn.Module):
    """Second-order attention, GeM pooling and whitening: one vector for a grid."""

    def __init__(self) -> None:
        super().__init__()
        self.reduce = Layer(CELL_WIDTH, 128, 3, 2)
        self.attend = SecondOrderAttention(128, 64)
        self.widen = Layer(128, 384, 3, 2)
        self.pool = GeM()
        self.whiten = nn.Linear(384, VECTOR_WIDTH)

    def forward(self, cells: Tensor) -> Tensor:
        """Take descriptors (N, rows, columns, 64); return unit vectors (N, 128)."""
        x = self.attend(self.reduce(cells.permute(0, 3, 1, 2)).relu_())
        pooled = F.normalize(self.pool(self.widen(x)), dim=-1)
        return F.normalize(self.whiten(pooled), dim=-1)


class SolarCompact(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.trunk = Trunk()
        self.head = Head()

    def for_inference(self, device: torch.device, dtype: torch.dtype) -> "SolarCompact":
        """Fold the batch norms away and move to `device`. The head stays in float32."""
        self.eval().requires_grad_(False)
        for layer in [module for module in self.modules() if isinstance(module, Layer)]:
            layer.fold()
        self.trunk.to(device, dtype, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.head.to(device)
        return self
