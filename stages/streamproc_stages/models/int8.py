"""Runs the trunk's layers in 8-bit integers, which is twice as fast on a CPU with VNNI."""

from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from streamproc_stages.models.compact import GREY, Layer, Trunk


def _layers(trunk: Trunk) -> dict[str, Layer]:
    return {name: module for name, module in trunk.named_modules() if isinstance(module, Layer)}


def measure_ranges(trunk: Trunk, pictures: Tensor) -> Tensor:
    """(layers, 3): the largest output, input and shortcut that each layer meets on `pictures`."""
    ranges: dict[nn.Module, list[float]] = {}

    def note(layer: nn.Module, inputs: tuple[Tensor, ...], output: Tensor) -> None:
        ranges[layer] = [*(float(x.max()) for x in (output, *inputs)), 0.0][:3]

    hooks = [layer.register_forward_hook(note) for layer in _layers(trunk).values()]
    trunk(pictures)
    for hook in hooks:
        hook.remove()
    return torch.tensor([ranges[layer] for layer in _layers(trunk).values()])


def quantise(trunk: Trunk, ranges: Tensor, dtype: torch.dtype) -> None:
    """Swap a folded float32 trunk's layers for integer ones. Its results come as `dtype`."""
    for (name, layer), steps in zip(_layers(trunk).items(), (ranges / 255).tolist(), strict=True):
        trunk.set_submodule(name, _IntegerLayer(layer, steps, dtype))


def _by_four_pixels(weight: Tensor) -> Tensor:
    """The first layer's 4x4 kernels, for four pixels in and two out at each step.

    VNNI is slow on three channels. This gives the same sums from twelve, without a copy.
    """
    windows = torch.cat([F.pad(weight, (3, 5)), F.pad(weight, (5, 3))])  # (32, 3, 4, 12 pixels)
    return windows.view(*windows.shape[:3], 3, 4).permute(0, 4, 1, 2, 3).flatten(1, 2)


class _IntegerLayer(nn.Module):
    """Activations are uint8, in steps that were fixed beforehand, so no frame affects another."""

    def __init__(self, layer: Layer, steps: list[float], dtype: torch.dtype) -> None:
        super().__init__()
        conv, weight, bias = layer.conv, layer.conv.weight, layer.conv.bias
        self._out_step, self._in_step, self._shortcut_step = steps
        self._shape = (list(conv.stride), list(conv.padding), [1, 1], 1)
        self._takes_pixels = conv.in_channels == 3
        if self._takes_pixels:
            weight, bias = _by_four_pixels(weight), cast(Tensor, bias).repeat(2)
            self._in_step, self._shape = 1.0, ([2, 1], [1, 1], [1, 1], 1)
        scales = weight.flatten(1).abs().amax(1) / 127
        integers = (weight / scales[:, None, None, None]).round().to(torch.int8).contiguous()
        self._zero = GREY if self._takes_pixels else 0
        packed = torch.ops.onednn.qconv_prepack(
            integers, scales, self._in_step, self._zero, *self._shape
        )
        self._weights = (packed, scales, torch.zeros(len(scales), dtype=torch.long))
        self._bias = bias
        self._result = (self._out_step, 0, None) if layer.relu else (1.0, 0, dtype)
        self._activation = "relu" if layer.relu else "none"

    def forward(self, x: Tensor, shortcut: Tensor | None = None) -> Tensor:
        """`shortcut` is overwritten."""
        if not self._takes_pixels:
            return self._convolve(x, shortcut)
        count, _, height, width = x.shape
        fours = x.permute(0, 2, 3, 1).reshape(count, height, width // 4, 12).permute(0, 3, 1, 2)
        pairs = self._convolve(fours, None).permute(0, 2, 3, 1)
        return pairs.reshape(count, height // 2, width // 2, -1).permute(0, 3, 1, 2)

    def _convolve(self, x: Tensor, shortcut: Tensor | None) -> Tensor:
        given = (x, self._in_step, self._zero, *self._weights)
        rest = (self._bias, *self._shape, *self._result)
        after: tuple[object, ...] = (self._activation, [], "")
        if shortcut is None:
            return cast(Tensor, torch.ops.onednn.qconv_pointwise.default(*given, *rest, *after))
        after = (self._shortcut_step, 0, "sum", None, *after)
        return cast(
            Tensor, torch.ops.onednn.qconv2d_pointwise.binary(*given, shortcut, *rest, *after)
        )
