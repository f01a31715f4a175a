"""Proposes places where examples may be: from their views, and from their scene vectors."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np
import torch

from streamproc_stages.models.describer import Describer
from streamproc_stages.models.judge import log_odds
from streamproc_stages.vision.artwork import Artwork
from streamproc_stages.vision.geometry import Floats, overlap
from streamproc_stages.vision.grids import Grids
from streamproc_stages.vision.scenes import Tiles
from streamproc_stages.vision.search import ViewIndex
from streamproc_stages.vision.views import simulate

_SAME_PLACE = 0.4
_CONTESTED = 0.3  # overlap
_CLEAR_LEAD, _FAIR, _LIKELY = 1.5, 1.0, 2.5  # the gate's log odds

SceneSearch = Callable[[Floats], dict[int, int]]
"""Given tiles' vectors: for each example that is like one of the tiles, that tile."""


class Proposal(NamedTuple):
    example: int
    outline: Floats
    odds: float | None
    """The gate's log odds, or None if it is to be verified whatever they are."""

    def yields_to(self, rival: "Proposal") -> bool:
        """Whether it is doubtful, and `rival` fits the same place far better."""
        if self.odds is None or rival.odds is None or self.odds > _LIKELY:
            return False
        is_behind = rival.odds > max(self.odds + _CLEAR_LEAD, _FAIR)
        return is_behind and overlap(self.outline, rival.outline) > _CONTESTED


class Look(NamedTuple):
    grids: Grids
    tiles: Tiles
    turns: tuple[int, ...]
    """Even and odd turns use different views, so what keeps still gets a second chance."""


def distinct(outlines: Floats) -> Iterator[int]:
    """Which of them do not lie where an earlier one does."""
    taken: list[Floats] = []
    for k, outline in enumerate(outlines):
        if all(overlap(outline, o) < _SAME_PLACE or _are_opposed(outline, o) for o in taken):
            taken.append(outline)
            yield k


def _are_opposed(a: Floats, b: Floats) -> bool:
    """A word fits itself upside down nearly as well, so both ways up are worth verifying."""
    one, other = a[1] - a[0], b[1] - b[0]
    return bool(one @ other < -0.9 * np.linalg.norm(one) * np.linalg.norm(other))


class Proposer:
    def __init__(
        self,
        model: Describer,
        artworks: Sequence[Artwork],
        scenes: SceneSearch,
        insisted: Sequence[bool],
    ) -> None:
        """For the examples that are `insisted` on, the best place is proposed however poor."""
        self._artworks, self._scenes, self._insisted = artworks, scenes, np.array(insisted, int)

        def index(between: bool) -> ViewIndex:
            return ViewIndex(model, (simulate(model, art, between=between) for art in artworks))

        limit = partial(torch.set_num_threads, torch.get_num_threads())  # each thread has its own
        with ThreadPoolExecutor(1, initializer=limit) as helper:
            second = helper.submit(index, True)
            self._views = index(False), second.result()

    def propose(self, frames: Sequence[Look], gate: float, most: int) -> list[list[Proposal]]:
        """For each frame and example, up to `most` places whose chance exceeds `gate`.

        A frame that is searched with every set of views gets a wider gate, too.
        """
        alike, fits = defaultdict(list), defaultdict(list)
        for k, frame in enumerate(frames):
            for turn in frame.turns:
                alike[turn % len(self._views), frame.grids.layout.tobytes()].append(k)
        for (turn, _), members in alike.items():
            measures, outlines = self._views[turn].search([frames[k].grids for k in members])
            judged = log_odds("gate", measures).cpu().numpy()
            for k, *own in zip(members, judged, outlines.cpu().numpy(), strict=True):
                fits[k].append(own)
        proposals = []
        for k, frame in enumerate(frames):
            odds, places = (np.concatenate(both, 1) for both in zip(*fits[k], strict=True))
            chances = (1 + np.tanh(odds / 2)) / 2
            passed = (chances > gate ** math.sqrt(len(frame.turns))).sum(1).clip(self._insisted)
            proposals.append(list(self._choose(odds, places, passed, frame.tiles, most)))
        return proposals

    def _choose(
        self, odds: Floats, outlines: Floats, passed: Floats, tiles: Tiles, most: int
    ) -> Iterator[Proposal]:
        scenes = self._scenes(tiles.vectors) if len(tiles.vectors) else {}
        for example in sorted({*np.flatnonzero(passed).tolist(), *scenes}):
            order = np.argsort(-odds[example], kind="stable")
            ranked = outlines[example, order].astype(float)
            chosen = list(islice(distinct(ranked[: passed[example]]), most))
            if example in scenes:
                # A vector says what is in a tile, but not where: it may fill it, or lie within it.
                tile, centres = tiles.boxes[scenes[example]], ranked.mean(1)
                within = ((tile[:2] <= centres) & (centres <= tile[2:])).all(1)
                places = ranked[[*chosen, *np.flatnonzero(within)[:1]]]
                for outline in (
                    *places[[*distinct(places)]],
                    filling(self._artworks[example], tile),
                ):
                    yield Proposal(example, outline, None)
            else:
                for k in chosen:
                    own = None if self._insisted[example] else float(odds[example, order[k]])
                    yield Proposal(example, ranked[k], own)


def filling(artwork: Artwork, box: Floats) -> Floats:
    """The example's outline if its picture, margins and all, filled `box`."""
    canvas = np.array(artwork.canvas)
    scale = ((box[2:] - box[:2]) / (canvas[2:] - canvas[:2])).min()
    middle, centre = ((b[:2] + b[2:] - 1) / 2 for b in (canvas, box))
    return np.asarray((artwork.outline - middle) * scale + centre)
