"""The tracker, against a verifier that answers from a script."""

from itertools import groupby

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamproc import End, Event, Frame, Pixels, Queries, Query, Sighting, Sightings, Tick
from streamproc.testing import drive
from streamproc_stages.parts import Focus, Skipped
from streamproc_stages.track import Tracker

PIXELS = Pixels(np.zeros((90, 160, 3), np.uint8), (320, 180))
OUTLINE = np.array([[10, 10], [50, 10], [50, 30], [10, 30]]) - 0.5
QUERIES = Queries("key", {"acme": Query("acme", ())})
SCORES = {"#": 0.999, "?": 0.4, "+": 0.2}


def track(script, *after, regions=((0, 0, 160, 90),), speed=0, **options):
    """One character for each tenth of a second: `#` plain, `?` weak, `+` faint, `.` absent."""

    def seen(frame, _=Sightings):
        score = SCORES.get(script[round(frame.time * 10)])
        return frame.add(
            Sightings((Sighting("acme", 0, OUTLINE + speed * frame.time, score),) if score else ())
        )

    frames = [Frame("a", n / 10).add(PIXELS, QUERIES) for n in range(len(script))]
    keyframes = [
        seen(frames[n]).add(Focus(regions), Skipped(tuple(frames[max(n - 4, 0) : n])))
        for n in range(0, len(script), 5)
    ]
    items = drive(Tracker(**options), [*keyframes, *(after or [End(len(script) / 10)])], seen)
    return [item for item in items if isinstance(item, Event)]


def spans(events):
    return [(e.start, e.end, e.reason) for e in events if e.kind == "disappeared"]


def test_it_is_announced_at_the_keyframe_and_its_edges_are_exact():
    appeared, disappeared = track("...#########..............")

    assert (appeared.kind, appeared.time, appeared.box) == ("appeared", 0.5, (20, 20, 100, 60))
    assert spans([disappeared]) == [(0.3, 1.2, "gone")]
    assert appeared.appearance == disappeared.appearance and appeared.id != disappeared.id


def test_faint_sightings_alone_start_nothing():
    assert track("..++++++++++++++++..", speed=10) == []


def test_weak_sightings_count_once_they_come_from_three_places():
    appeared, disappeared = track("...??????????????.........", speed=10)

    assert (appeared.time, disappeared.start, disappeared.end) == (1.5, 0.3, 1.7)
    assert appeared.score > 0.5
    assert track("...?????????.....????????.....", speed=10) == []
    assert track("...??????????????.........") == []


def test_a_confirmed_instance_is_followed_while_faint_in_both_directions():
    assert spans(track(".......+++++++###++++++++++++.......")) == [(0.7, 2.9, "gone")]


def test_a_short_loss_is_bridged_and_a_long_one_is_not():
    assert spans(track("########.....########")) == [(0, 2.1, "ended")]
    assert spans(track("########" + "." * 15 + "########")) == [
        (0, 0.8, "gone"),
        (2.3, 3.1, "ended"),
    ]


def test_a_loss_that_outlasts_the_patience_between_keyframes_is_not_bridged():
    assert spans(track("#" * 7 + "." * 11 + "###")) == [(0, 0.7, "gone"), (1.8, 2.1, "ended")]
    assert spans(track("#" * 7 + "." * 9 + "#####")) == [(0, 2.1, "ended")]


def test_ticks_alone_never_end_an_appearance():
    assert spans(track("######", Tick(60), End(61))) == [(0, 61, "ended")]


def test_ticks_run_out_the_patience_once_it_was_seen_to_be_gone():
    assert spans(track("###...", Tick(1.2))) == []
    assert spans(track("###...", Tick(1.4))) == [(0, 0.3, "gone")]


def test_it_stays_while_only_other_regions_are_examined():
    assert spans(track("#" + "." * 30, regions=((100, 50, 160, 90),))) == [(0, 3.1, "ended")]


@pytest.mark.parametrize("reason", ["failed", "interrupted"])
def test_whatever_ends_the_source_closes_the_appearance(reason):
    assert spans(track("######", End(0.6, reason))) == [(0, 0.6, reason)]


@given(st.lists(st.tuples(st.integers(6, 20), st.integers(5, 25)), max_size=4))
def test_every_stretch_that_meets_a_keyframe_is_reported_exactly(stretches):
    script = "".join("." * absent + "#" * shown for absent, shown in stretches) + "." * 10
    runs = [
        list(run) for mark, run in groupby(range(len(script)), script.__getitem__) if mark == "#"
    ]

    events = track(script, patience=0)

    assert spans(events) == [(run[0] / 10, (run[-1] + 1) / 10, "gone") for run in runs]
    assert [event.kind for event in events] == ["appeared", "disappeared"] * len(runs)
