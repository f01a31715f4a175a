"""Fit the matcher's gate and the verifier's verdict, on marks that the network has never seen.

python -m training.judges gate ASSETS.npz MEASURES.npz
python -m training.judges verdict ASSETS.npz MEASURES.npz

Fit the gate first: it chooses what the verdict is fitted on. MEASURES.npz is kept for refitting.
"""

import argparse
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import cv2
import numpy as np
import torch
from safetensors.torch import save_file
from torch import nn
from torch.nn import functional as F
from torch.utils.data import DataLoader, Dataset

from streamproc import UsageError
from streamproc.launch.examples import make_example
from streamproc_stages.models.describer import Describer
from streamproc_stages.models.judge import FOLDER, Name, log_odds
from streamproc_stages.vision import evidence, search
from streamproc_stages.vision.artwork import Artwork
from streamproc_stages.vision.evidence import Examiner
from streamproc_stages.vision.geometry import Floats, corners, overlap, warp_between, warped
from streamproc_stages.vision.grids import describe
from streamproc_stages.vision.proposer import distinct
from streamproc_stages.vision.pyramid import Pyramid
from streamproc_stages.vision.search import ViewIndex
from streamproc_stages.vision.tasks import finish
from streamproc_stages.vision.views import simulate
from training.assets import Assets
from training.painter import Painter
from training.staging import episode

EPISODES = {"gate": 120, "verdict": 500}
WORTH_A_SECOND = -1  # the gate's log odds above which two places are verified
HIDDEN = 24
NOISE = 0.15
RISING = {"gate": search.AGREEMENTS, "verdict": evidence.AGREEMENTS}


class Measures(Dataset[Floats]):
    """Item `n` holds a row for each fit or candidate of episode `n`: its label, then measures."""

    def __init__(self, name: Name, assets: Path) -> None:
        self.name, self.pools = name, [Assets.load(assets), Assets.load(assets, held_out=True)]
        self.model = Describer(torch.device("cpu"), "auto")

    def __getitem__(self, number: int) -> Floats:
        painters = [Painter(pool, len(self.name), k, number) for k, pool in enumerate(self.pools)]
        rows = [
            np.append(label, row) for label, row in self._measure(*painters) if label is not None
        ]
        return np.array(rows, np.float32)

    def _measure(self, paint: Painter, sought: Painter) -> Iterator[tuple[bool | None, Floats]]:
        made, artworks = episode(paint, sought), {}
        for number, rgba in enumerate(made.examples):
            try:
                artworks[number] = Artwork(**vars(make_example(rgba)))
            except UsageError:
                continue
        index = ViewIndex(
            self.model, [simulate(self.model, artwork) for artwork in artworks.values()]
        )
        examiners = {number: Examiner(self.model, artwork) for number, artwork in artworks.items()}
        for rgb, truth in made.frames:
            grids = describe(self.model, [rgb], [[(0, 0, *rgb.shape[1::-1])]], thorough=False)
            fits, frame = [both[0].numpy() for both in index.search(grids)], Pyramid(rgb)
            for number, measures, outlines in zip(artworks, *fits, strict=True):
                true = (
                    _trimmed(artworks[number], truth[number]) if number in truth else corners(1, 1)
                )
                if self.name == "gate":
                    yield from zip((_label(o, true) for o in outlines), measures, strict=True)
                    continue
                odds = log_odds("gate", torch.from_numpy(measures)).numpy()
                candidates = list(islice(distinct(outlines[np.argsort(-odds)].astype(float)), 2))
                if odds.max() < WORTH_A_SECOND:
                    del candidates[1:]
                if number in truth:  # as the tracker would propose it
                    candidates[1:] = [true + paint.rng.normal(0, 2, 2)]
                for outline in candidates:
                    if found := finish(self.model, examiners[number].examine(frame, outline)):
                        yield _label(found.outline, true), found.measures


def _label(outline: Floats, true: Floats) -> bool | None:
    """Right, wrong, or None for the right thing in a wrong pose."""
    if np.linalg.norm(outline - true, axis=1).mean() < 0.2 * np.linalg.norm(true[2] - true[0]):
        return True
    return False if overlap(outline, true) < 0.01 else None


def _trimmed(artwork: Artwork, whole: Floats) -> Floats:
    """The outline of what was kept of a picture, given the whole picture's."""
    x0, y0, x1, y1 = artwork.canvas
    return warped(
        artwork.outline, warp_between(corners(x1 - x0, y1 - y0) + np.array([x0, y0]), whole)
    )


def fit_judge(rows: Floats, rising: int) -> dict[str, torch.Tensor]:
    """The odds can only rise with each of the first `rising` measures.

    Painted frames differ from real ones. That rule, and noise on the measures, keep the judge
    from learning what holds for painted frames only.
    """
    labels, measures = torch.from_numpy(rows[:, 0]), torch.from_numpy(rows[:, 1:])
    least, most = measures.amin(0), measures.amax(0)
    mean, spread = measures.mean(0), measures.std(0) + 1e-3
    standard = (measures - mean) / spread
    hidden, direct = nn.Linear(len(mean), HIDDEN), nn.Linear(len(mean), 1)
    out = nn.Linear(HIDDEN, 1, bias=False)

    def judged(x: torch.Tensor) -> torch.Tensor:
        return (out(hidden(x).tanh()) + direct(x))[:, 0]  # type: ignore[no-any-return]

    split, steps = len(rows) * 9 // 10, 4000
    layers = nn.ModuleList([hidden, direct, out])
    optimiser = torch.optim.AdamW(layers.parameters(), weight_decay=0.05)
    for step in range(steps):
        optimiser.param_groups[0]["lr"] = 0.01 * (1 - step / steps)
        batch = torch.randint(split, (1024,))
        noisy = standard[batch] + NOISE * torch.randn(len(batch), len(mean))
        optimiser.zero_grad()
        torch.autograd.backward(F.binary_cross_entropy_with_logits(judged(noisy), labels[batch]))
        optimiser.step()
        for weights in (hidden.weight[:, :rising], direct.weight[:, :rising], out.weight):
            weights.detach().clamp_(min=0)

    with torch.no_grad():
        odds, true = judged(standard[split:]), labels[split:] > 0
        for rate in (0.1, 0.01, 0.001):
            bar = odds[~true].quantile(1 - rate)
            kept = (odds[true] > bar).float().mean()
            print(
                f"log odds {bar:.2f} pass {rate:.1%} of wrong and {kept:.1%} of right held-out rows"
            )
        return {
            "least": least,
            "most": most,
            "hidden": (hidden.weight / spread).T.contiguous(),
            "bias": hidden(-mean / spread),
            "out": out.weight[0],
            "direct": direct.weight[0] / spread,
            "offset": direct(-mean / spread)[0],
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=EPISODES)
    parser.add_argument("assets", type=Path)
    parser.add_argument("measures", type=Path)
    parser.add_argument("--episodes", type=int)
    parser.add_argument("--workers", type=int, default=2)
    args = parser.parse_args()
    cv2.setNumThreads(0)
    torch.set_num_threads(1)
    if not args.measures.exists():
        measures = Measures(args.name, args.assets)
        episodes = range(args.episodes or EPISODES[args.name])
        loader = DataLoader(measures, batch_size=None, sampler=episodes, num_workers=args.workers)
        np.savez(args.measures, rows=np.concatenate([rows for rows in loader if len(rows)]))
    rows = np.load(args.measures)["rows"]
    print(f"{len(rows)} rows, {int(rows[:, 0].sum())} of them right")
    torch.manual_seed(0)
    save_file(fit_judge(rows, RISING[args.name]), FOLDER / f"{args.name}.safetensors")


if __name__ == "__main__":
    main()
