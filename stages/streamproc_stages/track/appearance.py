"""An open appearance, its two events, and what the journal keeps of it."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

from streamproc import Appeared, Disappeared, Frame, Item, Ongoing, Sighted, Still, content_id
from streamproc_stages.track.follower import Seen

_DIGITS = 6

Reason = Literal["gone", "ended", "failed", "interrupted"]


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
    _pictured: Seen | None = field(default=None, init=False)

    @classmethod
    def begin(cls, frame: Frame, instances: list[Seen]) -> "Appearance":
        return cls(frame.source, frame.time, frame.time, instances, instances[0])

    def see(self, instances: list[Seen]) -> None:
        self.latest, self.lost_at = instances, None
        self.best = max(self.best, instances[0], key=lambda seen: seen.sighting.score)

    def opening(self) -> Iterator[Item]:
        yield self.sighted(self.noticed)
        yield from self._still()
        yield Appeared(time=round(self.noticed, 3), **self._fields())

    def closing(self, now: float, reason: Reason) -> Iterator[Item]:
        yield from self._still()
        yield self._disappeared(now, reason)

    def ongoing(self, now: float) -> Ongoing:
        return Ongoing(self._disappeared(now, "interrupted"))

    def sighted(self, time: float, instances: list[Seen] | None = None) -> Sighted:
        instances = instances or self.latest
        outlines = [seen.pixels.as_displayed(seen.sighting.outline).round(1) for seen in instances]
        return Sighted(
            self._id,
            round(time, 3),
            instances[0].pixels.displayed,
            tuple(tuple(map(tuple, outline.tolist())) for outline in outlines),
            tuple(round(seen.sighting.score, _DIGITS) for seen in instances),
        )

    @property
    def _id(self) -> str:
        return content_id(self.source, self.best.sighting.query, self.noticed)

    def _still(self) -> Iterator[Still]:
        if self._pictured is not self.best:
            self._pictured = self.best
            yield Still(self._id, round(self.best.time, 3), self.best.pixels)

    def _disappeared(self, now: float, reason: Reason) -> Disappeared:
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
            "appearance": self._id,
            "query": sighting.query,
            "score": round(sighting.score, _DIGITS),
            "box": self.best.pixels.box(sighting.outline),
        }
