"""The table of pending calls, and which worker gets the next one."""

from collections import deque
from concurrent.futures import Future
from dataclasses import dataclass, field
from time import monotonic

from streamproc.core.errors import SourceError
from streamproc.core.frame import Frame
from streamproc.runtime.plan import Group
from streamproc.transport.endpoints import Peer
from streamproc.transport.protocol import CREDITS, CallCodec

MOST_STRIKES = 3
_MEMORY = 0.25  # weight of the newest call in a worker's pace
_NO_DELAY = 0.1  # seconds that are not worth waiting for a faster worker for


class Stopped(Exception):
    """The run ended before a call was answered."""


class WorkerError(SourceError):
    """The workers could not examine one frame."""


@dataclass(frozen=True)
class Step:
    pool: "Pool"
    group: Group
    """The stages to run: the pool's, or just some of them for a probe."""


@dataclass
class Call:
    frame: Frame
    steps: deque[Step]
    is_probe: bool
    future: Future[Frame] = field(default_factory=Future)
    strikes: int = 0
    """How many workers were lost while they held it."""

    def is_at(self, step: Step) -> bool:
        """Whether no reply to `step` has come yet. It may have gone to several workers."""
        return bool(self.steps) and self.steps[0] is step and not self.future.done()


@dataclass(frozen=True)
class Held:
    call: Call
    step: Step
    since: float = field(default_factory=monotonic)


@dataclass(eq=False)
class Worker:
    peer: Peer
    name: str
    batch: int
    held: dict[int, Held] = field(default_factory=dict)
    codec: CallCodec = field(default_factory=CallCodec)
    heard_at: float = field(default_factory=monotonic)
    doubt: str | None = None
    """Why its calls have gone to others too, and it gets no new ones."""
    pace: float = 0
    """Seconds for each call."""
    round_trip: float | None = None

    @property
    def depth(self) -> int:
        """Calls enough to work on, to have the next batch at hand, and to fill the link."""
        under_way = (self.round_trip or 0) / self.pace if self.pace else 0
        return min(2 * self.batch + round(under_way), CREDITS * self.batch)

    def note(self, held: Held, seconds: float, took: float) -> None:
        self.pace += (_MEMORY if self.pace else 1) * (seconds - self.pace)
        delay = max(monotonic() - held.since - took, 0)
        self.round_trip = delay if self.round_trip is None else min(self.round_trip, delay)

    def has_room_for(self, call: Call) -> bool:
        # A call on its last chance goes alone, so that another cannot be its undoing.
        calls = [call, *(held.call for held in self.held.values())]
        is_alone = any(own.strikes == MOST_STRIKES - 1 for own in calls)
        return len(self.held) < (1 if is_alone else self.depth)


@dataclass(eq=False)
class Pool:
    group: Group
    waiting: deque[tuple[Call, Step]] = field(default_factory=deque)
    workers: list[Worker] = field(default_factory=list)

    def add(self, call: Call, is_urgent: bool) -> None:
        (self.waiting.appendleft if is_urgent else self.waiting.append)((call, call.steps[0]))

    def take(self) -> tuple[Call, Worker] | None:
        """The next call, if there is a worker for it."""
        while self.waiting and not self.waiting[0][0].is_at(self.waiting[0][1]):
            self.waiting.popleft()
        if not self.waiting:
            return None
        sound = [worker for worker in self.workers if not worker.doubt]
        free = [worker for worker in sound if worker.has_room_for(self.waiting[0][0])]
        if not free:
            return None
        # Results leave in order, so a much slower worker holds up more than it takes on.
        fastest = min(worker.pace for worker in sound)
        worth = 2 * fastest * (len(self.waiting) + 2) + _NO_DELAY
        sign = -1 if self._fills_up(self.waiting[0][0]) else 1
        worker = min(
            free, key=lambda w: (w.pace * (len(w.held) + 1) > worth, sign * len(w.held), w.pace)
        )
        if worker.pace > 2 * fastest and worker.pace * (len(worker.held) + 1) > worth:
            return None
        return self.waiting.popleft()[0], worker

    def _fills_up(self, call: Call) -> bool:
        is_local = not any(worker.peer.host for worker in self.workers)
        return self.group.fills_up and is_local and not call.is_probe
