"""Chooses the frames, and the regions of them, that are worth examining."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import count

import numpy as np

from streamproc import (
    Decoded,
    End,
    Event,
    Frame,
    Item,
    Pixels,
    Queries,
    SourceLost,
    StreamStage,
    Tick,
    Unwatched,
    option,
)
from streamproc_stages.parts import Focus, Hints, Skipped
from streamproc_stages.vision.change import Bytes, ChangeMeter, with_settled

_MOST_SKIPPED = 16
_MOST_SKIPPED_BYTES = 64 << 20
_MEASURE_GAP = 0.1  # seconds between the frames that are compared
_LONG_HOLD = 0.19  # seconds on screen
_TICK_GAP = 0.25
_SLACK = 0.005  # seconds; timestamps are rounded, so 15 frames may fall just short of 0.5 s


class _Backlog:
    """The frames since the last keyframe, or as many as fit of those where the picture steps."""

    def __init__(self) -> None:
        self._frames: list[Frame] = []
        self._steps: list[int] = []  # the newest frames have none yet

    def add(self, frame: Frame, step: int | None = None) -> None:
        """`step` is the change since the last frame that came with one."""
        self._frames.append(frame)
        if step is not None:
            self._steps += [step] * (len(self._frames) - len(self._steps))
        if len(self._frames) > min(_MOST_SKIPPED, max(_MOST_SKIPPED_BYTES // frame.nbytes, 2)):
            known = self._steps[: len(self._frames) - 1]
            dullest = known.index(min(known)) if known else 0
            del self._frames[dullest], self._steps[dullest : dullest + 1]

    def pop(self) -> Frame | None:
        del self._steps[len(self._frames) - 1 :]
        return self._frames.pop() if self._frames else None

    def take(self) -> tuple[Frame, ...]:
        frames, self._frames, self._steps = tuple(self._frames), [], []
        return frames


@dataclass(kw_only=True)
class Sampler(StreamStage):
    """Keep a frame on a cut or on local change, and at least once per `max_gap`.

    Only the regions that changed are examined, so a fixed camera costs little. Each is examined
    once more when it has settled, since codecs blur what is new. A keyframe carries some of the
    frames before it, in which the tracker finds an appearance's exact edges.
    """

    needs = (Decoded,)
    gives = (Pixels, Focus, Skipped)

    min_gap: float = option(0.2, "Shortest time between keyframes, in seconds.", least=0)
    motion_gap: float = option(
        0.5, "Seconds between keyframes while the picture changes without a cut.", least=0
    )
    max_gap: float = option(
        5.0, "Longest time between looks at the whole frame, in seconds.", least=0
    )
    change: float = option(
        0.04, "Change in an 8-pixel cell, 0 to 1, that counts as new.", least=0, most=1
    )

    _meter: ChangeMeter | None = field(default=None, init=False)
    _skipped: _Backlog = field(default_factory=_Backlog, init=False)
    _latest_at: float = field(default=0, init=False)
    _measured_at: float = field(default=0, init=False)
    _kept_at: float = field(default=0, init=False)
    _whole_at: float = field(default=0, init=False)
    _ticked_at: float = field(default=0, init=False)
    _numbers: Iterator[int] = field(default_factory=count, init=False)
    _fresh: Bytes = field(init=False, repr=False)
    """The cells that had changed at the last keyframe."""
    _cut: bool = field(default=False, init=False)
    _queries: object = field(default=None, init=False)

    def __post_init__(self) -> None:
        if self.min_gap > self.max_gap:
            raise ValueError(f"min_gap ({self.min_gap}) must not exceed max_gap ({self.max_gap})")

    def on_frame(self, frame: Frame) -> Iterator[Frame | Tick]:
        if (queries := frame.parts.get(Queries)) is not self._queries:
            self._queries = queries
            yield from self._start_over()
        held, self._latest_at = frame.time - self._latest_at, frame.time
        if held >= _LONG_HOLD and frame.time - self._kept_at > self.motion_gap + _SLACK:
            # At a variable rate, the frame before this one may have stood for any length of time.
            yield from self._keep_last()
            yield Tick(frame.time)
        waited = frame.time - self._kept_at + _SLACK
        unmeasured = frame.time - self._measured_at
        falls_due = any(0 <= waited - gap < unmeasured for gap in (self.motion_gap, self.max_gap))
        falls_due |= Hints in frame
        if self._meter and unmeasured + _SLACK < min(_MEASURE_GAP, self.min_gap) and not falls_due:
            self._skipped.add(frame)
            return
        thumbnail, self._measured_at = frame[Decoded].thumbnail(), frame.time
        if self._meter is None or self._meter.shape != thumbnail.shape:
            yield from self._keep_last()
            self._meter = ChangeMeter(thumbnail, self.change * 255)
            self._fresh = self._meter.everything
            yield self._keep(frame, self._meter, self._fresh)
            return
        step, is_cut = self._meter.step(thumbnail)
        self._cut |= is_cut
        is_due = self._cut or frame.time - self._whole_at + _SLACK >= self.max_gap
        is_due |= Hints in frame
        if Hints in frame or (waited >= self.min_gap and (is_due or waited >= self.motion_gap)):
            settling, self._fresh = self._fresh, self._meter.changed_cells()
            cells = self._meter.everything if is_due else with_settled(self._fresh, settling)
            if cells.any():
                yield self._keep(frame, self._meter, cells)
                return
            if frame.time - self._ticked_at >= _TICK_GAP:
                self._ticked_at = frame.time
                yield Tick(frame.time)
        self._skipped.add(frame, step)

    def on_event(self, event: Event) -> Iterator[Item]:
        if isinstance(event, SourceLost):
            yield from self._start_over()
        elif isinstance(event, Unwatched):  # the frames before a gap say nothing of those after it
            yield from self._keep_last()
            self._skipped.take()
            self._latest_at, self._cut = event.end, True
        yield event

    def _start_over(self) -> Iterator[Frame]:
        """Have the next frame examined whole."""
        yield from self._keep_last()
        self._skipped.take()
        self._meter = None

    def on_end(self, end: End) -> Iterator[Frame]:
        return self._keep_last()

    def _keep_last(self) -> Iterator[Frame]:
        """Make a keyframe of the last skipped frame after all, if it shows a change."""
        if self._meter and (last := self._skipped.pop()):
            thumbnail = last[Decoded].thumbnail()
            if thumbnail.shape == self._meter.shape:
                self._meter.step(thumbnail)
                if (cells := self._meter.changed_cells()).any():
                    self._fresh = self._fresh | cells
                    yield self._keep(last, self._meter, cells)

    def _keep(self, frame: Frame, meter: ChangeMeter, cells: Bytes) -> Frame:
        if cells.mean() > 0.6:
            cells, self._whole_at = meter.everything, frame.time
        pixels = frame[Decoded].pixels()
        scale = np.tile(np.divide(pixels.rgb.shape[1::-1], cells.shape[::-1]), 2)
        regions = [np.round(box * scale).astype(int).tolist() for box in meter.examine(cells)]
        focus = Focus(tuple(map(tuple, regions)), frame[Decoded].still, next(self._numbers))
        self._kept_at, self._cut = frame.time, False
        return frame.add(pixels, focus, Skipped(self._skipped.take()))
