"""What travels down a line: frames, the markers between them, and events."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import ClassVar, Literal, TypeVar, cast

from streamproc.core.events import Event

PART_TYPES: dict[str, type["Part"]] = {}
"""Every part by its name: all that a message from another process can ask to have built."""


class Part:
    """Something known about a frame. Define one as a frozen dataclass.

    To cross ZeroMQ, its fields hold None, numbers, text, NumPy arrays, other parts, tuples of
    those, or dicts with text keys.
    """

    sticky: ClassVar[bool] = False
    """True if many frames share one large value, which then goes to each worker only once."""

    def __init_subclass__(cls) -> None:
        known = PART_TYPES.get(cls.__name__, cls)
        if known.__module__ != cls.__module__:
            raise TypeError(f"{known.__module__} already defines a part named {cls.__name__}")
        PART_TYPES[cls.__name__] = cls

    @property
    def nbytes(self) -> int:
        """Memory that the part keeps alive, if that is worth counting against the window."""
        return 0

    def for_wire(self) -> "Part":
        """The part with plain fields. Override this to hold, say, tensors within one worker."""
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
    """A source's first item."""

    duration: float | None = None
    """Seconds, if the source says."""
    clock: float | None = None
    """For a live source, the Unix time of its time zero."""


@dataclass(frozen=True)
class Tick:
    """Time has passed, and there is nothing new to examine."""

    time: float


@dataclass(frozen=True)
class End:
    """A source's last item. `time` is when its last frame stops being shown."""

    time: float
    reason: Literal["ended", "failed", "interrupted"] = "ended"


Item = Frame | Opened | Tick | End | Event
