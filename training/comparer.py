"""Train the verifier's comparer on the crops that the verifier aligns in painted episodes.

python -m training.comparer ASSETS.npz MAPS.npz COMPARER.pt

MAPS.npz is kept for training again.
"""

import argparse
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save_file
from torch import Tensor
from torch.nn import functional as F
from torch.utils.data import Dataset

from streamproc_stages.models.comparer import MAPS, WEIGHTS, Comparer
from streamproc_stages.models.describer import Describer
from streamproc_stages.vision.geometry import Floats
from training.loop import fit
from training.trials import Trial, Trials, gather

LEVELS = 31  # maps are stored as int8, with this many steps to one
BATCH_CELLS = 32 * 48 * 48
BATCHES = 3  # of different shapes, in each step

Batch = tuple[Tensor, Tensor]


class Recorder(Describer):
    """Keeps what the comparer would be shown, and lets every candidate pass."""

    shown: list[Floats]

    def compare(self, maps: Sequence[Floats]) -> list[float]:
        self.shown = [*self.shown[-1:], *maps]
        return [0] * len(maps)

    def rows(self, trial: Trial) -> Iterator[tuple[bool, Floats]]:
        self.shown = []
        for label, _, _, found in trial.examined():
            # A large candidate is compared twice: at the usual size, and then at a finer one.
            was_large = len(self.shown[-1]) * 2 > len(found.crop)
            yield from ((label, _stored(maps)) for maps in self.shown[-1 - was_large :])


def _stored(maps: Floats) -> Floats:
    """Padded, so that there are few shapes to batch by."""
    padding = [(0, -side % (8 if side < 96 else 32)) for side in maps.shape[:2]]
    return np.pad((maps * LEVELS).round().astype(np.int8), [*padding, (0, 0)])


class Batches(Dataset[tuple[int, list[Batch]]]):
    """Item `n` is `n` itself, and a few batches."""

    def __init__(self, path: Path) -> None:
        with np.load(path) as stored:
            shapes = [key[5:] for key in stored.files if key.startswith("maps ")]
            self.groups = [(stored[f"maps {s}"], stored[f"labels {s}"]) for s in shapes]
        # Large maps take longer, so they are drawn less often.
        shares = np.array([len(maps) * maps[0].size ** 0.5 for maps, _ in self.groups])
        self.shares = shares / shares.sum()

    def __getitem__(self, step: int) -> tuple[int, list[Batch]]:
        rng, batches = np.random.default_rng(step), []
        for group in rng.choice(len(self.groups), BATCHES, p=self.shares):
            maps, labels = self.groups[group]
            count = min(max(BATCH_CELLS * MAPS // maps[0].size, 4), len(maps))
            chosen = rng.choice(len(maps), count, replace=False)
            batches.append((_varied(maps[chosen], rng), torch.from_numpy(labels[chosen]).float()))
        return step, batches


def _varied(maps: Floats, rng: np.random.Generator) -> Tensor:
    """Mirrored, with the maps of directions to match, and with the ink's sign flipped."""
    signs = np.ones(MAPS, np.int8)
    for axis in (1, 2):
        if rng.random() < 0.5:
            maps = np.flip(maps, axis)
            signs[[1, 3]] *= -1
    if rng.random() < 0.5:
        signs[[7, 8]] *= -1
    return torch.from_numpy(np.ascontiguousarray(maps * signs))


def losses(network: Comparer, settled: int, item: tuple[int, list[Batch]]) -> dict[str, Tensor]:
    step, batches = item
    network.train(step < settled)  # a batch has one shape, so its statistics are not the whole's
    with torch.autocast("cpu", torch.bfloat16):
        odds = torch.cat([network(maps.bfloat16() / LEVELS) for maps, _ in batches]).float()
    labels = torch.cat([labels for _, labels in batches])
    return {"label": F.binary_cross_entropy_with_logits(odds, labels * 0.996 + 0.002)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("assets", "maps", "checkpoint"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--episodes", type=int, default=600)
    parser.add_argument("--steps", type=int, default=6000)
    args = parser.parse_args()
    if not args.maps.exists():
        model, arrays = Recorder(torch.device("cpu"), "auto"), defaultdict(list)
        trials = Trials(model, args.assets, 0, held_out=False, close_ups=True)
        for label, maps in gather(trials, model.rows, args.episodes):
            arrays[f"maps {maps.shape}"].append(maps)
            arrays[f"labels {maps.shape}"].append(np.array(label))
        np.savez(args.maps, allow_pickle=False, **arrays)
    torch.manual_seed(0)
    network = Comparer().to(memory_format=torch.channels_last)
    objective = partial(losses, network, args.steps // 3)
    fit(network, Batches(args.maps), objective, args.steps, args.checkpoint)
    save_file({name: x.contiguous() for name, x in network.state_dict().items()}, WEIGHTS)


if __name__ == "__main__":
    main()
