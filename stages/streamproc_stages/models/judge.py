"""Tiny networks that turn measurements into odds that mean the same for every example."""

from functools import cache
from pathlib import Path
from typing import Literal

import torch
from safetensors.torch import load_file
from torch import Tensor

FOLDER = Path(__file__).parent / "weights"
Name = Literal["gate", "verdict", "review"]


@cache
def _weights(name: Name, device: torch.device) -> dict[str, Tensor]:
    return load_file(FOLDER / f"{name}.safetensors", str(device))


def reviewed(odds: float, opinions: list[float]) -> float:
    """The verdict's log odds, weighed with a second opinion's measures."""
    w = _weights("review", torch.device("cpu"))
    return float(torch.tensor([odds, *opinions], dtype=torch.float32) @ w["weights"] + w["offset"])


def log_odds(name: Literal["gate", "verdict"], measures: Tensor) -> Tensor:
    """One hidden layer, fitted by `training.judges`. Measures lie along the last axis."""
    w = _weights(name, measures.device)
    usual = measures.clamp(w["least"], w["most"])  # beyond these, its answer would be a guess
    return (usual @ w["hidden"] + w["bias"]).tanh() @ w["out"] + usual @ w["direct"] + w["offset"]
