"""Joins sightings into appearances."""

from collections import defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass, field

from streamproc import (
    End,
    Event,
    Frame,
    Item,
    Pixels,
    Probe,
    Queries,
    Query,
    Sightings,
    SourceLost,
    StreamStage,
    Tick,
    Unwatched,
    option,
)
from streamproc_stages.parts import Focus, Skipped
from streamproc_stages.track.absence import Absence
from streamproc_stages.track.appearance import Appearance, Reason
from streamproc_stages.track.follower import Follower, Seen
from streamproc_stages.track.suspects import Suspect
from streamproc_stages.vision.geometry import touches

_REMEMBERED = 8  # keyframes through which a late find is traced back
_MOST_FOLLOWED = 3  # instances of one query


@dataclass(kw_only=True)
class Tracker(StreamStage):
    """Join sightings into appearances: announce each at once, then find its exact edges.

    An instance that has been confirmed is followed on weaker evidence, through blur, tilt and
    cover. An appearance ends only after a frame without it has been examined.
    """

    needs = (Pixels, Focus, Skipped, Sightings, Queries)

    patience: float = option(
        1.0, "Seconds for which a query may be lost without ending its appearance.", least=0
    )
    hold: float = option(
        0.15, "Share of the threshold that keeps a confirmed instance in view.", least=0.01, most=1
    )
    confirm: bool = option(
        True, "Count an instance that is sighted weakly in three places as it moves."
    )

    _suspects: dict[str, Suspect] = field(default_factory=lambda: defaultdict(Suspect), init=False)
    _open: dict[str, Appearance] = field(default_factory=dict, init=False)
    _ended_at: dict[str, float] = field(default_factory=dict, init=False)
    _absences: dict[str, Absence] = field(default_factory=dict, init=False)
    _queries: dict[str, Query] = field(default_factory=dict, init=False)
    _source: str = field(default="", init=False)
    _blind_from: float | None = field(default=None, init=False)
    """Where the time since the last keyframe stopped being watched, if it did."""
    _past: deque[tuple[Frame, ...]] = field(
        default_factory=lambda: deque(maxlen=_REMEMBERED), init=False
    )
    """Keyframes, newest first. The newest are each followed by the frames skipped before them."""

    def open(self, probe: Probe) -> None:
        self._follower = Follower(probe, self.hold)

    def on_frame(self, frame: Frame) -> Iterator[Item]:
        if frame[Queries].by_name is not self._queries:
            yield from self._change_queries(frame)
        yield from self._close(
            [q.name for q in frame[Queries] if self._is_back_too_late(frame, q)], frame.time, "gone"
        )
        known = [query for query in frame[Queries] if query.name in self._open]
        begun = []
        for query in frame[Queries]:
            if query.name not in self._open and (instances := self._noticed(frame, query)):
                self._open[query.name] = Appearance.begin(frame, instances)
                begun.append(query)
                yield from self._open[query.name].opening()
        for query in begun:
            yield from self._find_start(frame, query)
        for query in known:
            yield from self._continue(frame, query)
        self._blind_from = None
        yield from self._advance(frame.time)
        self._remember(frame)
        yield frame

    def on_tick(self, tick: Tick) -> Iterator[Item]:
        # Nothing has changed since the last keyframe, so what was missing there still is.
        self._blind_from = None
        yield from self._advance(tick.time)
        yield tick

    def on_event(self, event: Event) -> Iterator[Item]:
        if isinstance(event, SourceLost):  # for how long, no one knows
            yield from self._close(list(self._open), event.time, "interrupted")
        if isinstance(event, Unwatched):
            self._blind_from = event.start if self._blind_from is None else self._blind_from
            self._past.clear()
            for absence in self._absences.values():
                absence.leave_out(event.start, event.end)
        yield event

    def on_end(self, end: End) -> Iterator[Item]:
        return self._close(list(self._open), end.time, end.reason)

    def _is_back_too_late(self, frame: Frame, query: Query) -> bool:
        """Whether it is sighted again, but the patience ran out between two keyframes."""
        lost_at = self._open[query.name].lost_at if query.name in self._open else None
        if lost_at is None or frame.time - lost_at < self.patience:
            return False
        if not (instances := _sighted(frame, query, query.threshold)):
            return False
        in_time = [f for f in frame[Skipped].frames if f.time - lost_at < self.patience][-1:]
        return not self._follower.trace(instances[0], in_time, query.threshold)[0]

    def _change_queries(self, frame: Frame) -> Iterator[Item]:
        new = frame[Queries].by_name
        changed = [n for n, old in self._queries.items() if n not in new or new[n].key != old.key]
        yield from self._close([n for n in changed if n in self._open], frame.time, "interrupted")
        for name in changed:
            for table in (self._suspects, self._absences, self._ended_at):
                table.pop(name, None)
        self._past.clear()
        self._queries, self._source = new, frame.source

    def _close(self, names: list[str], now: float, reason: Reason) -> Iterator[Item]:
        for name in names:
            if (lost_at := self._open[name].lost_at) is not None:
                self._ended_at[name] = lost_at
            yield from self._open.pop(name).closing(now, reason)

    def _advance(self, now: float) -> Iterator[Item]:
        for name, appearance in list(self._open.items()):
            self._absences.pop(name, None)
            if appearance.lost_at is None or now - appearance.lost_at < self.patience:
                yield appearance.ongoing(now)
            else:
                self._absences[name] = Absence(appearance.lost_at)
                yield from self._close([name], now, "gone")
        for name, query in self._queries.items():
            is_expected = query.absent and query.is_expected_on(self._source)
            if is_expected and name not in self._open:
                absence = self._absences.setdefault(name, Absence(now))
                yield from absence.report(self._source, query, now)

    def _remember(self, frame: Frame) -> None:
        self._past.appendleft(
            (frame.only(frozenset([Pixels, Queries])), *frame[Skipped].frames[::-1])
        )
        # Skipped frames are large, so keep only those in which a start is still likely to lie.
        needed = max((suspect.looks for suspect in self._suspects.values()), default=0)
        for age in range(max(needed, 1), len(self._past)):
            self._past[age] = self._past[age][:1]

    def _noticed(self, frame: Frame, query: Query) -> list[Seen]:
        if instances := _sighted(frame, query, query.threshold):
            self._suspects.pop(query.name, None)
            return instances
        best = next(iter(_sighted(frame, query, 0)), None)
        seen = self._suspects[query.name].consider(best, query.threshold) if self.confirm else None
        return [seen] if seen else []

    def _find_start(self, frame: Frame, query: Query) -> Iterator[Item]:
        appearance, since = self._open[query.name], self._ended_at.get(query.name, -1)
        seen = appearance.best
        # Stretch by stretch, since nearly every start lies in the first.
        stretches = [frame[Skipped].frames[::-1]]
        for keyframe, *skipped in self._past:
            stretches[-1] += (keyframe,)
            stretches.append(tuple(skipped))
        for stretch in stretches:
            earlier = [f for f in stretch if f.time > since]
            reached, seen = self._follower.trace(seen, earlier, query.threshold)
            if reached:
                appearance.start = earlier[reached - 1].time
                yield appearance.sighted(seen.time, [seen])
            if reached < len(stretch):
                return

    def _continue(self, frame: Frame, query: Query) -> Iterator[Item]:
        appearance = self._open[query.name]
        instances = _sighted(frame, query, query.threshold)
        if appearance.lost_at is None:
            instances += [seen for seen in appearance.latest if _untouched(seen, frame)]
        frames = [frame] if appearance.lost_at is not None else [*frame[Skipped].frames, frame]
        reached = len(frames)
        if not instances:
            followed = appearance.latest[:_MOST_FOLLOWED]
            traces = [self._follower.trace(seen, frames, query.threshold) for seen in followed]
            reached = max(count for count, _ in traces)
            instances = [seen for count, seen in traces if count == reached]
        if reached == len(frames):
            appearance.see(instances)
        elif appearance.lost_at is None:
            is_unknown = not reached and self._blind_from is not None
            appearance.latest = instances
            appearance.lost_at = self._blind_from if is_unknown else frames[reached].time
        if reached:
            yield appearance.sighted(frames[reached - 1].time)


def _sighted(frame: Frame, query: Query, least: float) -> list[Seen]:
    """Best first."""
    own = [s for s in frame[Sightings].items if s.query == query.name and s.score >= least]
    return [Seen(s, frame[Pixels], frame.time) for s in sorted(own, key=lambda s: -s.score)]


def _untouched(seen: Seen, frame: Frame) -> bool:
    """Whether nothing has changed where it was, so that it was not looked for again."""
    same_size = seen.pixels.rgb.shape == frame[Pixels].rgb.shape
    return same_size and not touches(seen.sighting.outline, frame[Focus].regions)
