"""Fit the matcher's gate and the verifier's verdict, on marks that the network has never seen.

python -m training.judges gate ASSETS.npz MEASURES.npz
python -m training.judges verdict ASSETS.npz MEASURES.npz

Fit the gate first, then the comparer: each chooses or measures what the next is fitted on.
MEASURES.npz is kept for refitting.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save_file
from torch import nn
from torch.nn import functional as F

from streamproc_stages.models.describer import Describer
from streamproc_stages.models.judge import FOLDER, Name, log_odds
from streamproc_stages.vision import evidence, search
from streamproc_stages.vision.geometry import Floats
from streamproc_stages.vision.opinion import OPINIONS
from streamproc_stages.vision.tasks import finish
from training.trials import Trial, Trials, gather

EPISODES = {"gate": 200, "verdict": 130}
HIDDEN = 24
NOISE, REVIEW_NOISE = 0.15, 1.3  # in standard deviations of each measure


def gate_rows(trial: Trial) -> Iterator[Floats]:
    for label, measures in trial.fits():
        yield np.append(label, measures)


def verdict_rows(trial: Trial) -> Iterator[Floats]:
    for label, examiner, frame, found in trial.examined():
        yield np.array(
            [label, *found.measures, *finish(examiner.opinion.measure(frame, found.pose))]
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


def fit_review(rows: Floats) -> dict[str, torch.Tensor]:
    """A weighted sum of the verdict and the second opinion's measures.

    On painted frames the verdict alone is best, since it was fitted on them. Heavy noise stands in
    for what real footage does to any one measure, and spreads the weight over all of them.
    """
    labels, measures = torch.from_numpy(rows[:, 0]), torch.from_numpy(rows[:, 1:])
    spread = measures.std(0)
    noise = REVIEW_NOISE * torch.randn(8, *measures.shape)
    weights = _logistic(measures / spread + noise, labels)[0] / spread
    scale, offset = _logistic((measures @ weights)[:, None], labels)  # true odds, without noise
    return {"weights": weights * scale, "offset": offset}


def _logistic(measures: torch.Tensor, labels: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """Weights, none of them negative, and an offset."""
    layer, mean = nn.Linear(measures.shape[-1], 1), measures.flatten(0, -2).mean(0)
    optimiser = torch.optim.Adam(layer.parameters(), 0.03)
    for _ in range(600):
        odds = layer(measures - mean)[..., 0]
        optimiser.zero_grad()
        torch.autograd.backward(F.binary_cross_entropy_with_logits(odds, labels.expand_as(odds)))
        optimiser.step()
        layer.weight.detach().clamp_(min=0)
    return layer.weight[0].detach(), layer(-mean)[0].detach()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=EPISODES)
    parser.add_argument("assets", type=Path)
    parser.add_argument("measures", type=Path)
    parser.add_argument("--episodes", type=int)
    args = parser.parse_args()
    if not args.measures.exists():
        model, is_gate = Describer(torch.device("cpu"), "auto"), args.name == "gate"
        trials = Trials(model, args.assets, len(args.name), held_out=True, close_ups=not is_gate)
        made = gather(
            trials, gate_rows if is_gate else verdict_rows, args.episodes or EPISODES[args.name]
        )
        np.savez(args.measures, rows=np.array(made, np.float32))
    rows = np.load(args.measures)["rows"]
    print(f"{len(rows)} rows, {int(rows[:, 0].sum())} of them right")
    torch.manual_seed(0)
    if args.name == "gate":
        save("gate", fit_judge(rows, search.AGREEMENTS))
        return
    save("verdict", fit_judge(rows[:, :-OPINIONS], evidence.AGREEMENTS))
    odds = log_odds("verdict", torch.from_numpy(rows[:, 1:-OPINIONS])).numpy()
    save("review", fit_review(np.column_stack([rows[:, 0], odds, rows[:, -OPINIONS:]])))


def save(name: Name, weights: dict[str, torch.Tensor]) -> None:
    save_file(weights, FOLDER / f"{name}.safetensors")


if __name__ == "__main__":
    main()
