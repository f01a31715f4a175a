"""The three kinds of stage. Stage code is synchronous, and does not know where it runs."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from streamproc.core.errors import SourceError
from streamproc.core.frame import End, Frame, Item, Part, Tick

Probe = Callable[[Frame, type[Part]], Frame]
"""Sends one frame through the batch stages that give a part, ahead of waiting work."""


class Stage:
    """Define a stage as a keyword-only dataclass. Fields made by `option` are its options."""

    needs: ClassVar[tuple[type[Part], ...]] = ()
    """Parts that it reads. A frame that lacks one of them passes by."""
    gives: ClassVar[tuple[type[Part], ...]] = ()


@dataclass(frozen=True)
class Input:
    """One video, image or stream."""

    name: str
    """What events and messages call it. Holds no secret."""
    location: str = field(repr=False)
    maybe_live: bool = False
    """True if it may never end, and so must not be read before or after other inputs."""


class Source(Stage, ABC):
    """Starts a line. One instance reads every input, from several threads."""

    @abstractmethod
    def inputs(self, argument: str) -> Sequence[Input]:
        """What one of the user's source arguments stands for."""

    @abstractmethod
    def read(self, source: Input) -> Generator[Item, None, None]:
        """Yield `Opened`, then frames in order, then `End`; or raise `SourceError`."""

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

    @abstractmethod
    def process(self, frames: Sequence[Frame]) -> Sequence[Part]:
        """One result for each frame, which does not depend on the other frames.

        After a `MemoryError`, the same frames come again, and all later ones, in smaller batches.
        """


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
    elif isinstance(item, End):
        outputs = [*stage.on_end(item), item]
    for output in outputs:
        yield from feed(stages[1:], output)
