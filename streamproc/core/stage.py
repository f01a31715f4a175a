"""The four kinds of stage. Stage code is synchronous, and does not know where it runs."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from streamproc.core.errors import SourceError, unknown
from streamproc.core.events import KINDS, Event
from streamproc.core.frame import Box, End, Frame, Opened, Part, Pulse, Tick
from streamproc.core.options import option
from streamproc.core.records import Evidence, Record, Sighted, Still

Item = Frame | Opened | Pulse | Tick | End | Event | Record | Still
"""What travels down a line."""

Probe = Callable[[Frame, type[Part]], Frame]
"""Sends one frame through the batch stages that give a part, ahead of waiting work."""


class Stage:
    """Define a stage as a keyword-only dataclass. Fields made by `option` are its options."""

    needs: ClassVar[tuple[type[Part], ...]] = ()
    """Parts that it reads. A frame that lacks one of them passes by."""
    gives: ClassVar[tuple[type[Part], ...]] = ()

    def weights_id(self) -> str | None:
        """Names the weights that it uses, without loading them. None if they are not here."""
        return ""


@dataclass(frozen=True)
class Input:
    """One video, image or stream."""

    name: str
    """What events and messages call it. Holds no secret."""
    location: str = field(repr=False)
    maybe_live: bool = False
    """True if it may never end, and so must not be read before or after other inputs."""
    live: bool | None = None
    """What the user says, for where the source cannot tell."""
    patient: bool = False
    """True to wait for a stream that is not there yet, in place of failing."""
    after: float | None = None
    """The time up to which it was examined before."""
    clock: float | None = None
    """If it was live then, the Unix time of its time zero."""
    wanted: frozenset[type[Part]] = frozenset()
    """The parts that the line needs."""


class Source(Stage, ABC):
    """Starts a line. One instance reads every input, from several threads."""

    @abstractmethod
    def inputs(self, argument: str) -> Sequence[Input]:
        """What one of the user's source arguments stands for."""

    @abstractmethod
    def read(self, source: Input) -> Generator[Item, None, None]:
        """Yield `Opened`, then frames in order, then `End`; or raise `SourceError`.

        The engine takes them at its own pace. A live source that falls behind skips frames, and
        says so with `Unwatched`.
        """

    def knows(self, path: str) -> bool:
        """Whether a file of that name would be taken from a folder."""
        return False

    def identify(self, source: Input) -> tuple[str, str] | None:
        """For a file: its full path, and text that changes when it does."""
        return None

    def grab(self, location: str, time: float) -> NDArray[np.uint8]:
        """The RGB picture that a video shows at `time`, at its own size, to cut an example from."""
        raise SourceError("this source stage cannot take an example from a video")


class StreamStage(Stage, ABC):
    """Sees one source's items in order. Each source gets a fresh copy."""

    def open(self, probe: Probe) -> None:
        """Called before the first item."""

    @abstractmethod
    def on_frame(self, frame: Frame) -> Iterable[Item]: ...

    def on_tick(self, tick: Tick) -> Iterable[Item]:
        return [tick]

    def on_event(self, event: Event) -> Iterable[Item]:
        """Called for the events of the source and of earlier stages."""
        return [event]

    def on_end(self, end: End) -> Iterable[Item]:
        """Give up what was held back. The engine passes `end` on afterwards."""
        return []


class BatchStage(Stage, ABC):
    """Adds one part to each frame. It keeps no history, so any replica can take any frame."""

    stays_with_previous: ClassVar[bool] = False
    """True if its input is too large to send without good reason."""

    def open(self) -> None:
        """Load what is slow to load. Called once, in the worker."""

    def batch_limit(self) -> int:
        """The most frames worth taking at once. Asked after `open`."""
        return 1

    def reads(self, frame: Frame) -> Sequence[Box] | None:
        """The boxes of the picture that it would look at, or None for all. Asked in the runner."""
        return None

    def foregone(self, frame: Frame) -> Part | None:
        """Its result, if that takes no work, which saves a call. Asked in the runner."""
        return None

    @abstractmethod
    def process(self, frames: Sequence[Frame]) -> Sequence[Part]:
        """One result for each frame, which does not depend on the other frames.

        After a `MemoryError`, the same frames come again, and all later ones, in smaller batches.
        """


@dataclass(frozen=True)
class Delivery:
    event: Event
    still: Callable[[], tuple[Evidence, Sighted] | None]
    """Fetches its appearance's still from the journal, and what was sighted in it."""


@dataclass(kw_only=True)
class Sink(Stage, ABC):
    """Gets the journal's events in order, each at least once, on a thread of its own."""

    name: str = option("", "Tells sinks of one kind apart. The journal keeps a cursor for each.")
    events: str = option(",".join(KINDS), "The kinds of event to send.")
    cooldown: float = option(
        0.0,
        "Seconds after an appeared or an absent in which no other like it is sent for that source "
        "and query; nor is its disappeared.",
        least=0,
    )

    def __post_init__(self) -> None:
        for kind in self.kinds - KINDS.keys():
            raise unknown("kind of event", kind, KINDS)

    @property
    def kinds(self) -> set[str]:
        return {kind.strip() for kind in self.events.split(",")}

    def batch_limit(self) -> int:
        """The most events worth taking at once. A failure repeats them all."""
        return 1

    @abstractmethod
    def write(self, deliveries: Sequence[Delivery]) -> None:
        """Return once they are safe. After any error, the same events come again later."""

    def close(self) -> None:
        """Called after an error and at the end. `write` may follow."""


def feed(stages: Sequence[StreamStage], item: Item) -> Iterator[Item]:
    """What comes out of `stages`, one after another, for `item`."""
    if not stages:
        yield item
        return
    stage = stages[0]
    outputs: Iterable[Item] = [item]
    if isinstance(item, Frame) and all(kind in item for kind in stage.needs):
        outputs = stage.on_frame(item)
    elif isinstance(item, Tick):
        outputs = stage.on_tick(item)
    elif isinstance(item, Event):
        outputs = stage.on_event(item)
    elif isinstance(item, End):
        outputs = [*stage.on_end(item), item]
    for output in outputs:
        yield from feed(stages[1:], output)
