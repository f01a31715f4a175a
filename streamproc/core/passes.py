"""A pass is one reading of one source. This is what a runner and a journal say about it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from streamproc.core.events import Event
from streamproc.core.portable import Portable
from streamproc.core.records import Record

Entry = Event | Record


@dataclass(frozen=True)
class Claim(Portable):
    """A runner is about to read `source`. Equal claims continue one pass."""

    source: str
    content: str
    """Tells this file from others of its name. For a stream, it names the run."""
    path: str | None
    """Where the file is."""
    settings: str
    """The stages, options, models and queries, as JSON."""
    replay: bool = False
    """True to read a finite source again from its start, which gives the same events again."""


@dataclass(frozen=True)
class Place(Portable):
    """Where a runner is to take a source up."""

    source: str
    number: int = 0
    turn: int = 0
    """Counts the claims on the pass. Only the latest may write."""
    edition: int = 0
    """How many passes over a source of this name came before."""
    after: float | None = None
    clock: float | None = None
    finished: bool = False


@dataclass(frozen=True)
class Reached(Portable):
    """How far a pass has been examined."""

    time: float = 0
    duration: float | None = None
    clock: float | None = None
    """For a live source, the Unix time of its time zero."""
    outcome: str | None = None
    """The reason in the source's `End`, once there is one."""
    settings: str | None = None
    """As in `Claim`, if they may have changed. They hold from `time` on."""
    picture: bytes | None = None
    """A small JPEG of the latest frame, now and then."""


class Store(Protocol):
    """A journal, here or on another machine. The events that it returns are the new ones."""

    def begin(self, claim: Claim) -> tuple[Place, Sequence[Event]]: ...

    def write(
        self, place: Place, entries: Sequence[Entry], reached: Reached
    ) -> Sequence[Event]: ...

    def close(self) -> None: ...
