"""Turns a stream's timestamps into seconds from its first frame, as a player counts them."""

from collections import deque
from dataclasses import dataclass, field

_LONGEST_STEP = 10.0  # seconds; beyond this, a stream that may jump has jumped
_REORDERING = 1.0  # a smaller step back is a misordered stamp, not a new clock
_JITTER = 2.0  # seconds by which a live frame may come early
_MEMORY = 30.0  # seconds of frames from which the wall clock is estimated


@dataclass
class Clock:
    period: float
    """Seconds per frame, for frames with no usable timestamp."""
    may_jump: bool
    """False for formats such as MP4, where a long step is a frame that was shown for long."""
    start: float = 0.0
    """The first frame's time."""
    origin: float | None = None
    """The timestamp of time zero."""
    _last: float | None = None

    def time_of(self, stamp: float | None, by_the_wall: float | None = None) -> float:
        """The next frame's time, which is always later than the last one's.

        For a live frame, `by_the_wall` is its time as judged by its arrival. That tells a gap
        from a jump in the timestamps, and says how long a jump really took.
        """
        expected = self.start if self._last is None else self._last + self.period
        if stamp is None:
            self._last = expected
            return round(expected, 6)
        if self.origin is None:
            self.origin = stamp - expected
        late = 0.0 if by_the_wall is None else max(by_the_wall - expected, 0)
        longest = _LONGEST_STEP if by_the_wall is None else late + _JITTER
        step = stamp - self.origin - expected
        if step < -_REORDERING or (self.may_jump and step > longest):
            self.origin = stamp - expected - late
        time = stamp - self.origin
        self._last = time if self._last is None else max(time, self._last + 1e-4)
        return round(self._last, 6)


@dataclass
class WallClock:
    """The Unix time of a live source's time zero, going by its promptest recent frame.

    Frames come in bursts, and a camera's clock drifts by up to a minute a week.
    """

    _promptest: deque[tuple[float, float]] = field(default_factory=deque)

    @property
    def zero(self) -> float | None:
        return self._promptest[0][1] if self._promptest else None

    def note(self, time: float, arrived: float) -> None:
        while self._promptest and self._promptest[-1][1] >= arrived - time:
            self._promptest.pop()
        self._promptest.append((time, arrived - time))
        while self._promptest[0][0] < time - _MEMORY:
            self._promptest.popleft()
