"""Tiny networks that turn measurements into odds that mean the same for every example."""

from functools import cache
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file

FOLDER = Path(__file__).parent / "weights"
Name = Literal["gate", "verdict"]


class Judge:
    """One hidden layer, fitted by `training.judges`."""

    def __init__(self, weights: dict[str, NDArray[np.float32]]) -> None:
        self._weights = weights

    def log_odds(self, measures: NDArray[Any]) -> NDArray[np.float32]:
        """Measures lie along the last axis."""
        w = self._weights
        # Never beyond what it was fitted on, where its answer would be a guess.
        usual = measures.astype(np.float32).clip(w["least"], w["most"])
        return np.asarray(
            np.tanh(usual @ w["hidden"] + w["bias"]) @ w["out"] + usual @ w["direct"] + w["offset"]
        )


@cache
def load_judge(name: Name) -> Judge:
    return Judge(load_file(FOLDER / f"{name}.safetensors"))
