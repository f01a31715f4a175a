"""The parts that most stages have a use for."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from streamproc.core.frame import Box, Part

Outline = tuple[tuple[float, float], ...]
"""Where an example's corners lie, clockwise from its top left."""


@dataclass(frozen=True, eq=False)
class Pixels(Part):
    """The picture as displayed, at the working size."""

    rgb: NDArray[np.uint8]
    """(height, width, 3). Shared between threads: never write to it."""
    displayed: tuple[int, int]
    """Width and height of the source's own picture, which events' boxes refer to."""
    pack: Callable[[Sequence[Box] | None, int], Part] | None = None
    """The source's own way to pack it."""

    @property
    def nbytes(self) -> int:
        return self.rgb.nbytes

    def for_wire(self) -> "Pixels":
        return Pixels(self.rgb, self.displayed)

    def packed(self, boxes: Sequence[Box] | None, jpeg: int) -> Part:
        return self.pack(boxes, jpeg) if self.pack else self

    def as_displayed(self, points: NDArray[np.float64]) -> NDArray[np.float64]:
        """Where `points` (n, 2), in working pixels, lie in the source's own picture."""
        return np.asarray((points + 0.5) * np.divide(self.displayed, self.rgb.shape[1::-1]))

    def box(self, outline: NDArray[np.float64]) -> Box:
        """The box in the source's own picture around `outline`, given in working pixels."""
        points = self.as_displayed(outline).clip(0, self.displayed).round()
        x0, y0, x1, y1 = map(int, (*points.min(0), *points.max(0)))
        return x0, y0, x1, y1


@dataclass(frozen=True, eq=False)
class Decoded(Part):
    """A frame whose colours have not been converted yet. It cannot leave the runner."""

    thumbnail: Callable[[], NDArray[np.uint8]]
    """Y, U and V (3, rows, columns) as displayed, about 8 working pixels to a cell. Read only."""
    pixels: Callable[[], Pixels]
    size: int
    """Bytes held."""
    still: bool = False
    """True for a photo, which has no other frame to give a second chance."""

    @property
    def nbytes(self) -> int:
        return self.size


@dataclass(frozen=True, eq=False)
class Sighting(Part):
    """One instance of a query in one frame."""

    query: str
    example: int
    """Which of the query's examples it looks like."""
    outline: NDArray[np.float64]
    """(4, 2): where the example's corners lie, clockwise from its top left, in working pixels."""
    score: float


@dataclass(frozen=True)
class Sightings(Part):
    """What the verifier made of a frame, weak sightings included."""

    items: tuple[Sighting, ...]
