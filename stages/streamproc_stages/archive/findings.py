"""What one query's search has found: the time that it covers, and what is yet to be told."""

from collections import defaultdict
from dataclasses import replace
from typing import Any

from streamproc import Appeared, Disappeared, Find, Holding, Item, Sighted, content_id
from streamproc_stages.archive.examiner import Moment

_LEAST_REST = 1.0  # seconds


class Findings:
    def __init__(self) -> None:
        self.count = 0
        self._spans: dict[Holding, list[tuple[float, float]]] = defaultdict(list)
        self._held: list[Find] = []

    def cover(self, moment: Moment) -> bool:
        return any(start - 1e-3 <= moment.time <= end for start, end in self._spans[moment.holding])

    def add(self, moment: Moment, items: list[Item]) -> bool:
        """Whether the appearance at that moment, if there is one, is news."""
        if new := _outside(items, self._spans[moment.holding], moment.time):
            self.count += 1
            self.hold(Find(moment.holding, new))
        return bool(new)

    def hold(self, *finds: Find) -> None:
        self._held += finds

    def release(self, least: float = 0) -> list[Find]:
        """Those that score so much, best first. Each is given once."""
        ready = [find for find in self._held if _score(find) >= least]
        self._held = [find for find in self._held if _score(find) < least]
        return sorted(ready, key=_score, reverse=True)


def _score(find: Find) -> float:
    return float(getattr(find.items[-1], "score", 0))


def _outside(items: list[Item], spans: list[tuple[float, float]], time: float) -> list[Item]:
    """An appearance's items, cut to where it reaches beyond `spans`, to which it is added.

    Begun at another frame, the tracker can follow a faint thing further than it did before.
    """
    if not items or not isinstance(last := items[-1], Disappeared):
        return []
    start = max([last.start, *(end for _, end in spans if end <= time)])
    end = min([last.end, *(start for start, _ in spans if start >= time)])
    spans.append((start, end))
    if (start, end) == (last.start, last.end):
        return items
    if end - start < _LEAST_REST:
        return []
    name = content_id(last.appearance, start)
    kept = [
        replace(item, time=min(max(item.time, start), end)) if isinstance(item, Appeared) else item
        for item in items[:-1]
        if not isinstance(item, Sighted) or start <= item.time <= end
    ]
    whole: list[Any] = [*kept, replace(last, start=start, end=end, time=end)]
    return [replace(item, appearance=name) for item in whole]
