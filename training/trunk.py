"""Train the trunk of `solar-compact`.

python -m training.trunk ASSETS.npz TRUNK.pt
"""

import argparse
from functools import partial
from pathlib import Path

import cv2
import torch
from torch import Tensor
from torch.nn import functional as F

from streamproc_stages.models.compact import Trunk
from training.assets import Assets
from training.loop import fit, second_order_loss
from training.pairs import Batch, Pairs

SHARPNESS = 16.0  # one over the softmax temperature


def losses(trunk: Trunk, batch: Batch) -> dict[str, Tensor]:
    with torch.autocast("cpu", torch.bfloat16):
        grids, salience = trunk(torch.cat([batch.examples, batch.sightings]))
    examples, sightings = (half.flatten(0, 1) for half in grids.float().chunk(2))
    anchors = examples[batch.cells[..., 1], batch.cells[..., 0]]  # (pairs, points, width)
    pairs, points = anchors.shape[:2]
    columns, everywhere = sightings.shape[1], sightings.flatten(0, 1)

    # The four cells around each true position share the label bilinearly, which teaches the
    # similarity to peak between cells: the verifier aligns by those peaks.
    corner, part = batch.targets.floor().long(), batch.targets.frac()
    around = (corner[..., 1] * columns + corner[..., 0])[..., None]
    around = around + torch.tensor([0, 1, columns, columns + 1])
    x, y = (torch.stack([1 - part[..., k], part[..., k]], -1) for k in (0, 1))
    shares = (y[..., :, None] * x[..., None, :]).flatten(-2)
    positives = (everywhere[around] * shares[..., None]).sum(-2)
    true = (anchors * positives).sum(-1) * SHARPNESS

    flat, found = anchors.flatten(0, 1), positives.flatten(0, 1)
    logits = (flat * SHARPNESS).bfloat16() @ everywhere.bfloat16().T
    # Half of each denominator is the batch's mean, so that one threshold suits every cell.
    mass = logits.exp().sum(1).float()
    cell = ((mass + mass.mean()) / 2).log().mean() - true.mean()
    back = ((found * SHARPNESS) @ flat.T).logsumexp(1).mean() - true.mean()

    # Each example's cells, as one rigid template, against every shift over every sighting.
    offsets = batch.cells[..., 1] * columns + batch.cells[..., 0]
    shifts = torch.arange(0, len(everywhere), 2)
    places = (shifts + (offsets - offsets[:, :1])[..., None]).clamp_(0, len(everywhere) - 1)
    template = logits.view(pairs, points, -1).gather(2, places).float().mean(1)
    elsewhere = (shifts // columns - corner[:, :1, 1]).abs() > 2
    elsewhere |= (shifts % columns - corner[:, :1, 0]).abs() > 2
    rivals = (template * 1.5).masked_fill(~elsewhere, -100).flatten().logsumexp(0)
    whole = F.softplus(rivals - 1 - true.mean(1) * 1.5).mean()

    rated = F.binary_cross_entropy_with_logits(salience.float().chunk(2)[1], batch.salience)
    return {
        "cell": cell,
        "back": back / 2,
        "template": whole / 2,
        "second_order": second_order_loss(flat, F.normalize(found, dim=-1)),
        "salience": rated * 2,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("assets", type=Path)
    parser.add_argument("checkpoint", type=Path)
    parser.add_argument("--steps", type=int, default=16_000)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    cv2.setNumThreads(0)
    torch.manual_seed(args.seed)
    trunk = Trunk().to(memory_format=torch.channels_last)
    batches = Pairs(Assets.load(args.assets), args.seed)
    fit(trunk, batches, partial(losses, trunk), args.steps, args.checkpoint)


if __name__ == "__main__":
    main()
