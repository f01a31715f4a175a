"""Stretches of time, as an (n, 2) array of starts and ends in whole milliseconds."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

Spans = NDArray[np.int64]


def from_seconds(pairs: Iterable[tuple[float, float]]) -> Spans:
    return np.asarray(np.round(np.array(list(pairs), float).reshape(-1, 2) * 1000), np.int64)


def union(*several: Spans) -> Spans:
    spans = np.concatenate([from_seconds([]), *several])
    spans = spans[np.argsort(spans[:, 0], kind="stable")]
    if not len(spans):
        return spans
    reach = np.maximum.accumulate(spans[:, 1])
    firsts = np.flatnonzero(np.r_[True, spans[1:, 0] > reach[:-1]])
    return np.column_stack([spans[firsts, 0], reach[np.r_[firsts[1:] - 1, -1]]])


def seconds(*several: Spans) -> float:
    """How long they last together, with overlaps counted once."""
    return int(np.diff(union(*several)).sum()) / 1000


def seconds_outside(spans: Spans, *others: Spans) -> float:
    return round(seconds(spans, *others) - seconds(*others), 3)
