"""Takes the video's packets out of an open container."""

import io
import time
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from typing import TYPE_CHECKING, Any

import av
from av.container import InputContainer
from av.format import Flags
from av.stream import Disposition

from streamproc import MAX_PIXELS, SourceError, cores
from streamproc_stages.decode.container import cause_of

if TYPE_CHECKING:
    Packet = av.Packet[Any]
else:
    Packet = av.Packet

_FULL_HD = 1920 * 1088
_SHORTFALL = 2.0  # seconds by which a long, whole file may end before its stated time
_CLOCKLESS = ("mpjpeg", "mjpeg", "jpeg_pipe")  # FFmpeg invents their frame rate


@dataclass(eq=False)
class Track:
    """A run of packets with one decoder and one clock. It outlives its container."""

    decoder: av.VideoCodecContext
    unit: Fraction | None
    """Seconds per step of a timestamp."""
    period: float
    pixel_aspect: float
    duration: float | None
    is_live: bool
    may_jump: bool
    is_timed_by_arrival: bool
    template: av.VideoStream | None = None
    """To copy the packets into another container with."""
    burst: float = 0
    """Seconds of video that are sent at once."""
    gap: float | None = None
    """Seconds that are missing between the previous track and this one, if that is known."""


class Demuxer:
    def __init__(
        self, container: InputContainer, is_live: bool, number: int = 0, for_copying: bool = False
    ) -> None:
        """`number` chooses among the video streams, counting from 1."""
        films = [
            own for own in container.streams.video if not own.disposition & Disposition.attached_pic
        ]
        if number > len(films) > 0:
            raise SourceError(f"it has no video stream {number}, only {len(films)}")
        stream = films[number - 1] if number and films else container.streams.best("video")
        if not isinstance(stream, av.VideoStream) or stream.disposition & Disposition.attached_pic:
            raise SourceError("it holds no video")
        if (decoder := stream.codec_context) is None:
            raise SourceError("its video is in a codec that cannot be decoded")
        if decoder.width * decoder.height > MAX_PIXELS:
            raise SourceError(f"its frames have more than {MAX_PIXELS:,} pixels")
        decoder.options = {"max_pixels": str(MAX_PIXELS)}
        # Frame threads hold frames back, which a live source cannot afford.
        decoder.thread_type = "SLICE" if is_live else "AUTO"
        if cores() <= 2 and decoder.width * decoder.height <= _FULL_HD:
            decoder.thread_count = 1  # more would only push aside the threads of the other stages
        self._container, self._stream = container, stream
        self.track = Track(
            decoder,
            unit=Fraction(unit.numerator, unit.denominator) if (unit := stream.time_base) else None,
            period=1 / float(stream.guessed_rate or stream.average_rate or 25),
            pixel_aspect=float(stream.sample_aspect_ratio or 1),
            duration=container.duration / av.time_base
            if container.duration and not is_live
            else None,
            is_live=is_live,
            may_jump=is_live or bool(Flags(container.format.flags) & Flags.ts_discont),
            is_timed_by_arrival=is_live and container.format.name in _CLOCKLESS,
        )
        if for_copying:
            holder = av.open(io.BytesIO(), "w", format="nut")
            self.track.template = holder.add_stream_from_template(stream, opaque=True)

    def packets(self, patience: float | None = None) -> Iterator[Packet]:
        """The last is empty. `patience` is the seconds for which sound alone may come."""
        cause, until, heard, read = None, 0.0, time.monotonic(), 0
        origin = min((self._container.start_time or 0) / av.time_base, 0)
        try:
            # Every stream is read, because a film's sound may run on after its last frame.
            for packet in self._container.demux():
                if packet.pts is not None and packet.time_base:
                    ends = (packet.pts + (packet.duration or 0)) * float(packet.time_base)
                    until = max(until, ends - origin)
                if packet.stream is self._stream:
                    read = (packet.pos or 0) + packet.size
                    yield packet
                    heard = time.monotonic()
                elif patience and time.monotonic() - heard > patience:
                    raise SourceError("its video has stopped")
        except av.FFmpegError as error:
            # A saved MJPEG stream ends with the boundary before a frame that never came.
            is_whole = (
                self._container.format.name == "mpjpeg"
                and 0 < (self._container.size or 0) < read + 999
            )
            cause = None if is_whole else cause_of(error)
        if cause:  # outside the handler, so that the URL is not kept as its context
            raise SourceError(f"reading stopped: {cause}")
        stated = None if self.track.may_jump else self.track.duration
        if stated and 0 < until < stated - min(_SHORTFALL, 0.6 + stated / 100):
            raise SourceError(f"it is cut off after {until:.1f} of {stated:.1f} seconds")

    def jump(self, stamp: float) -> None:
        """Go to about that timestamp. Most formats go to the keyframe before it."""
        self._container.seek(round(stamp / (self.track.unit or 1)), stream=self._stream)

    def seek(self, moment: float) -> None:
        """Go to a keyframe before `moment`, if the format lets that be found."""
        if self._container.duration and not self.track.may_jump:
            start = (self._container.start_time or 0) + (moment - 1) * av.time_base
            self._container.seek(int(min(start, self._container.duration)))
