"""How each source is doing, for the progress bar, the metrics and the health check."""

import time
from collections import Counter
from dataclasses import dataclass, field

from streamproc.core.events import Appeared, Disappeared, Event, SourceLost, SourceReady, Unwatched
from streamproc.core.passes import Reached


@dataclass
class SourceStatus:
    name: str
    state: str = "waiting"
    """waiting, watching, lost, ended, failed or interrupted."""
    cause: str | None = None
    reached: Reached = field(default_factory=Reached)
    began: float = 0
    """The time at which this run took it up."""
    unwatched: float = 0
    """Seconds."""
    events: Counter[str] = field(default_factory=Counter)
    """How many of each kind."""
    showing: set[str] = field(default_factory=set)
    """The queries that are on screen."""
    picture: tuple[float, bytes] | None = None
    """The time of a recent frame, and a small JPEG of it."""

    @property
    def is_done(self) -> bool:
        return self.state in ("ended", "failed", "interrupted")

    @property
    def watched(self) -> float:
        return max(self.reached.time - self.began - self.unwatched, 0)

    @property
    def coverage(self) -> float | None:
        """The share of this run's time that was watched."""
        whole = self.reached.time - self.began + (self.lag or 0) * (self.state == "lost")
        return min(self.watched / whole, 1) if whole > 0 else None

    @property
    def lag(self) -> float | None:
        """For a live source, the age in seconds of the last moment that was examined."""
        if self.reached.clock is None or self.is_done:
            return None
        return max(time.time() - self.reached.clock - self.reached.time, 0)

    def advance(self, reached: Reached) -> None:
        self.reached = reached
        if reached.picture:
            self.picture = reached.time, reached.picture
        if reached.outcome:
            self.state = reached.outcome
        elif self.state != "lost" and reached.time > self.began:
            self.state = "watching"

    def note(self, event: Event) -> None:
        self.events[event.kind] += 1
        if isinstance(event, Appeared):
            self.showing.add(event.query)
        elif isinstance(event, Disappeared):
            self.showing.discard(event.query)
        elif isinstance(event, Unwatched):
            self.unwatched += event.end - event.start
        elif isinstance(event, SourceLost):
            self.state, self.cause = "lost", event.cause
        elif isinstance(event, SourceReady):
            self.state, self.cause = "watching", None
