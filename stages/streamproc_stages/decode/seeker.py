"""Reads a video file here and there, without opening it again each time."""

from collections.abc import Iterator
from contextlib import suppress
from math import inf

import av

from streamproc import End, Frame, Input, Item, SourceError
from streamproc_stages.decode.container import open_file
from streamproc_stages.decode.packets import Demuxer
from streamproc_stages.decode.player import Player, play_file

_SLACK, _EARLY = 1e-3, 0.02  # seconds
_STEADY = 1.5  # seconds by which a file with no jump in its timestamps may misstate its length


class Seeker:
    """For one thread, and one read at a time."""

    def __init__(self, source: Input, lines: int, video: int, seconds: float) -> None:
        """`seconds` is how long it is known to play for."""
        self._source, self._lines, self._video = source, lines, video
        self._container = open_file(source.location)
        self._demuxer = Demuxer(self._container, False, video)
        track = self._demuxer.track
        track.decoder.thread_count = 1  # frame threads would have to fill up after each jump
        player = Player(source, lines)
        list(player.load(track))
        for packet in self._demuxer.packets():
            if any(isinstance(item, Frame) for item in player.play(packet)):
                break
        is_steady = track.duration and (
            not track.may_jump or abs(track.duration - seconds) < _STEADY
        )
        self._origin = player.origin if is_steady else None
        self._playing: Iterator[Item] = iter(())
        self._wanted = self._latest = inf
        self._run_up = 0.0 if is_steady else inf
        """Seconds that are usually decoded after a jump, before the wanted frame."""

    def close(self) -> None:
        self._playing = iter(())
        self._container.close()

    def frame(self, time: float) -> Frame | None:
        """The first from `time` on. It plays on from the last one, where that beats a jump."""
        if not _SLACK < time - self._latest <= self._run_up:
            self._playing = self.items(time)
        self._wanted, self._latest = time, inf
        for item in self._playing:
            if isinstance(item, Frame) and item.time >= time - _SLACK:
                self._latest = item.time
                return item
        return None

    def items(self, start: float) -> Iterator[Item]:
        """Its frames from `start` on, and its `End`."""
        latest, self._wanted, self._latest = None, start, inf
        try:
            for item in self._from_before(start):
                if isinstance(item, Frame) and item.time >= start - _SLACK:
                    latest = item.time
                if latest is not None:
                    yield item
        except SourceError:
            if latest is None:
                raise
            yield End(latest, "failed")  # it is cut off

    def _from_before(self, start: float) -> Iterator[Item]:
        for lead in () if self._origin is None else (0, 2, 12):
            with suppress(av.FFmpegError):
                items = self._after_a_jump(start, lead)
                first = next((item for item in items if isinstance(item, Frame)), None)
                if first and first.time <= start + _SLACK:
                    self._run_up += (start - first.time - self._run_up) / 4
                    yield first
                    yield from items
                    return
        with open_file(self._source.location) as container:
            yield from play_file(
                Demuxer(container, False, self._video), self._source, self._lines, 0
            )

    def _after_a_jump(self, start: float, lead: float) -> Iterator[Item]:
        track, player, origin = (
            self._demuxer.track,
            Player(self._source, self._lines),
            self._origin or 0,
        )
        self._demuxer.jump(origin + start - lead)
        yield from player.load(track, origin)
        is_hurrying = has_keyframe = False
        track.decoder.skip_frame = "DEFAULT"
        for packet in self._demuxer.packets():
            if not (has_keyframe := has_keyframe or packet.is_keyframe):
                continue
            # A frame that is too early, and that no other is built on, need not be decoded.
            ticks, unit = packet.pts, track.unit
            shown = float(ticks * unit) - origin if ticks is not None and unit else inf
            if is_hurrying != (is_hurrying := shown < self._wanted - _EARLY):
                track.decoder.skip_frame = "NONREF" if is_hurrying else "DEFAULT"
            yield from player.play(packet)
        if player.decoded:
            yield from player.finish()
