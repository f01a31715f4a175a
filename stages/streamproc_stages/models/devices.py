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


def choose_precision(name: str, device: torch.device) -> tuple[str, torch.dtype]:
    """The precision of convolutions, and the type of descriptors."""
    has = torch.cpu.get_capabilities()
    # Without its own instructions, bfloat16 is slower than float32, and int8 can overflow.
    floats = "bfloat16" if has.get("avx512_bf16") else "float32"
    has_int8 = device.type == "cpu" and (has.get("avx512_vnni") or has.get("avx_vnni"))
    if name == "int8" and not has_int8:
        raise ValueError("precision int8 needs a CPU with VNNI instructions")
    if name == "auto":
        name = "float16" if device.type == "cuda" else "int8" if has_int8 else floats
    return name, getattr(torch, floats if name == "int8" else name)


def choose_ranking_type(precision: str, dtype: torch.dtype) -> torch.dtype:
    """The type in which to compare descriptors where only the order of the results counts."""
    # torch's product of int8 matrices is fast with AVX-512 alone.
    is_fast = precision == "int8" and torch.cpu.get_capabilities().get("avx512_vnni")
    return torch.int8 if is_fast else dtype
