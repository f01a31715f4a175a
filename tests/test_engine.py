"""The engine, through `watch`, with an outside package's stages."""

import gc
import os
import threading
from itertools import islice

import av
import pytest
import zmq

import streamproc
import toy_stages
from live import until
from streamproc import SourceError, StageError, UsageError

PLACEMENTS = pytest.mark.parametrize("workers", [{}, {"square": 3}], ids=["threads", "processes"])


@pytest.fixture
def toy(logos):
    def watch(sources, workers=None, **options):
        stages = ["count", "square", "tell"]
        return streamproc.watch(sources, logos, stages=stages, workers=workers, options=options)

    return watch


def squares(count):
    return [number**2 for number in range(count)]


@PLACEMENTS
def test_results_keep_their_order_across_replicas_and_sources(toy, workers):
    events = list(toy(["a:150", "b:0", "c:50"], workers))

    assert [event.score for event in events] == squares(150) + squares(50)
    assert [event.source for event in events] == ["a:150"] * 150 + ["c:50"] * 50


@PLACEMENTS
@pytest.mark.parametrize(("probes", "power"), [(False, 2), (True, 4)])
def test_foregone_results_need_no_call_and_keep_their_place(toy, workers, probes, power):
    events = list(toy("60", workers, square={"knows_even": True}, tell={"probes": probes}))

    assert [event.score for event in events] == [number**power for number in range(60)]
    assert [event.box[1] for event in events] == [0, 1] * 30


def test_workers_are_other_processes_that_end_with_the_run(logos):
    fields = {"stages": ["count", "square", "tell"], "workers": {"square": 2}}
    with streamproc.Pipeline("forever", logos, **fields).start() as run:
        until(lambda: run.workers["square"] == 2)
        run.add_source("a", "1500")
        processes = {event.box[0] for event in islice(run.events(), 1500)}

    assert len(processes) == 2
    for process in processes:
        with pytest.raises(ProcessLookupError):
            os.kill(process, 0)


def test_waiting_frames_are_batched_up_to_the_limit(toy):
    assert max(event.box[1] for event in toy("300", square={"batch": 5})) == 5


def test_running_out_of_memory_means_smaller_batches_from_then_on(toy):
    events = list(toy("600", square={"batch": 16, "room": 4}))

    assert [event.score for event in events] == squares(600)
    assert 0 < len(toy_stages.overflows) < 30


def test_frames_of_a_dead_worker_go_to_the_others(toy, tmp_path):
    events = toy("200", {"square": 2}, square={"die_at": 60, "once": tmp_path / "died"})

    assert [event.score for event in events] == squares(200)
    assert (tmp_path / "died").exists()


def test_a_frame_that_kills_three_workers_fails_only_its_source(toy):
    events = []
    with pytest.raises(SourceError, match=r"^a:50: 3 workers for square were lost on one frame$"):
        events.extend(toy(["a:50", "b:9"], {"square": 1}, square={"die_at": 10}))

    assert [event.score for event in events] == squares(10) + squares(9)


@PLACEMENTS
@pytest.mark.parametrize("knows_even", [False, True], ids=["process", "foregone"])
def test_a_stage_error_fails_only_its_source(toy, workers, knows_even):
    events, square = [], {"fail_at": 30, "batch": 4, "knows_even": knows_even}
    with pytest.raises(
        SourceError, match=r"^a:900: stage square failed: ArithmeticError: unlucky$"
    ):
        events.extend(toy(["a:900", "b:20"], workers, square=square))

    assert [event.score for event in events] == squares(30) + squares(20)


@PLACEMENTS
def test_a_stage_that_cannot_open_says_why(toy, workers):
    with pytest.raises(StageError, match="square: RuntimeError: no licence"):
        list(toy("5", workers, square={"opens": False}))


def test_probes_are_answered_while_the_window_is_full(toy):
    events = toy("40", count={"weight": 1 << 30}, tell={"probes": True})

    assert [event.score for event in events] == [number**4 for number in range(40)]


@pytest.mark.parametrize(("weight", "most_ahead"), [(0, 1400), (1 << 30, 1030)])
def test_reading_waits_for_a_slow_consumer(toy, weight, most_ahead):
    toy_stages.frames_read.clear()
    events = toy("1000000", count={"weight": weight})
    next(events)
    until(lambda: len(toy_stages.frames_read) >= 1024)
    seen = -1
    while seen != (seen := len(toy_stages.frames_read)):
        threading.Event().wait(0.3)
        assert seen < most_ahead
    events.close()


def test_finished_frames_are_freed_without_the_cycle_collector(media, logos):
    gc.collect()
    gc.disable()
    try:
        assert list(streamproc.watch(media / "match.mp4", logos))
        left = [x for x in gc.get_objects() if type(x) in (av.VideoFrame, zmq.Frame)]
    finally:
        gc.enable()

    assert left == []


@PLACEMENTS
def test_leaving_early_ends_every_thread(toy, workers):
    before = set(threading.enumerate())
    events = toy("1000000", workers)
    next(events)
    events.close()

    left = [t for t in set(threading.enumerate()) - before if "zmq" not in type(t).__module__]
    assert left == []


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"stages": ["decode", "sampel"]}, "unknown stage 'sampel'; did you mean 'sample'"),
        ({"stages": ["decode", "embed"]}, "'embed' needs Pixels and Focus"),
        ({"stages": ["sample"]}, "starts with a source"),
        ({"stages": ["count", "square", "tell", "embed"]}, "'embed' is out of place"),
        ({"stages": ["count", "broken"]}, "'broken' could not be loaded"),
        ({"options": {"sample": {"max_gab": 1}}}, "did you mean 'max_gap'"),
        ({"options": {"sample": {"max_gap": "soon"}}}, "sample.max_gap must be a number"),
        ({"options": {"sample": {"max_gap": float("nan")}}}, "sample.max_gap must be a number"),
        ({"options": {"sample": {"min_gap": 9}}}, "must not exceed max_gap"),
        ({"options": {"decode": {"lines": 720.5}}}, "must be a whole number"),
        ({"options": {"embed": {"precision": "best"}}}, "must be one of auto"),
        ({"options": {"embed": {"device": "cpu"}, "verify": {"device": "cuda"}}}, "share device"),
        ({"workers": {"track": 2}}, "unknown batch stage 'track'"),
        ({"workers": {"embed": 0}}, "others must be able to join"),
        ({"threshold": 50}, "threshold must be a number, at least 0, at most 1"),
    ],
)
def test_a_wrong_line_is_refused_before_anything_starts(logos, settings, message):
    with pytest.raises(UsageError, match=message):
        streamproc.watch("match.mp4", logos, **settings)
