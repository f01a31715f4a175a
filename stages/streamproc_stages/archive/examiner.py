"""Looks at a shortlisted moment in the video itself, with the stages that `watch` uses."""

import threading
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np

from streamproc import (
    BatchStage,
    Decoded,
    Disappeared,
    Frame,
    Holding,
    Input,
    Item,
    Ongoing,
    Part,
    Queries,
    Sightings,
    Source,
    StageSpec,
    StreamStage,
    feed,
)
from streamproc_stages.decode.seeker import Seeker
from streamproc_stages.memory import release_free_memory
from streamproc_stages.parts import Candidate, Candidates, Focus, Hints
from streamproc_stages.vision.geometry import Floats

_LEAD = 2.0  # seconds before a hit at which watching starts
_WEAK = 0.54  # of the threshold: a sighting that the tracker may yet confirm
_HOLD = 0.5
_OPEN_FILES = 2  # for each thread; a decoder keeps room for as many frames as it ever had out
_SLACK = 1e-3

Check = Callable[[float], None]
"""Called with each frame's time. It raises to end the work."""


@dataclass(frozen=True)
class Moment:
    holding: Holding
    time: float
    query: str
    example: int
    outlines: Floats
    """As in a `Lead`, but in shares of the picture's sides."""


@dataclass(frozen=True)
class _Photo:
    """Reads like a `Seeker`."""

    reader: Source
    source: Input

    def items(self, start: float) -> Iterator[Item]:
        return self.reader.read(self.source)

    def frame(self, time: float) -> Frame | None:
        return next((item for item in self.items(time) if isinstance(item, Frame)), None)


class Examiner:
    def __init__(self, line: Mapping[str, StageSpec]) -> None:
        self._specs = list(line.values())
        self.reader = self._specs[0].build()
        self.stages: dict[str, Any] = {
            n: s.build() for n, s in line.items() if issubclass(s.type, BatchStage)
        }
        for stage in self.stages.values():
            stage.open()
        self._seekers: dict[int, dict[Holding, Seeker]] = {}

    def close(self) -> None:
        for seeker in chain(*(own.values() for own in self._seekers.values())):
            seeker.close()

    def shows(self, moment: Moment, queries: Queries, whole: bool = False) -> bool:
        """Whether that one frame is worth watching around."""
        if (frame := self._seeker(moment.holding).frame(moment.time)) is None:
            return False
        pixels = frame[Decoded].pixels()
        height, width = pixels.rgb.shape[:2]
        frame, still = frame.add(pixels, queries), frame[Decoded].still
        least = _WEAK * queries.by_name[moment.query].threshold

        def is_seen(examined: Frame) -> bool:
            return any(sighting.score >= least for sighting in examined[Sightings].items)

        hints = self._hints(moment, pixels.rgb.shape).items
        if is_seen(self._probe(frame.add(Candidates(hints, _HOLD)), Sightings)):
            return True
        everywhere = Focus(((0, 0, width, height),), still)
        return (whole or still or not hints) and is_seen(
            self._examine(frame.add(everywhere, Hints(())))
        )

    def appearance(self, moment: Moment, queries: Queries, check: Check) -> list[Item]:
        """The events and records of the one at that moment, from its start to its end; or none."""
        release_free_memory()
        lead = _LEAD
        while (items := self._watch(moment, queries, max(moment.time - lead, 0), check)) is None:
            lead *= 3
        return items

    def _watch(
        self, moment: Moment, queries: Queries, start: float, check: Check
    ) -> list[Item] | None:
        """None if it may have begun before `start`."""
        first_batch = next(k for k, spec in enumerate(self._specs) if spec.name in self.stages)
        before, after = (
            self._stream_stages(own)
            for own in (self._specs[:first_batch], self._specs[first_batch:])
        )
        patience = max(getattr(stage, "patience", 0) for stage in after)
        kept: list[Item] = []
        open_until = moment.time + 1
        for item in self._seeker(moment.holding).items(start):
            if isinstance(item, Frame):
                check(item.time)
                item = item.add(queries)
                if abs(item.time - moment.time) < _SLACK:
                    item = item.add(self._hints(moment, item[Decoded].pixels().rgb.shape))
            for sampled in feed(before, item):
                for output in feed(
                    after, self._examine(sampled) if isinstance(sampled, Frame) else sampled
                ):
                    closing = output.closing if isinstance(output, Ongoing) else output
                    if (
                        isinstance(closing, Disappeared)
                        and closing.end >= moment.time >= closing.start - _SLACK
                    ):
                        if start and closing.start < start + patience + 0.1:
                            return None
                        if closing is output:
                            return [
                                o
                                for o in [*kept, output]
                                if getattr(o, "appearance", "") == closing.appearance
                            ]
                        open_until = float("inf")
                    elif hasattr(output, "appearance"):
                        kept.append(output)
            if isinstance(item, Frame) and item.time > open_until:
                break
        return []

    def _stream_stages(self, specs: list[StageSpec]) -> list[StreamStage]:
        stages = [spec.build() for spec in specs if issubclass(spec.type, StreamStage)]
        for stage in stages:
            stage.open(self._probe)
        return stages

    def _examine(self, frame: Frame) -> Frame:
        for stage in self.stages.values():
            (part,) = stage.process([frame])
            if isinstance(part, Candidates) and Hints in frame:
                part = Candidates(part.items + frame[Hints].items, _HOLD)
            frame = frame.add(part)
        return frame

    def _probe(self, frame: Frame, kind: type[Part]) -> Frame:
        for stage in self.stages.values():
            if kind in stage.gives:
                frame = frame.add(*stage.process([frame]))
        return frame

    def _hints(self, moment: Moment, shape: tuple[int, ...]) -> Hints:
        outlines = moment.outlines * np.array(shape[1::-1])
        return Hints(tuple(Candidate(moment.query, moment.example, own) for own in outlines))

    def _seeker(self, holding: Holding) -> Seeker | _Photo:
        if holding.is_whole and not holding.seconds:
            return _Photo(self.reader, _input(holding))
        own = self._seekers.setdefault(threading.get_ident(), {})
        known = own.pop(holding) if holding in own else None
        own[holding] = known or Seeker(
            _input(holding), self.reader.lines, self.reader.video, holding.seconds
        )
        if len(own) > _OPEN_FILES:
            own.pop(next(iter(own))).close()
        return own[holding]


def _input(holding: Holding) -> Input:
    return Input(holding.name, holding.path or "")
