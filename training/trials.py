"""Runs the matcher and the verifier on painted episodes, and says which finds were right."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import TypeVar

import cv2
import numpy as np
import torch
from torch.utils.data import DataLoader

from streamproc import UsageError
from streamproc.launch.examples import make_example
from streamproc_stages.models.describer import Describer
from streamproc_stages.models.judge import log_odds
from streamproc_stages.vision.artwork import Artwork
from streamproc_stages.vision.evidence import Evidence, Examiner
from streamproc_stages.vision.geometry import Floats, corners, overlap, warp_between, warped
from streamproc_stages.vision.grids import describe
from streamproc_stages.vision.proposer import distinct
from streamproc_stages.vision.pyramid import Pyramid
from streamproc_stages.vision.search import ViewIndex
from streamproc_stages.vision.tasks import finish
from streamproc_stages.vision.views import simulate
from training.assets import Assets
from training.lookalikes import Lookalikes
from training.painter import Painter
from training.staging import Episode, Shot, episode

T = TypeVar("T")
_WORTH_VERIFYING = -2.0  # the gate's log odds


class Trial:
    def __init__(self, model: Describer, made: Episode, between: bool) -> None:
        self._model, self._shots, self._artworks = model, made.shots, {}
        for number, rgba in enumerate(made.examples):
            with suppress(UsageError):
                self._artworks[number] = Artwork(**vars(make_example(rgba)))
        self._index = ViewIndex(
            model, [simulate(model, a, between=between) for a in self._artworks.values()]
        )

    def fits(self) -> Iterator[tuple[bool, Floats]]:
        """Whether each of the matcher's fits is right, and its measures."""
        for shot in (shot for shot in self._shots if not shot.hints):
            for number, measures, outlines in self._search(shot):
                for own, outline in zip(measures, outlines, strict=True):
                    if (label := self._label(shot, number, outline)) is not None:
                        yield label, own

    def examined(self) -> Iterator[tuple[bool, Examiner, Pyramid, Evidence]]:
        examiners = {k: Examiner(self._model, artwork) for k, artwork in self._artworks.items()}
        for shot in self._shots:
            frame = Pyramid(shot.rgb)
            for number, outline in self._candidates(shot):
                found = finish(examiners[number].examine(frame, outline))
                if found and (label := self._label(shot, number, found.outline)) is not None:
                    yield label, examiners[number], frame, found

    def _candidates(self, shot: Shot) -> Iterator[tuple[int, Floats]]:
        if shot.hints:
            yield from ((k, self._trimmed(k, at)) for k, at in shot.hints if k in self._artworks)
            return
        for number, measures, outlines in self._search(shot):
            odds = log_odds("gate", torch.from_numpy(measures)).numpy()
            ranked = outlines[np.argsort(-odds)][: (odds > _WORTH_VERIFYING).sum()].astype(float)
            yield from ((number, ranked[k]) for k in islice(distinct(ranked), 2))

    def _search(self, shot: Shot) -> Iterator[tuple[int, Floats, Floats]]:
        height, width = shot.rgb.shape[:2]
        grids = describe(self._model, [shot.rgb], [[(0, 0, width, height)]], thorough=False)
        measures, outlines = (both[0].numpy() for both in self._index.search(grids))
        return zip(self._artworks, measures, outlines, strict=True)

    def _label(self, shot: Shot, number: int, outline: Floats) -> bool | None:
        """Right, wrong, or None for the right thing in a wrong pose."""
        if number not in shot.truth:
            return False
        true = self._trimmed(number, shot.truth[number])
        if np.linalg.norm(outline - true, axis=1).mean() < 0.2 * np.linalg.norm(true[2] - true[0]):
            return True
        return False if overlap(outline, true) < 0.01 else None

    def _trimmed(self, number: int, whole: Floats) -> Floats:
        """The outline of what was kept of a picture, given the whole picture's."""
        x0, y0, x1, y1 = self._artworks[number].canvas
        canvas = corners(x1 - x0, y1 - y0) + np.array([x0, y0])
        return warped(self._artworks[number].outline, warp_between(canvas, whole))


class Trials:
    """Trial `n` is the same on every run. `held_out` seeks marks that no network has seen."""

    def __init__(
        self, model: Describer, assets: Path, seed: int, *, held_out: bool, close_ups: bool
    ) -> None:
        self._model, self._seed, self._close_ups = model, seed, close_ups
        self._pools = [Assets.load(assets, held_out=h) for h in (not held_out, held_out)]
        self._lookalikes = Lookalikes(Assets.load(assets))

    def __getitem__(self, number: int) -> Trial:
        paint, sought = (Painter(pool, self._seed, k, number) for k, pool in enumerate(self._pools))
        made = episode(paint, sought, self._lookalikes, self._close_ups)
        return Trial(self._model, made, between=bool(number % 2))


def gather(trials: Trials, rows_of: Callable[[Trial], Iterable[T]], count: int) -> list[T]:
    """The rows of the first `count` trials, made in two processes."""
    cv2.setNumThreads(0)
    torch.set_num_threads(1)
    loader: Iterable[list[T]] = DataLoader(
        trials,  # type: ignore[arg-type]
        batch_size=None,
        sampler=range(count),
        num_workers=2,
        collate_fn=lambda trial: list(rows_of(trial)),  # type: ignore[arg-type]
    )
    return [row for rows in loader for row in rows]
