"""Cuts a short clip around each appearance."""

import logging
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field

import av

from streamproc import (
    Appeared,
    Disappeared,
    End,
    Event,
    Evidence,
    Frame,
    Item,
    StreamStage,
    option,
)
from streamproc_stages.decode.reel import Reel, splice

_MOST_BYTES = 256 << 20
_LATE = 5.0  # seconds by which an event may follow the packets of its time


@dataclass(kw_only=True)
class Clipper(StreamStage):
    """Keep a clip of each appearance in the journal, copied from the packets, without sound.

    A clip starts and ends at keyframes, so it can be a little longer than asked for.
    """

    needs = (Reel,)

    margin: float = option(2.0, "Seconds before and after the appearance.", least=0, most=60)
    longest: float = option(20.0, "Most seconds of the appearance itself.", least=0, most=600)

    _reels: deque[Reel] = field(default_factory=deque, init=False)
    _spans: dict[str, tuple[float, float]] = field(default_factory=dict, init=False)

    def on_event(self, event: Event) -> Iterator[Item]:
        yield event
        if isinstance(event, Appeared):
            self._spans[event.appearance] = event.time, event.time + self.longest
        elif isinstance(event, Disappeared) and event.appearance in self._spans:
            self._spans[event.appearance] = event.start, min(event.end, event.start + self.longest)

    def on_frame(self, frame: Frame) -> Iterator[Item]:
        self._reels.append(frame[Reel])
        yield from self._cut(frame[Reel].end)
        needed = min([frame[Reel].end - _LATE, *(start for start, _ in self._spans.values())])
        while self._reels[0].end < needed - self.margin - _LATE:
            self._reels.popleft()
        while len(self._reels) > 1 and sum(reel.nbytes for reel in self._reels) > _MOST_BYTES:
            self._reels.popleft()

    def on_end(self, end: End) -> Iterator[Item]:
        return self._cut(float("inf"))

    def _cut(self, now: float) -> Iterator[Evidence]:
        for appearance, (start, end) in list(self._spans.items()):
            if now < end + self.margin:
                continue
            del self._spans[appearance]
            around = [
                r
                for r in self._reels
                if start - self.margin < r.end and r.start < end + self.margin
            ]
            # One file holds one track: the one in which it appeared.
            track = next((reel.track for reel in around if reel.end > start), None)
            if reels := [reel for reel in around if reel.track is track]:
                try:
                    yield Evidence(appearance, "clip", round(reels[0].start, 3), *splice(reels))
                except (av.FFmpegError, ValueError) as error:
                    logging.getLogger("streamproc").warning("no clip could be cut: %s", error)
