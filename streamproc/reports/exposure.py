"""The figures of a report. `docs/reports.md` defines each."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from streamproc.core.options import option
from streamproc.reports import spans
from streamproc.reports.book import Recording, Row, Sighting

HEAT_SHAPE = (18, 32)


@dataclass(frozen=True, kw_only=True)
class Filter:
    threshold: float = option(
        0.0, "Leave out appearances whose best score is lower.", least=0, most=1
    )
    bridge: float = option(0.0, "Join appearances with at most these seconds between.", least=0)
    shortest: float = option(0.0, "Then leave out those that last fewer seconds.", least=0)


@dataclass
class Showing:
    """An appearance, or several that were bridged."""

    rows: list[Row]
    start: float
    end: float

    @property
    def best(self) -> Row:
        return max(self.rows, key=lambda row: row.score)


@dataclass
class Exposure:
    """One query in one recording."""

    recording: Recording
    query: str
    showings: list[Showing] = field(default_factory=list)

    @property
    def spans(self) -> spans.Spans:
        return spans.from_seconds((showing.start, showing.end) for showing in self.showings)


def exposures(
    recordings: Iterable[Recording], rows: Iterable[Row], rules: Filter
) -> list[Exposure]:
    """`rows` come by start. A query that was sought and not found has one too."""
    found = {(r, query): Exposure(r, query) for r in recordings for query in r.watched}
    for row in rows:
        if row.score >= rules.threshold and row.review != "rejected":
            own = found[row.recording, row.query].showings
            if own and rules.bridge and round(row.start - own[-1].end, 3) <= rules.bridge:
                own[-1].rows.append(row)
                own[-1].end = max(own[-1].end, row.end)
            else:
                own.append(Showing([row], row.start, row.end))
    for exposure in found.values() if rules.shortest else ():
        exposure.showings = [
            s for s in exposure.showings if round(s.end - s.start, 3) >= rules.shortest
        ]
    return list(found.values())


@dataclass(frozen=True)
class Figures:
    source: str
    query: str
    seconds: float
    seconds_low: float
    seconds_high: float
    count: int
    mean_duration: float
    longest: float
    mean_screen_share: float
    peak_screen_share: float
    mean_x: float | None
    mean_y: float | None
    seconds_alone: float
    share_of_voice: float
    seconds_watched: float
    seconds_unwatched: float


def unwatched(exposure: Exposure) -> spans.Spans:
    recording = exposure.recording
    sought = spans.union(spans.from_seconds(recording.watched[exposure.query]))
    whole = spans.from_seconds([(recording.start, recording.end)])[0]
    between = np.r_[whole[0], sought.ravel(), whole[1]].reshape(-1, 2)
    missing = np.concatenate([between, spans.from_seconds(recording.gaps[exposure.query])]).clip(
        *whole
    )
    return spans.union(missing[missing[:, 1] > missing[:, 0]])


def measure(
    found: Sequence[Exposure], sightings: Mapping[str, Sequence[Sighting]]
) -> list[tuple[Figures, NDArray[np.float64]]]:
    """For each exposure: its figures, and the seconds for which it covered each cell of a grid."""
    by_recording = defaultdict(list)
    for exposure in found:
        by_recording[exposure.recording].append((exposure, exposure.spans))
    return [
        _measure(
            exposure,
            [s for other, s in by_recording[exposure.recording] if other is not exposure],
            sightings,
        )
        for exposure in found
    ]


def _measure(
    exposure: Exposure, others: list[spans.Spans], sightings: Mapping[str, Sequence[Sighting]]
) -> tuple[Figures, NDArray[np.float64]]:
    recording, own, gaps = exposure.recording, exposure.spans, unwatched(exposure)
    seconds, lengths = spans.seconds(own), np.diff(own).ravel() / 1000
    rows = [row for showing in exposure.showings for row in showing.rows if sightings[row.id]]
    seen = spans.from_seconds(
        (sightings[row.id][0].time, min(sightings[row.id][-1].time, row.end)) for row in rows
    )
    whole = spans.from_seconds([(recording.start, recording.end)])[0]
    widened = (own + np.array([-1, 1]) * round(1000 * recording.keyframe_gap)).clip(*whole)

    # A sighting stands until the next, or until its appearance ends.
    outlines, holds, owners = [], list[float](), []
    for row in rows:
        ends = [*(sighting.time for sighting in sightings[row.id][1:]), row.end]
        for sighting, end in zip(sightings[row.id], ends, strict=True):
            outlines += sighting.outlines
            owners += [len(holds)] * len(sighting.outlines)
            holds.append(max(end - sighting.time, 1e-3))
    corners = np.array(outlines, float).reshape(-1, 4, 2).clip(0, 1)
    x, y = corners.T
    areas = np.abs((x * np.roll(y, 1, 0) - y * np.roll(x, 1, 0)).sum(0)) / 2
    shares, weights = np.bincount(owners, areas).clip(max=1), np.array(holds)[owners]
    centre = np.average(corners.mean(1), 0, weights).round(3).tolist() if holds else [None, None]
    voices = seconds + sum(map(spans.seconds, others))
    figures = Figures(
        source=recording.name,
        query=exposure.query,
        seconds=seconds,
        seconds_low=min(spans.seconds_outside(seen, gaps), seconds),
        seconds_high=max(spans.seconds(widened), seconds),
        count=len(own),
        mean_duration=round(float(lengths.mean()), 3) if len(own) else 0,
        longest=float(lengths.max(initial=0)),
        mean_screen_share=round(float(np.average(shares, weights=holds)), 5) if holds else 0,
        peak_screen_share=round(float(shares.max(initial=0)), 5),
        mean_x=centre[0],
        mean_y=centre[1],
        seconds_alone=spans.seconds_outside(own, *others),
        share_of_voice=round(seconds / voices, 4) if voices else 0,
        seconds_watched=spans.seconds_outside(whole[None], gaps),
        seconds_unwatched=spans.seconds(gaps),
    )
    return figures, _heat(corners, weights)


def _heat(corners: NDArray[np.float64], weights: NDArray[np.float64]) -> NDArray[np.float64]:
    size = np.array(HEAT_SHAPE[::-1])
    x0, y0 = (corners.min(1) * size).clip(max=size - 1).astype(int).T
    x1, y1 = np.ceil(corners.max(1) * size).astype(int).T
    steps = np.zeros(np.add(HEAT_SHAPE, 1))
    for rows, columns, sign in ((y0, x0, 1), (y0, x1, -1), (y1, x0, -1), (y1, x1, 1)):
        np.add.at(steps, (rows, columns), sign * weights)
    return np.asarray(steps.cumsum(0).cumsum(1)[:-1, :-1].clip(0))
