"""An outside package's stages. They need no model, so they test the engine alone."""

import os
import random
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from streamproc import (
    Absent,
    Appeared,
    BatchStage,
    End,
    Frame,
    Input,
    Opened,
    Part,
    Pixels,
    Pulse,
    Queries,
    Source,
    StreamStage,
    option,
)

frames_read, overflows = [], []


@dataclass(frozen=True, eq=False)
class Number(Part):
    value: np.ndarray
    weight: int = 0

    @property
    def nbytes(self):
        return self.weight


@dataclass(frozen=True)
class Squared(Part):
    value: int
    process: int
    batch: int


@dataclass(kw_only=True)
class Count(Source):
    """Count up to the number that the argument ends with."""

    gives = (Number,)
    weight: int = option(0, "Bytes that each frame claims to hold.")

    def inputs(self, argument):
        return [Input(argument, argument, maybe_live=argument == "forever")]

    def read(self, source):
        yield Opened()
        while source.maybe_live:
            time.sleep(0.1)
            yield Pulse()
        limit = int(source.location.rpartition(":")[2])
        for number in range(limit):
            frames_read.append(number)
            yield Frame(source.name, number).add(Number(np.array([number]), self.weight))
        yield End(limit)


@dataclass(kw_only=True)
class Square(BatchStage):
    """Square each number, at an uneven pace."""

    needs = (Number, Queries)
    gives = (Squared,)
    batch: int = option(1, "Frames at once.", least=1)
    fail_at: int = option(-1, "Raise at this number.")
    die_at: int = option(-1, "End the process at this number.")
    room: int = option(999, "Run out of memory with more frames than this.")
    once: str = option("", "Die only if this file does not exist yet.")
    opens: bool = option(True, "False to fail while opening.")
    pause: float = option(
        0.0, "Seconds to wait for each batch. 0 is a few milliseconds.", local=True
    )
    weights: str = option("old", "Stands for a file of weights.", local=True)
    knows_even: bool = option(False, "Square even numbers without a call, in a batch of 0.")

    def foregone(self, frame):
        number = int(frame[Number].value[0])
        if not self.knows_even or number % 2:
            return None
        if number == self.fail_at:
            raise ArithmeticError("unlucky")
        return Squared(number**2, os.getpid(), 0)

    def weights_id(self):
        return self.weights

    def open(self):
        if not self.opens:
            raise RuntimeError("no licence")

    def batch_limit(self):
        return self.batch

    def process(self, frames):
        time.sleep(self.pause or random.random() / 250)
        numbers = [int(frame[Number].value[0]) for frame in frames]
        assert all(frame[Queries].by_name for frame in frames)
        if len(frames) > self.room:
            overflows.append(len(frames))
            raise MemoryError
        if self.fail_at in numbers:
            raise ArithmeticError("unlucky")
        if self.die_at in numbers and not (self.once and Path(self.once).exists()):
            if self.once:
                Path(self.once).touch()
            os._exit(9)
        return [Squared(number**2, os.getpid(), len(frames)) for number in numbers]


@dataclass(kw_only=True)
class Tell(StreamStage):
    """Report each square as an event's score."""

    needs = (Squared,)
    probes: bool = option(False, "Ask for each square's square, and report that.")

    def open(self, probe):
        self._probe = probe

    def on_frame(self, frame):
        result = frame[Squared]
        if self.probes:
            result = self._probe(frame.add(Number(np.array([result.value]))), Squared)[Squared]
        box = (result.process, result.batch, 0, 0)
        yield Appeared(
            source=frame.source,
            time=frame.time,
            appearance=f"{frame.source} {frame.time}",
            query="",
            score=result.value,
            box=box,
        )


@dataclass(kw_only=True)
class Dawdle(BatchStage):
    """Take its time over each picture, as the caller of a GPU does."""

    needs = (Pixels,)
    gives = (Squared,)
    seconds: float = option(0.05, "For each frame.")
    fail_from: float = option(0.0, "Raise for frames from this time on.")
    fail_to: float = option(0.0, "And up to this one.")
    until: str = option("", "Hurry once this file exists.")

    def process(self, frames):
        done = time.monotonic() + self.seconds
        while time.monotonic() < done and not (self.until and Path(self.until).exists()):
            time.sleep(min(self.seconds, 0.05))
        if self.fail_from <= frames[0].time < self.fail_to:
            raise ArithmeticError("unlucky")
        return [Squared(0, 0, 1)]


@dataclass(kw_only=True)
class Hold(StreamStage):
    """Wait at a frame. A batch stage would hold up earlier frames that reach it later, too."""

    start: float = option(0.0, "Hold frames from this time on.")
    until: str = option("", "Until this file exists.")

    def on_frame(self, frame):
        while frame.time >= self.start and not Path(self.until).exists():
            time.sleep(0.05)
        return [frame]


@dataclass(kw_only=True)
class Tally(StreamStage):
    """Report each frame that was examined, as an `absent` event."""

    needs = (Squared,)

    def on_frame(self, frame):
        yield Absent(source=frame.source, time=frame.time, query="", start=frame.time)
