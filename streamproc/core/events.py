"""What a run reports. Times are seconds from the source's first frame."""

import hashlib
import json
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from typing import Any, Literal, get_args

from streamproc.core.portable import Portable


def content_id(*content: object) -> str:
    """A name that is the same whenever the content is, so that repeats can be recognised."""
    return hashlib.blake2b(json.dumps(content).encode(), digest_size=8).hexdigest()


def in_utc(unix_time: float) -> str:
    return datetime.fromtimestamp(unix_time, UTC).isoformat(timespec="milliseconds")


@dataclass(frozen=True, kw_only=True)
class _Event(Portable):
    kind: str
    source: str
    time: float
    utc: str | None = None
    """When `time` was, in ISO 8601. Live sources only."""

    @property
    def id(self) -> str:
        return content_id(self.kind, self.source, self.time, self.utc, getattr(self, "query", None))

    def to_dict(self) -> dict[str, Any]:
        """The event as JSON Lines has it."""
        fields = {name: value for name, value in asdict(self).items() if value is not None}
        return {"kind": self.kind, "id": self.id} | fields


@dataclass(frozen=True, kw_only=True)
class _AppearanceEvent(_Event):
    appearance: str
    query: str
    score: float
    box: tuple[int, int, int, int]
    path: str | None = None
    """From `search`: where the file was when it was indexed."""
    verified: bool | None = None
    """From `search`: False if the video could not be looked at."""

    @property
    def id(self) -> str:
        return content_id(self.kind, self.appearance)


@dataclass(frozen=True, kw_only=True)
class Appeared(_AppearanceEvent):
    """A query was recognised at `time`, in `box`."""

    kind: Literal["appeared"] = field(default="appeared", init=False)


@dataclass(frozen=True, kw_only=True)
class Disappeared(_AppearanceEvent):
    """An appearance is over. `score` and `box` are its best sighting's, and `time` is `end`."""

    kind: Literal["disappeared"] = field(default="disappeared", init=False)
    start: float
    end: float
    reason: Literal["gone", "ended", "failed", "interrupted"]

    @property
    def duration(self) -> float:
        return self.end - self.start


@dataclass(frozen=True, kw_only=True)
class Unwatched(_Event):
    """Nothing is known about the time from `start` to `end`."""

    kind: Literal["unwatched"] = field(default="unwatched", init=False)
    start: float
    end: float


@dataclass(frozen=True, kw_only=True)
class SourceReady(_Event):
    """A live source is being watched from `time` on."""

    kind: Literal["source_ready"] = field(default="source_ready", init=False)


@dataclass(frozen=True, kw_only=True)
class SourceLost(_Event):
    """A live source has sent nothing usable since `time`."""

    kind: Literal["source_lost"] = field(default="source_lost", init=False)
    cause: str


@dataclass(frozen=True, kw_only=True)
class Absent(_Event):
    """A query that should be on screen has been missing since `start`."""

    kind: Literal["absent"] = field(default="absent", init=False)
    query: str
    start: float


Event = Appeared | Disappeared | Unwatched | SourceReady | SourceLost | Absent
KINDS: dict[str, type[Event]] = {event.kind: event for event in get_args(Event)}


def event_from(fields: dict[str, Any]) -> Event:
    """The reverse of `to_dict`."""
    given = {name: value for name, value in fields.items() if name not in ("kind", "id")}
    if "box" in given:
        given["box"] = tuple(given["box"])
    return KINDS[fields["kind"]](**given)
