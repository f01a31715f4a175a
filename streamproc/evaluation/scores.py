"""Precision, recall and seconds, for appearances against labelled intervals."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby
from statistics import mean

from streamproc.evaluation.files import Interval

Span = tuple[float, float]

FOUND = 0.25  # share of a labelled interval that right appearances must cover
_INSTANT = 0.001  # seconds that a still image lasts


@dataclass(frozen=True)
class Tally:
    labelled: int
    found: int
    false: int
    seconds_labelled: float
    seconds_over: float
    seconds_under: float

    @property
    def recall(self) -> float | None:
        return self.found / self.labelled if self.labelled else None

    @property
    def precision(self) -> float | None:
        return self.found / (self.found + self.false) if self.found + self.false else None


@dataclass(frozen=True)
class Point:
    """The outcome of keeping only appearances that score at least `score`."""

    score: float
    found: int
    false: int


class Comparison:
    def __init__(
        self, truth: Sequence[Interval], reported: Sequence[Interval], slack: float
    ) -> None:
        """An appearance is false if it spends more time over `slack` from a label than in one."""
        pairs: dict[tuple[str, str], tuple[list[Span], list[Interval]]] = defaultdict(
            lambda: ([], [])
        )
        for interval in truth:
            pairs[interval.source, interval.query][0].append(_span(interval))
        for interval in reported:
            pairs[interval.source, interval.query][1].append(interval)

        self._outcomes: list[tuple[float, bool]] = []  # each find and false alarm, with its score
        labelled, seconds, over, under = 0, 0.0, 0.0, 0.0
        for spans, appearances in pairs.values():
            true, said = _merged(spans), _merged(map(_span, appearances))
            near = _merged((start - slack, end + slack) for start, end in true)
            right = []
            for appearance in sorted(appearances, key=lambda a: -a.score):
                span = [_span(appearance)]
                if _length(span) - _shared(span, near) > _shared(span, true):
                    self._outcomes.append((appearance.score, False))
                else:
                    right.append(appearance)
            self._outcomes += [
                (s, True) for span in true if (s := _found_at(span, right)) is not None
            ]
            labelled, seconds = labelled + len(true), seconds + _length(true)
            over += _length(said) - _shared(said, true)
            under += _length(true) - _shared(said, true)
        found = sum(is_find for _, is_find in self._outcomes)
        self.tally = Tally(labelled, found, len(self._outcomes) - found, seconds, over, under)

    def curve(self) -> list[Point]:
        """From the highest score down."""
        points, found, false = [], 0, 0
        for score, outcomes in groupby(sorted(self._outcomes, reverse=True), key=lambda o: o[0]):
            finds = [is_find for _, is_find in outcomes]
            found, false = found + sum(finds), false + len(finds) - sum(finds)
            points.append(Point(score, found, false))
        return points

    def average_precision(self) -> float | None:
        total, before = 0.0, 0
        for point in self.curve():
            total += (point.found - before) * point.found / (point.found + point.false)
            before = point.found
        return total / self.tally.labelled if self.tally.labelled else None

    def best_threshold(self) -> Point | None:
        """The point with the best F1, with its score moved halfway to the next one down."""
        points = self.curve()
        if not self.tally.found:
            return None
        labelled = self.tally.labelled
        best = max(
            range(len(points)),
            key=lambda k: points[k].found / (labelled + points[k].found + points[k].false),
        )
        return Point(
            mean(p.score for p in points[best : best + 2]), points[best].found, points[best].false
        )


def _found_at(true: Span, best_first: Sequence[Interval]) -> float | None:
    """The highest threshold at which enough of `true` is covered."""
    covering = []
    for appearance in best_first:
        if _shared([_span(appearance)], [true]):
            covering.append(_span(appearance))
            if _shared(_merged(covering), [true]) >= FOUND * _length([true]):
                return appearance.score
    return None


def _span(interval: Interval) -> Span:
    return interval.start, max(interval.end, interval.start + _INSTANT)


def _merged(spans: Iterable[Span]) -> list[Span]:
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(merged[-1][1], end)
        else:
            merged.append((start, end))
    return merged


def _length(spans: Iterable[Span]) -> float:
    return sum(end - start for start, end in spans)


def _shared(a: Iterable[Span], b: Sequence[Span]) -> float:
    return sum(max(min(x[1], y[1]) - max(x[0], y[0]), 0) for x in a for y in b)
