"""Keeps packets as they were coded, in groups that start at a keyframe, to cut clips from."""

import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction

import av

from streamproc import Frame, Input, Part
from streamproc_stages.decode.packets import Packet, Track

_SHORTEST = 0.5  # seconds, for codecs in which every frame is a keyframe
_MOST_BYTES = 32 << 20


@dataclass(frozen=True, eq=False)
class Reel(Part):
    """It comes in a frame of its own, after its pictures, and stays in the runner."""

    track: Track
    packets: tuple[tuple[Packet, float, float], ...]
    """Each with the times at which it is shown and decoded."""

    @property
    def start(self) -> float:
        return self.packets[0][1]

    @property
    def end(self) -> float:
        return max(shown for _, shown, _ in self.packets) + self.track.period

    @property
    def nbytes(self) -> int:
        return sum(packet.size for packet, *_ in self.packets)


class Winder:
    def __init__(self, source: Input, track: Track) -> None:
        self._name, self._track = source.name, track
        self._packets: list[tuple[Packet, float, float]] = []
        self._bytes = self._count = 0

    def add(
        self, packet: Packet, arrived: float, origin: float | None, now: float
    ) -> Iterator[Frame]:
        """`origin` is the timestamp of time zero, if there are timestamps."""
        track, ticks = self._track, packet.dts if packet.pts is None else packet.pts
        if track.is_timed_by_arrival:
            shown = decoded = arrived
        elif ticks is None or not track.unit:
            shown = decoded = self._count * track.period
        else:
            shown = float(ticks * track.unit)
            decoded = shown if packet.dts is None else float(packet.dts * track.unit)
        self._count += 1
        is_long = self._packets and abs(shown - self._packets[0][1]) >= _SHORTEST
        if (packet.is_keyframe and is_long) or self._bytes > _MOST_BYTES:
            yield from self.close(origin, now)
        if packet.size and (self._packets or packet.is_keyframe):
            self._packets.append((packet, shown, decoded))
            self._bytes += packet.size

    def close(self, origin: float | None, now: float) -> Iterator[Frame]:
        packets, self._packets, self._bytes = self._packets, [], 0
        if packets:
            zero = origin or 0
            timed = tuple(
                (packet, shown - zero, decoded - zero) for packet, shown, decoded in packets
            )
            yield Frame(self._name, now).add(Reel(self._track, timed))


def splice(reels: Sequence[Reel]) -> tuple[str, bytes]:
    """The media type and the bytes of a video file that holds `reels`, which share one track."""
    template, file = reels[0].track.template, io.BytesIO()
    assert template
    is_usual = template.codec_context.codec.canonical_name in ("h264", "hevc", "av1", "vp9")
    with av.open(file, "w", format="mp4" if is_usual else "matroska") as container:
        stream = container.add_stream_from_template(template, opaque=True)
        unit, latest = Fraction(1, 90_000), -(1 << 62)
        for packet, shown, decoded in (timed for reel in reels for timed in reel.packets):
            copy = av.Packet(bytes(packet))
            latest = max(round((decoded - reels[0].start) / unit), latest + 90)
            copy.dts, copy.pts = latest, max(round((shown - reels[0].start) / unit), latest)
            copy.duration = round(reels[0].track.period / unit)
            copy.time_base, copy.is_keyframe, copy.stream = unit, packet.is_keyframe, stream
            container.mux(copy)
    return "video/mp4" if is_usual else "video/x-matroska", file.getvalue()
