"""What to look for."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from streamproc.core.frame import Part

DEFAULT_THRESHOLD = 0.5


@dataclass(frozen=True, eq=False)
class Example(Part):
    """One picture of a query, with any blank margin cut off."""

    rgb: NDArray[np.uint8]
    ground: tuple[int, int, int]
    """The plain colour that `rgb` is best seen against."""
    is_photo: bool
    """True if the picture runs into its borders, so that those are no edges of the thing."""
    canvas: tuple[int, int, int, int]
    """x0, y0, x1, y1 of the picture before it was cut, in the pixels of `rgb`."""


@dataclass(frozen=True, eq=False)
class Query(Part):
    name: str
    examples: tuple[Example, ...]
    threshold: float = DEFAULT_THRESHOLD


@dataclass(frozen=True, eq=False)
class Queries(Part):
    """An immutable set of queries, which the engine attaches to every frame."""

    sticky = True

    key: str
    """Names the content: equal keys mean equal queries."""
    by_name: dict[str, Query]

    def __iter__(self) -> Iterator[Query]:
        return iter(self.by_name.values())
