"""Confirms an instance that is only ever sighted weakly, once that has happened often enough."""

import math
from dataclasses import dataclass, field, replace
from statistics import fmean

import numpy as np

from streamproc_stages.track.follower import Seen
from streamproc_stages.vision.geometry import size_of

_LOOKS = 3
_BONUS = 1.0  # the log odds that so many looks add to their mean
_NEW_LOOK = 0.05  # of its size; until it moves, another look repeats the same evidence
_REACH = 2.0  # sizes that it may move between keyframes
_GROWTH = 1.4


@dataclass
class Suspect:
    """One query's weak sightings in consecutive keyframes."""

    _looks: list[Seen] = field(default_factory=list)

    @property
    def looks(self) -> int:
        return len(self._looks)

    def consider(self, seen: Seen | None, threshold: float) -> Seen | None:
        """Take a keyframe's best sighting. Return it, with its new score, if it now counts."""
        if seen is None or _log_odds(seen.sighting.score) + _BONUS < _log_odds(threshold):
            self._looks.clear()
            return None
        if self._looks:
            before, now = self._looks[-1].sighting.outline, seen.sighting.outline
            moved = float(np.linalg.norm(now - before, axis=1).mean()) / size_of(now)
            if moved < _NEW_LOOK:
                return None
            if moved > _REACH or not 1 / _GROWTH < size_of(now) / size_of(before) < _GROWTH:
                self._looks.clear()
        self._looks.append(seen)
        if len(self._looks) < _LOOKS:
            return None
        odds = fmean(_log_odds(look.sighting.score) for look in self._looks) + _BONUS
        self._looks.clear()
        return replace(seen, sighting=replace(seen.sighting, score=1 / (1 + math.exp(-odds))))


def _log_odds(chance: float) -> float:
    return math.log((chance + 1e-12) / (1 - chance + 1e-12))
