"""Frames, and the markers that travel between them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, Literal, TypeVar, cast

from streamproc.core.portable import Portable

Box = tuple[int, int, int, int]
"""x0, y0, x1, y1."""


class Part(Portable):
    """Something known about a frame. Define one as a frozen dataclass."""

    sticky: ClassVar[bool] = False
    """True if many frames share one large value, which then goes to each worker only once."""

    @property
    def nbytes(self) -> int:
        """Memory that the part keeps alive, if that is worth counting against the window."""
        return 0

    def packed(self, boxes: Sequence[Box] | None, jpeg: int) -> "Part":
        """A smaller form for a network. Only `boxes` of the picture are read there, if given."""
        return self

    def unpacked(self) -> "Part":
        """The reverse of `packed`."""
        return self


P = TypeVar("P", bound=Part)


@dataclass(frozen=True)
class Frame:
    """One moment of a source, with the parts that stages have added: `frame[Pixels]`."""

    source: str
    time: float
    parts: Mapping[type[Part], Part] = field(default_factory=dict)

    def __getitem__(self, kind: type[P]) -> P:
        return cast(P, self.parts[kind])

    def __contains__(self, kind: type[Part]) -> bool:
        return kind in self.parts

    def add(self, *parts: Part) -> "Frame":
        """A copy with `parts`, which replace any of the same types."""
        return Frame(self.source, self.time, {**self.parts, **{type(p): p for p in parts}})

    def only(self, kinds: frozenset[type[Part]]) -> "Frame":
        return Frame(self.source, self.time, {k: p for k, p in self.parts.items() if k in kinds})

    @property
    def nbytes(self) -> int:
        return sum(part.nbytes for part in self.parts.values())


@dataclass(frozen=True)
class Opened:
    """Comes before a source's first frame."""

    duration: float | None = None
    """Seconds, if the source says."""


@dataclass(frozen=True)
class Pulse:
    """A source that may be live yields one about twice a second, even while it has no frames."""

    clock: float | None = None
    """Once it is known to be live: the Unix time of its time zero, which drifts."""


@dataclass(frozen=True)
class Tick:
    """Time has passed, and there is nothing new to examine."""

    time: float


@dataclass(frozen=True)
class End:
    """A source's last item. `time` is when its last frame stops being shown."""

    time: float
    reason: Literal["ended", "failed", "interrupted"] = "ended"
