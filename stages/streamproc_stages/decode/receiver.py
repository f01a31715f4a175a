"""Receives a feed on a thread of its own, so that a slow decoder never holds up a live sender."""

import threading
import time
from collections import deque
from contextlib import closing
from dataclasses import dataclass

from streamproc import SourceError
from streamproc_stages.decode.container import Refused
from streamproc_stages.decode.feed import Feed
from streamproc_stages.decode.packets import Packet, Track

_MOST_BYTES, _MOST_FINITE_BYTES = 64 << 20, 4 << 20
_PACKET_COST = 1000  # bytes of memory besides its data
_FIRST_PAUSE, _LONGEST_PAUSE, _LONGEST_WHEN_REFUSED = 0.25, 1.5, 60.0


@dataclass(frozen=True)
class Arrival:
    track: Track
    packet: Packet
    time: float
    """Unix time."""
    follows_a_drop: bool = False


@dataclass(frozen=True)
class Closed:
    """A connection has ended."""

    cause: str | None
    is_final: bool


class Receiver:
    def __init__(self, feed: Feed, max_lag: float) -> None:
        self._feed, self._max_lag = feed, max_lag
        self._waiting: deque[Arrival | Closed] = deque()
        self._bytes = 0
        self._changed = threading.Condition()
        self._stopped, self._reconnect = threading.Event(), threading.Event()
        self.newest: Arrival | None = None
        self._thread = threading.Thread(target=self._run, name="receive", daemon=True)
        self._thread.start()

    def get(self, timeout: float) -> Arrival | Closed | None:
        with self._changed:
            if not self._changed.wait_for(lambda: self._waiting, timeout):
                return None
            entry = self._waiting.popleft()
            self._bytes -= _size(entry)
            self._changed.notify_all()
            return entry

    def reconnect(self) -> None:
        if self._feed.can_reconnect:
            self._reconnect.set()

    def close(self) -> None:
        """A thread that hangs in a read ends when that times out, and is not waited for."""
        with self._changed:
            self._stopped.set()
            self._changed.notify_all()
        self._thread.join(0.2)

    def _run(self) -> None:
        pause, retries = _FIRST_PAUSE, self._feed.is_worth_waiting_for
        with closing(self._feed):
            while True:
                cause, longest, before = None, _LONGEST_PAUSE, self.newest
                try:
                    self._receive()
                except SourceError as error:
                    cause = str(error)
                    longest = _LONGEST_WHEN_REFUSED if isinstance(error, Refused) else longest
                except Exception as error:  # its text may hold the URL
                    cause = f"it could not be read ({type(error).__name__})"
                if self.newest and self.newest is not before:
                    pause, retries = _FIRST_PAUSE, self.newest.track.is_live
                is_final = not (retries and self._feed.can_reconnect)
                self._put(Closed(cause, is_final))
                if is_final or self._stopped.wait(pause):
                    return
                pause = min(2 * pause, longest)

    def _receive(self) -> None:
        self._reconnect.clear()
        with closing(self._feed.connect()) as packets:
            for track, packet in packets:
                if self._stopped.is_set() or self._reconnect.is_set():
                    return
                dropped = track.is_live and self._drop_backlog(track, packet)
                self.newest = Arrival(track, packet, time.time(), dropped)
                self._put(self.newest)

    def _drop_backlog(self, track: Track, packet: Packet) -> bool:
        """If even decoding cannot keep up, start afresh at a keyframe."""
        with self._changed:
            oldest = next((e.time for e in self._waiting if isinstance(e, Arrival)), time.time())
            is_hopeless = time.time() - oldest > 1.5 * self._max_lag + track.burst
            if not (is_hopeless and packet.is_keyframe) and self._bytes < _MOST_BYTES:
                return False
            self._waiting = deque([e for e in self._waiting if isinstance(e, Closed)][:1])
            self._bytes = 0
            return True

    def _put(self, entry: Arrival | Closed) -> None:
        with self._changed:
            if isinstance(entry, Closed):
                if not entry.is_final and self._waiting and isinstance(self._waiting[-1], Closed):
                    return
            elif not entry.track.is_live:
                self._changed.wait_for(
                    lambda: self._bytes < _MOST_FINITE_BYTES or self._stopped.is_set()
                )
            self._waiting.append(entry)
            self._bytes += _size(entry)
            self._changed.notify_all()


def _size(entry: Arrival | Closed) -> int:
    return entry.packet.size + _PACKET_COST if isinstance(entry, Arrival) else 0
