"""Stages that cost no CPU, to measure the engine alone. `register` makes them known by name."""

import os
import sys
import time
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from streamproc import (
    BatchStage,
    End,
    Frame,
    Input,
    Item,
    Opened,
    Part,
    Source,
    StreamStage,
    Unwatched,
    option,
)

LINE = ["blank", "wait", "finish"]


@dataclass(frozen=True)
class Waited(Part):
    pass


@dataclass(kw_only=True)
class Blank(Source):
    """So many empty frames."""

    def inputs(self, argument: str) -> Sequence[Input]:
        return [Input(argument, argument)]

    def read(self, source: Input) -> Generator[Item, None, None]:
        yield Opened()
        yield from (Frame(source.name, number) for number in range(int(source.location)))
        yield End(int(source.location))


@dataclass(kw_only=True)
class Wait(BatchStage):
    """Waits, as the caller of a GPU does."""

    gives = (Waited,)
    seconds: float = option(0.0, "For each frame.")

    def process(self, frames: Sequence[Frame]) -> Sequence[Part]:
        if self.seconds:
            time.sleep(self.seconds)
        return [Waited()] * len(frames)


@dataclass(kw_only=True)
class Finish(StreamStage):
    """Gives an event for every hundredth frame."""

    needs = (Waited,)

    def on_frame(self, frame: Frame) -> Iterator[Item]:
        if frame.time % 100 == 0:
            yield Unwatched(source=frame.source, time=frame.time, start=0, end=0)


def register(folder: Path) -> None:
    """For this process and its children. Call it before any stage is looked up."""
    (package := folder / "waiting-1.dist-info").mkdir(parents=True, exist_ok=True)
    (package / "METADATA").write_text("Name: waiting\nVersion: 1\n")
    entries = [f"{name} = {__name__}:{name.title()}" for name in LINE]
    (package / "entry_points.txt").write_text("\n".join(["[streamproc.stages]", *entries]))
    sys.path.append(str(folder))
    os.environ["PYTHONPATH"] = os.pathsep.join([str(folder), str(Path(__file__).parent.parent)])
