"""Chooses a device and the best precision that it supports."""

import torch


def choose_device(name: str) -> torch.device:
    """`name` is auto, cpu, cuda or cuda:N. Raises `ValueError` if there is no such GPU."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    device = torch.device(name)
    if device.type == "cuda" and (device.index or 0) >= (count := torch.cuda.device_count()):
        raise ValueError(f"device {name} was asked for, but torch finds {count} CUDA GPUs")
    return device


def choose_dtype(precision: str, device: torch.device) -> torch.dtype:
    if precision == "auto":
        if device.type == "cuda":
            return torch.float16
        # Without these instructions bfloat16 is emulated, and slower than float32.
        return torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32
    dtype: torch.dtype = getattr(torch, precision)
    return dtype
