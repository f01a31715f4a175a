"""What to look for."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamproc.core.events import content_id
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


@dataclass(frozen=True)
class Area(Part):
    """A rectangle of the picture as displayed, in pixels or in percent of its sides."""

    x: float
    y: float
    width: float
    height: float
    in_percent: bool

    def box(self, width: int, height: int) -> tuple[float, float, float, float]:
        """x0, y0, x1, y1 in the pixels of a picture of that size."""
        across, down = (width / 100, height / 100) if self.in_percent else (1, 1)
        x, y = self.x * across, self.y * down
        return x, y, x + self.width * across, y + self.height * down


@dataclass(frozen=True, eq=False)
class Query(Part):
    name: str
    examples: tuple[Example, ...]
    threshold: float = DEFAULT_THRESHOLD
    negatives: tuple[Example, ...] = ()
    """Look-alikes that must not count."""
    region: tuple[Area, ...] = ()
    """If there are any, an instance's centre must lie in one of them."""
    ignore: tuple[Area, ...] = ()
    colour: bool = False
    """True if an instance must have the example's main hues."""
    face: bool = False
    """True if only frames that show a face count."""
    absent: float = 0
    """Watched seconds without it after which that is reported; 0 for never."""
    absent_on: tuple[str, ...] = ()
    """The sources on which it is expected. Empty for all."""
    surroundings: tuple[Example, ...] = ()
    """What lay around examples that are tiny crops: a weak hint in an archive."""
    key: str = ""
    """Names the content."""

    @property
    def pictures(self) -> tuple[Example, ...]:
        """The examples, then the negatives. Candidates and sightings count in this order."""
        return self.examples + self.negatives

    def summary(self) -> dict[str, Any]:
        """Its controls, with the number of its pictures in place of them."""
        plain = asdict(replace(self, examples=(), negatives=(), surroundings=()))
        del plain["surroundings"]
        return plain | {"examples": len(self.examples), "negatives": len(self.negatives)}

    def is_expected_on(self, source: str) -> bool:
        """A name in `absent_on` may be a folder's."""
        return not self.absent_on or any(f"{source}/".startswith(f"{n}/") for n in self.absent_on)

    def allows(self, box: tuple[int, int, int, int], displayed: tuple[int, int]) -> bool:
        """Whether `region` and `ignore` let an instance in `box` count."""
        x, y = (box[0] + box[2]) / 2, (box[1] + box[3]) / 2

        def within(areas: tuple[Area, ...]) -> bool:
            boxes = (area.box(*displayed) for area in areas)
            return any(x0 <= x <= x1 and y0 <= y <= y1 for x0, y0, x1, y1 in boxes)

        return (not self.region or within(self.region)) and not within(self.ignore)


@dataclass(frozen=True, eq=False)
class Queries(Part):
    """An immutable set of queries, which the engine attaches to every frame."""

    sticky = True

    key: str
    """Names the content: equal keys mean equal queries."""
    by_name: dict[str, Query]

    @classmethod
    def of(cls, queries: Iterable[Query]) -> "Queries":
        by_name = {query.name: query for query in queries}
        return cls(content_id(*(query.key for query in by_name.values())), by_name)

    def __iter__(self) -> Iterator[Query]:
        return iter(self.by_name.values())
