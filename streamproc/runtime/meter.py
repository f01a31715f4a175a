"""How many frames each stage has handled, and how long that took it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from threading import Lock
from time import perf_counter

from streamproc.core.events import Event
from streamproc.core.frame import End, Frame, Part, Tick
from streamproc.core.stage import Item, Probe, StreamStage


@dataclass
class Meter:
    replicas: int
    """How many copies of the stage can work at once."""
    frames: int = 0
    seconds: float = 0
    """Summed over the replicas. Waiting for other stages is left out."""

    def __post_init__(self) -> None:
        self._lock = Lock()

    def add(self, frames: int, seconds: float) -> None:
        with self._lock:
            self.frames += frames
            self.seconds += seconds

    def timed(self, items: Iterable[Item]) -> Iterator[Item]:
        """`items`, with the time spent on making them added."""
        started = perf_counter()
        for item in items:
            self.add(0, perf_counter() - started)
            yield item
            started = perf_counter()
        self.add(0, perf_counter() - started)

    def untimed(self, probe: Probe, frame: Frame, kind: type[Part]) -> Frame:
        """Probe, and take the wait off again."""
        started = perf_counter()
        answer = probe(frame, kind)
        self.add(0, started - perf_counter())
        return answer


class Metered(StreamStage):
    def __init__(self, stage: StreamStage, meter: Meter) -> None:
        self._stage, self._meter = stage, meter
        self.needs = stage.needs  # type: ignore[misc]

    def open(self, probe: Probe) -> None:
        self._stage.open(partial(self._meter.untimed, probe))

    def on_frame(self, frame: Frame) -> Iterator[Item]:
        started = perf_counter()
        items = self._stage.on_frame(frame)
        self._meter.add(1, perf_counter() - started)
        return self._meter.timed(items)

    def on_tick(self, tick: Tick) -> Iterable[Item]:
        return self._stage.on_tick(tick)

    def on_event(self, event: Event) -> Iterable[Item]:
        return self._stage.on_event(event)

    def on_end(self, end: End) -> Iterable[Item]:
        return self._stage.on_end(end)
