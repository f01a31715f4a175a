"""Train the head of `solar-compact` on whole scenes and slides, with the trunk fixed.

python -m training.head ASSETS.npz TRUNK.pt HEAD.pt
"""

import argparse
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F
from torch.utils.data import Dataset

from streamproc_stages.models.compact import SolarCompact
from training.assets import Assets
from training.loop import fit, second_order_loss
from training.painter import Floats, Painter, as_bytes, shift
from training.slides import deck

WIDTH, HEIGHT = 256, 144
PAIRS = 24
SHARPNESS = 12.0


class Scenes(Dataset[Tensor]):
    """Item `n` is uint8 (2, PAIRS, HEIGHT, WIDTH, 3): examples, then the same as seen in video."""

    def __init__(self, assets: Assets, seed: int) -> None:
        self.assets, self.seed = assets, seed

    def __getitem__(self, step: int) -> Tensor:
        paint = Painter(self.assets, self.seed, step)
        scenes = [*deck(paint, 3, WIDTH), *deck(paint, 3, WIDTH)]
        scenes += [paint.backdrop(HEIGHT, WIDTH) for _ in range(PAIRS - len(scenes))]

        def reframed(scene: Floats, amount: float) -> Floats:
            centre = np.array([WIDTH, HEIGHT]) / 2
            moved = centre * (1 + paint.rng.uniform(-0.3, 0.3, 2) * amount)
            pose = paint.pose(8 * amount, 0.35 * amount, 0.2 * amount, 0.001 * amount)
            warp = shift(*moved) @ pose @ shift(*-centre)
            return cv2.warpPerspective(
                scene, warp, (WIDTH, HEIGHT), borderValue=paint.colour().tolist()
            )

        examples = [
            as_bytes(reframed(scene, 0.3) if paint.chance(0.4) else scene) for scene in scenes
        ]
        seen = [paint.compressed(paint.filmed(reframed(scene, 1), 0.6)) for scene in scenes]
        return torch.from_numpy(np.array([examples, seen]))


def losses(network: SolarCompact, batch: Tensor) -> dict[str, Tensor]:
    with torch.autocast("cpu", torch.bfloat16):
        with torch.no_grad():
            cells = network.trunk(batch.flatten(0, 1))[0]
        anchors, positives = network.head(cells).float().chunk(2)
    logits, labels = anchors @ positives.T * SHARPNESS, torch.arange(PAIRS)
    return {
        "first_order": (F.cross_entropy(logits, labels) + F.cross_entropy(logits.T, labels)) / 2,
        "second_order": second_order_loss(anchors, positives),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("assets", "trunk", "checkpoint"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--steps", type=int, default=800)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    cv2.setNumThreads(0)
    torch.manual_seed(args.seed)
    network = SolarCompact().to(memory_format=torch.channels_last)
    network.trunk.eval().load_state_dict(torch.load(args.trunk)["model"])
    batches = Scenes(Assets.load(args.assets), args.seed)
    fit(network.head, batches, partial(losses, network), args.steps, args.checkpoint)


if __name__ == "__main__":
    main()
