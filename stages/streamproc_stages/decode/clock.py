"""Turns a stream's timestamps into seconds from its first frame, as a player counts them."""

from dataclasses import dataclass

_LONGEST_STEP = 10.0  # seconds; beyond this, a stream that may jump has jumped
_REORDERING = 1.0  # a smaller step back is a misordered stamp, not a new clock


@dataclass
class Clock:
    period: float
    """Seconds per frame, for frames with no usable timestamp."""
    may_jump: bool
    """False for formats such as MP4, where a long step is a frame that was shown for long."""
    _origin: float | None = None
    _last: float | None = None

    def time_of(self, stamp: float | None) -> float:
        """The next frame's time, which is always later than the last one's."""
        expected = 0.0 if self._last is None else self._last + self.period
        if stamp is None:
            self._last = expected
            return round(expected, 6)
        if self._origin is None:
            self._origin = stamp - expected
        step = stamp - self._origin - expected
        if step < -_REORDERING or (self.may_jump and step > _LONGEST_STEP):
            self._origin = stamp - expected
        time = stamp - self._origin
        self._last = time if self._last is None else max(time, self._last + 1e-4)
        return round(self._last, 6)
