"""The two blocks that make a SOLAR head (Ng, Balntas, Tian and Mikolajczyk, ECCV 2020)."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F


class SecondOrderAttention(nn.Module):
    """Adds to each position what it finds by attending to every other position."""

    def __init__(self, channels: int, inner: int) -> None:
        super().__init__()
        self.f = nn.Sequential(nn.Conv2d(channels, inner, 1), nn.BatchNorm2d(inner), nn.ReLU())
        self.g = nn.Sequential(nn.Conv2d(channels, inner, 1), nn.BatchNorm2d(inner), nn.ReLU())
        self.h = nn.Conv2d(channels, inner, 1)
        self.v = nn.Conv2d(inner, channels, 1)

    def forward(self, x: Tensor) -> Tensor:
        f, g, h = (project(x).flatten(2).mT[:, None] for project in (self.f, self.g, self.h))
        attended = F.scaled_dot_product_attention(f, g, h)[:, 0].mT.reshape(
            len(x), -1, *x.shape[2:]
        )
        return x + self.v(attended)  # type: ignore[no-any-return]


class GeM(nn.Module):
    """Generalised mean over positions, with a learned power."""

    def __init__(self) -> None:
        super().__init__()
        self.p = nn.Parameter(torch.tensor([3.0]))

    def forward(self, x: Tensor) -> Tensor:
        return x.float().clamp(min=1e-6).pow(self.p).mean((2, 3)).pow(1 / self.p)
