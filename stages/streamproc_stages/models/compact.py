"""`solar-compact`: a small network in SOLAR's design. Needs torch alone."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils.fusion import fuse_conv_bn_eval

from streamproc_stages.models.second_order import GeM, SecondOrderAttention

STRIDE = 8
"""Pixels per grid cell. Cell `i` describes the surroundings of pixel `STRIDE * i + CENTRE`."""
CENTRE = (STRIDE - 1) / 2
COARSEST = 16
"""The largest stride within the trunk. A picture's sides must be multiples of it."""
GREY = 128
CELL_WIDTH = 64
VECTOR_WIDTH = 128

Between = Callable[[Tensor], Tensor]


class Layer(nn.Module):
    """A convolution, its batch norm, an optional shortcut and a ReLU."""

    def __init__(
        self, inputs: int, outputs: int, kernel: int, stride: int = 1, *, relu: bool = True
    ) -> None:
        super().__init__()
        self.conv = nn.Conv2d(inputs, outputs, kernel, stride, (kernel - 1) // 2, bias=False)
        self.norm: nn.Module = nn.BatchNorm2d(outputs)
        self.relu = relu

    def forward(self, x: Tensor, shortcut: Tensor | None = None) -> Tensor:
        if x.dtype == torch.uint8:  # pixels
            x = x.to(self.conv.weight.dtype).sub_(GREY)
        y: Tensor = self.norm(self.conv(x))
        if shortcut is not None:
            y = y.add_(shortcut)
        return y.relu_() if self.relu else y

    def fold(self) -> None:
        """Merge the batch norm into the convolution."""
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
        self.describe = Layer(64, CELL_WIDTH, 3, relu=False)
        self.rate = Layer(64, 1, 1, relu=False)

    def forward(self, pictures: Tensor, between: Between = lambda x: x) -> tuple[Tensor, Tensor]:
        """Take uint8 RGB (N, H, W, 3). `between` is applied to what each wide kernel will read.

        Return unit descriptors (N, H/8, W/8, 64) and salience logits (N, H/8, W/8).
        """
        features = self.features(pictures, between)
        return self.cells(features), self.rate(features)[:, 0]

    def features(self, pictures: Tensor, between: Between = lambda x: x) -> Tensor:
        x = pictures.permute(0, 3, 1, 2)
        for layer in self.stem:
            x = between(layer(x))
        context = between(self.down(x))
        context = self.second(between(self.first(context)), context)
        return between(_unstacked(self.up(context, _stacked(x))))

    def cells(self, features: Tensor) -> Tensor:
        cells: Tensor = self.describe(features).permute(0, 2, 3, 1)
        lengths: Tensor = torch.linalg.vector_norm(cells, dim=-1, keepdim=True)
        return cells / (lengths + 1e-6)


def _stacked(x: Tensor) -> Tensor:
    """Each 2x2 block of cells as one cell. Unlike `pixel_unshuffle`, it moves whole cells."""
    count, channels, height, width = x.shape
    blocks = x.permute(0, 2, 3, 1).reshape(count, height // 2, 2, width // 2, 2 * channels)
    return blocks.transpose(2, 3).flatten(3).permute(0, 3, 1, 2)


def _unstacked(x: Tensor) -> Tensor:
    count, channels, height, width = x.shape
    blocks = x.permute(0, 2, 3, 1).reshape(count, height, width, 2, -1).transpose(2, 3)
    return blocks.reshape(count, 2 * height, 2 * width, channels // 4).permute(0, 3, 1, 2)


class Head(nn.Module):
    """Second-order attention, GeM pooling and whitening: one vector for a grid."""

    def __init__(self) -> None:
        super().__init__()
        self.reduce = Layer(CELL_WIDTH, 128, 3, 2)
        self.attend = SecondOrderAttention(128, 64)
        self.widen = Layer(128, 384, 3, 2, relu=False)
        self.pool = GeM()
        self.whiten = nn.Linear(384, VECTOR_WIDTH)

    def forward(self, cells: Tensor) -> Tensor:
        """Take descriptors (N, rows, columns, 64); return unit vectors (N, 128)."""
        x = self.attend(self.reduce(cells.permute(0, 3, 1, 2)))
        pooled = F.normalize(self.pool(self.widen(x)), dim=-1)
        return F.normalize(self.whiten(pooled), dim=-1)


class SolarCompact(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.trunk = Trunk()
        self.head = Head()


def for_inference(network: nn.Module, device: torch.device, dtype: torch.dtype) -> None:
    """Fold the batch norms away, and move to `device`."""
    network.eval().requires_grad_(False).float()
    for layer in [module for module in network.modules() if isinstance(module, Layer)]:
        layer.fold()
    network.to(device, dtype, memory_format=torch.channels_last)  # type: ignore[call-overload]
