"""Decodes one input's packets into timed frames, and accounts for the time without any."""

from collections.abc import Iterator

import av

from streamproc import End, Frame, Input, Item, Opened, SourceError, Unwatched
from streamproc_stages.decode.clock import Clock, WallClock
from streamproc_stages.decode.packets import Demuxer, Packet, Track
from streamproc_stages.decode.picture import Display
from streamproc_stages.decode.reel import Winder

_WORTH_SEEKING = 5.0  # seconds
_LONGEST_DISTRUST = 3.0  # seconds; some streams mend gradually, with no keyframe
_SHORTEST_GAP = 1.0  # seconds without a live frame that are no mere unevenness


class Player:
    _clock: Clock
    _winder: Winder

    def __init__(self, source: Input, lines: int | None) -> None:
        self._source, self._lines = source, lines
        is_resumed = source.after is not None and source.clock is None
        self._examined_until = source.after or 0 if is_resumed else -1
        self.track: Track | None = None
        self.wall = WallClock()
        self.watched_until = self._decoded_until = 0.0
        self.decoded = 0
        """How many frames of the track have come out."""
        self._is_open = self._has_missed = False

    def go_on_from(self, time: float, clock: float) -> None:
        """Count a live source's time on from an earlier one."""
        self.watched_until = self._decoded_until = time
        self.wall.note(time, clock + time)

    def load(self, track: Track, origin: float | None = None) -> Iterator[Item]:
        """With the timestamp of time zero as `origin`, playing may start anywhere."""
        if self.track:
            yield from self._winder.close(self._clock.origin, self.watched_until)
        self.track, self.decoded = track, 0
        self._clock, self._winder = (
            Clock(track.period, track.may_jump and origin is None, origin=origin),
            Winder(self._source, track),
        )
        self._usual_step, self._has_erred = track.period, False
        self._damaged_at: float | None = None

    @property
    def origin(self) -> float | None:
        return self._clock.origin

    def miss(self) -> None:
        """Packets have been dropped."""
        self._has_missed = self._has_erred = True
        if self.track:
            self.track.decoder.flush_buffers()

    def play(self, packet: Packet, arrived: float = 0, skip: bool = False) -> Iterator[Item]:
        """`arrived` is a Unix time. With `skip`, the frames are decoded but not passed on."""
        assert self.track
        try:
            frames = self.track.decoder.decode(packet)
        except av.FFmpegError:
            frames, self._has_erred = [], True
        if self.track.template:
            yield from self._winder.add(packet, arrived, self._clock.origin, self.watched_until)
        for frame in frames:
            now = self._time(self.track, frame, arrived)
            if not self._is_sound(frame, now) or skip:
                self._has_missed = True
            elif self.track.is_live or now > self._examined_until:
                yield from self._account(now)
                self.watched_until = self._decoded_until
                yield Frame(self._source.name, now).add(self._display.picture(frame))
            else:
                self.watched_until, self._has_missed = self._decoded_until, False

    def finish(self) -> Iterator[Item]:
        if not self._decoded_until:
            raise SourceError("none of its video could be decoded")
        yield from self._account(self._decoded_until)
        yield from self._winder.close(self._clock.origin, self._decoded_until)
        yield End(self._decoded_until)

    def _time(self, track: Track, frame: av.VideoFrame, arrived: float) -> float:
        zero = self.wall.zero
        by_the_wall = None if zero is None else arrived - zero - track.burst * bool(self.decoded)
        if not self.decoded:
            self._display = Display(frame, track.pixel_aspect, self._lines)
            known = self._decoded_until + (track.gap or 0)
            is_late = track.gap is None and (by_the_wall or 0) > known + min(track.burst, 1.25)
            self._clock.start = by_the_wall or 0 if is_late else known
            self._has_missed |= self._clock.start > self._decoded_until
        ticks = frame.best_effort_timestamp
        stamp = None if ticks is None or not track.unit else float(ticks * track.unit)
        now = self._clock.time_of(arrived if track.is_timed_by_arrival else stamp, by_the_wall)
        if track.is_live:
            step = now - self._decoded_until + track.period
            self._has_missed |= step > max(_SHORTEST_GAP + track.period, 3 * self._usual_step)
            self._usual_step += 0.2 * (min(step, 5) - self._usual_step) * bool(self.decoded)
            self.wall.note(now, arrived)
        shown_for = float(frame.duration * track.unit) if track.unit else 0
        self._decoded_until = round(now + (shown_for or track.period), 6)
        self.decoded += 1
        return now

    def _is_sound(self, frame: av.VideoFrame, now: float) -> bool:
        """Damage spreads to the frames that follow, up to the next keyframe."""
        if frame.key_frame and not frame.is_corrupt:
            self._damaged_at = None
        elif self._damaged_at is None and (self._has_erred or frame.is_corrupt):
            self._damaged_at = now
        self._has_missed |= self._has_erred
        self._has_erred = False
        return self._damaged_at is None or now > self._damaged_at + _LONGEST_DISTRUST

    def _account(self, now: float) -> Iterator[Item]:
        assert self.track
        if not self._is_open:
            self._is_open = True
            yield Opened(self.track.duration)
        start, end = round(self.watched_until, 3), round(now, 3)
        if self._has_missed and end > start + self.track.period / 2:
            yield Unwatched(source=self._source.name, time=start, start=start, end=end)
        self._has_missed = False


def play_file(demuxer: Demuxer, source: Input, lines: int | None, start: float) -> Iterator[Item]:
    """Its items from a little before `start` on, after the first frame, which sets the clock."""
    player, must_seek = Player(source, lines), start > _WORTH_SEEKING
    yield from player.load(demuxer.track)
    for packet in demuxer.packets():
        yield from player.play(packet)
        if must_seek and player.decoded and packet.size:
            demuxer.seek(start)
            must_seek = False
    yield from player.finish()
