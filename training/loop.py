"""The optimiser, the schedule and checkpoints, shared by the trunk and the head."""

import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset

SAVE_EVERY = 200


def orthogonalised(update: Tensor) -> Tensor:
    """The update with its singular values pushed to one, by Newton-Schulz steps as in Muon."""
    x: Tensor = update.flatten(1).bfloat16()
    tall = x.shape[0] > x.shape[1]
    x = (x.T if tall else x) / (x.norm() + 1e-7)
    for _ in range(5):
        gram = x @ x.T
        x = 3.4445 * x + (2.0315 * gram @ gram - 4.775 * gram) @ x
    return (x.T if tall else x).reshape(update.shape).float()


def second_order_loss(anchors: Tensor, positives: Tensor) -> Tensor:
    """Ask an anchor and its positive to be equally far from everything else in the batch."""
    return (anchors @ anchors.T - positives @ positives.T).square().mean().sqrt()


def fit(
    model: nn.Module,
    batches: Dataset[Any],
    losses: Callable[[Any], dict[str, Tensor]],
    steps: int,
    checkpoint: Path,
) -> None:
    """Minimise the sum of `losses(batch)`, resuming from `checkpoint` if it exists."""
    kernels = [p for p in model.parameters() if p.ndim == 4]
    adam = torch.optim.Adam([p for p in model.parameters() if p.ndim != 4])
    momenta, done = [torch.zeros_like(kernel) for kernel in kernels], 0
    if checkpoint.exists():
        saved = torch.load(checkpoint)
        model.load_state_dict(saved["model"])
        adam.load_state_dict(saved["adam"])
        momenta, done = saved["momenta"], saved["step"]

    totals: dict[str, float] = defaultdict(float)
    started = time.monotonic()
    loader = DataLoader(batches, batch_size=None, sampler=range(done, steps), num_workers=1)
    for step, batch in enumerate(loader, done + 1):
        pace = min(step / 50, 1, (1.01 - step / steps) / 0.7)
        terms = losses(batch)
        model.zero_grad()
        torch.autograd.backward(list(terms.values()))
        adam.param_groups[0]["lr"] = 3e-3 * pace
        adam.step()
        with torch.no_grad():
            for kernel, momentum in zip(kernels, momenta, strict=True):
                assert kernel.grad is not None
                momentum.lerp_(kernel.grad, 0.08)
                update = orthogonalised(kernel.grad.lerp(momentum, 0.92))
                kernel.mul_(1 - 6e-4 * pace).sub_(update, alpha=0.015 * pace)
        for name, term in terms.items():
            totals[name] += term.item() / SAVE_EVERY
        if step % SAVE_EVERY == 0 or step == steps:
            state = {"model": model.state_dict(), "adam": adam.state_dict(), "momenta": momenta}
            torch.save(state | {"step": step}, checkpoint.with_suffix(".part"))
            checkpoint.with_suffix(".part").replace(checkpoint)
            report = " ".join(f"{name} {total:.3f}" for name, total in totals.items())
            print(f"step {step} at {time.monotonic() - started:.0f} s: {report}", flush=True)
            totals.clear()
