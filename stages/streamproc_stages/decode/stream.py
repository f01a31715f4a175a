"""Plays a feed, and says when it is lost, when it is back, and what was skipped."""

import time
from collections.abc import Iterator
from contextlib import closing

from streamproc import Decoded, Frame, Input, Item, Pulse, SourceError, SourceLost, SourceReady
from streamproc_stages.decode.feed import Feed
from streamproc_stages.decode.player import Player
from streamproc_stages.decode.receiver import Arrival, Closed, Receiver
from streamproc_stages.memory import release_free_memory

_PULSE = 0.5  # seconds
_LONGEST_UNDECODABLE = 15.0  # seconds, which must outlast the wait for a keyframe
_BURST_WAIT = 0.05  # seconds, in which what was buffered while connecting comes in
_LONGEST_BUFFER = 10.0


class Stream:
    def __init__(self, feed: Feed, max_lag: float) -> None:
        self._feed, self._max_lag = feed, max_lag
        self._source: Input = feed.source
        self._player = Player(feed.source, feed.lines)
        self._is_ready: bool | None = None
        self._is_skipping = False
        self._decoded_at = self._pulsed_at = time.monotonic()

    def items(self) -> Iterator[Item]:
        with closing(Receiver(self._feed, self._max_lag)) as self._receiver:
            while True:
                entry = self._receiver.get(_PULSE)
                if isinstance(entry, Arrival):
                    yield from self._play(entry)
                elif entry is None:
                    yield from self._check_silence()
                elif not entry.is_final:
                    yield from self._lose(entry.cause or "the stream ended")
                else:
                    yield from self._finish(entry)
                    return
                if time.monotonic() - self._pulsed_at >= _PULSE:
                    yield self._pulse()

    def _pulse(self) -> Pulse:
        self._pulsed_at = time.monotonic()
        return Pulse(self._player.wall.zero)

    def _finish(self, closed: Closed) -> Iterator[Item]:
        if closed.cause:
            raise SourceError(closed.cause)
        yield from self._player.finish()

    def _play(self, arrival: Arrival) -> Iterator[Item]:
        player, track, arrived = self._player, arrival.track, arrival.time
        if track is not player.track:
            release_free_memory()
            if arrival.follows_a_drop:
                track.gap = None
            yield from player.load(track)
            self._decoded_at = time.monotonic()
            if track.is_live:
                self._count_on()
                time.sleep(_BURST_WAIT)
        elif arrival.follows_a_drop:
            player.miss()
        if not track.is_live:
            yield from player.play(arrival.packet)
            return
        # Decoding alone is quick, so skipping the rest soon catches up.
        lag = time.time() - arrived - track.burst
        self._is_skipping = lag > self._max_lag * (0.5 if self._is_skipping else 1)
        before = player.decoded
        sent = arrived if before else arrived - self._lead(arrival)
        for item in player.play(arrival.packet, sent, self._is_skipping):
            if not self._is_ready:
                yield self._pulse()
                if isinstance(item, Frame) and Decoded in item:
                    self._is_ready = True
                    yield SourceReady(source=self._source.name, time=round(item.time, 3))
            yield item
        if player.decoded > before:
            self._decoded_at = time.monotonic()
        elif time.monotonic() - self._decoded_at > _LONGEST_UNDECODABLE + track.burst:
            self._decoded_at = time.monotonic()
            self._receiver.reconnect()
            yield from self._lose("its video cannot be decoded")

    def _lead(self, arrival: Arrival) -> float:
        """How long the packet had been buffered, going by the newest one."""
        newest, track = self._receiver.newest, arrival.track
        if not newest or newest.track is not track or track.is_timed_by_arrival or not track.unit:
            return 0
        ahead = float(((newest.packet.pts or 0) - (arrival.packet.pts or 0)) * track.unit)
        lead = ahead - (newest.time - arrival.time)
        return lead if 0 < lead < _LONGEST_BUFFER + track.burst else 0

    def _count_on(self) -> None:
        after, clock = self._source.after, self._source.clock
        if self._player.wall.zero is None and after is not None and clock is not None:
            self._player.go_on_from(after, clock)

    def _check_silence(self) -> Iterator[Item]:
        """Reads from a pipe or a device never time out, and others take their time."""
        if newest := self._receiver.newest:
            patience = self._feed.stall + 2 * newest.track.burst
            is_lost = newest.track.is_live and time.time() - newest.time > patience
        else:
            is_lost = (
                bool(self._source.live) and time.monotonic() - self._decoded_at > self._feed.timeout
            )
        if is_lost:
            yield from self._lose("no data arrived in time")

    def _lose(self, cause: str) -> Iterator[Item]:
        if self._is_ready is not False:
            self._is_ready = False
            self._count_on()
            if self._player.wall.zero is None:
                self._player.go_on_from(0.0, time.time())
            yield self._pulse()
            now = round(self._player.watched_until, 3)
            yield SourceLost(source=self._source.name, time=now, cause=cause)
