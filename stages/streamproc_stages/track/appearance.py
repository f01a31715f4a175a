"""An open appearance, and its two events."""

from dataclasses import dataclass
from typing import Any, Literal

from streamproc import Appeared, Disappeared, Frame, content_id
from streamproc_stages.track.follower import Seen

_DIGITS = 6


@dataclass
class Appearance:
    source: str
    noticed: float
    start: float
    latest: list[Seen]
    """The instances when it was last seen, best first."""
    best: Seen
    lost_at: float | None = None
    """The time of the first frame without it, unless it has been seen since."""

    @classmethod
    def begin(cls, frame: Frame, instances: list[Seen]) -> "Appearance":
        return cls(frame.source, frame.time, frame.time, instances, instances[0])

    def see(self, instances: list[Seen]) -> None:
        self.latest, self.lost_at = instances, None
        self.best = max(self.best, instances[0], key=lambda seen: seen.sighting.score)

    def appeared(self) -> Appeared:
        return Appeared(time=round(self.noticed, 3), **self._fields())

    def disappeared(
        self, now: float, reason: Literal["gone", "ended", "failed", "interrupted"]
    ) -> Disappeared:
        """It ended when it was lost, or else `now`, for `reason`."""
        end = round(max(now, self.noticed) if self.lost_at is None else self.lost_at, 3)
        reason = reason if self.lost_at is None else "gone"
        return Disappeared(
            time=end, start=round(self.start, 3), end=end, reason=reason, **self._fields()
        )

    def _fields(self) -> dict[str, Any]:
        sighting = self.best.sighting
        return {
            "source": self.source,
            "appearance": content_id(self.source, sighting.query, self.noticed),
            "query": sighting.query,
            "score": round(sighting.score, _DIGITS),
            "box": self.best.pixels.box(sighting.outline),
        }
