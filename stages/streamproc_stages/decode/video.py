"""Decodes one open container."""

import time
from collections.abc import Iterator

import av
import numpy as np
from av.container import InputContainer
from av.format import Flags
from av.stream import Disposition
from numpy.typing import NDArray

from streamproc import (
    MAX_PIXELS,
    Decoded,
    End,
    Frame,
    Input,
    Item,
    Opened,
    SourceError,
    Unwatched,
    cores,
)
from streamproc_stages.decode.clock import Clock
from streamproc_stages.decode.container import cause_of
from streamproc_stages.decode.picture import Display

_MOST_REORDERED = 16  # frames that may still come between an error and the gap that it left
_FULL_HD = 1920 * 1088
_WORTH_SEEKING = 5.0  # seconds
_SHORTFALL = 2.0  # seconds by which a whole file may end before the time that it states


class VideoReader:
    def __init__(self, container: InputContainer, source: Input, lines: int | None) -> None:
        stream = container.streams.best("video")
        if not isinstance(stream, av.VideoStream) or stream.disposition & Disposition.attached_pic:
            raise SourceError("it holds no video")
        if stream.codec_context is None:
            raise SourceError("its video is in a codec that cannot be decoded")
        if stream.width * stream.height > MAX_PIXELS:
            raise SourceError(f"its frames have more than {MAX_PIXELS:,} pixels")
        self._container, self._stream, self._source, self._lines = container, stream, source, lines
        self._duration = container.duration / av.time_base if container.duration else None
        self._is_live = source.maybe_live and self._duration is None
        # A stream of JPEGs has no clock: FFmpeg invents one.
        self._by_arrival = self._is_live and container.format.name in (
            "mpjpeg",
            "mjpeg",
            "jpeg_pipe",
        )
        may_jump = self._is_live or bool(Flags(container.format.flags) & Flags.ts_discont)
        self._clock = Clock(1 / float(stream.guessed_rate or stream.average_rate or 25), may_jump)
        self._read_until = 0.0
        stream.codec_context.options = {"max_pixels": str(MAX_PIXELS)}
        # Frame threads hold frames back, which a live source cannot afford.
        stream.thread_type = "SLICE" if self._is_live else "AUTO"
        if cores() <= 2 and stream.width * stream.height <= _FULL_HD:
            stream.thread_count = 1  # more would only push aside the threads of the other stages

    def items(self) -> Iterator[Item]:
        name, display, shown_until, damaged = self._source.name, None, 0.0, 0
        for frame in self._frames():
            if frame is None:
                damaged = _MOST_REORDERED
                continue
            if display is None:
                display = Display(frame, float(self._stream.sample_aspect_ratio or 1), self._lines)
                yield Opened(self._duration, time.time() if self._is_live else None)
            now = self._clock.time_of(self._stamp(frame))
            if damaged > 0 and now > shown_until + self._clock.period / 2:
                yield Unwatched(source=name, time=shown_until, start=shown_until, end=now)
            shown_for = float(frame.duration * frame.time_base) if frame.time_base else 0
            shown_until, damaged = round(now + (shown_for or self._clock.period), 6), damaged - 1
            yield Frame(name, now).add(display.picture(frame))
        if display is None:
            raise SourceError("none of its video could be decoded")
        yield End(shown_until)

    def picture_at(self, moment: float) -> NDArray[np.uint8]:
        shown, may_seek = None, not self._clock.may_jump and moment > _WORTH_SEEKING
        for item in self.items():
            if isinstance(item, Frame | End) and shown and item.time > moment + 1e-3:
                return shown[Decoded].pixels().rgb
            if isinstance(item, Frame):
                if may_seek and self._container.duration:  # the first frame has set the clock
                    start = (self._container.start_time or 0) + (moment - 1) * av.time_base
                    self._container.seek(int(min(start, self._container.duration)))
                shown, may_seek = item, False
        raise SourceError(f"the video ends before {moment:g} s")

    def _stamp(self, frame: av.VideoFrame) -> float | None:
        if self._by_arrival:
            return time.monotonic()
        stamp, unit = frame.best_effort_timestamp, self._stream.time_base
        return None if stamp is None or not unit else float(stamp * unit)

    def _frames(self) -> Iterator[av.VideoFrame | None]:
        """Frames in display order, and None for each packet that is too damaged to decode."""
        cause, origin = None, (self._container.start_time or 0) / av.time_base
        try:
            # Every stream is read, because a film's sound may run on after its last frame.
            for packet in self._container.demux():
                if packet.pts is not None and packet.time_base:
                    until = float((packet.pts + (packet.duration or 0)) * packet.time_base)
                    self._read_until = max(self._read_until, until - min(origin, 0))
                if packet.stream.index == self._stream.index:
                    yield from self._decode(packet)
        except av.FFmpegError as error:
            cause = cause_of(error)
        if cause:
            raise SourceError(f"reading stopped: {cause}")
        stated = None if self._clock.may_jump else self._duration
        if stated and 0 < self._read_until < stated - _SHORTFALL:
            raise SourceError(f"it is cut off after {self._read_until:.1f} of {stated:.1f} seconds")

    def _decode(self, packet: av.Packet) -> list[av.VideoFrame] | list[None]:  # type: ignore[type-arg]
        try:
            return self._stream.decode(packet)
        except av.FFmpegError:
            return [None]
