"""Workers and runners on other hosts."""

import json
import os
import signal
import sqlite3
import threading
import time
from contextlib import closing
from itertools import islice
from unittest.mock import patch

import pytest

import streamproc
from examples.servers import free_port
from hosts import hosts
from live import Log, assert_pairs, running, until
from streamproc import JournalError, Network, Pipeline
from streamproc.store.journal import Journal
from support import Camera, about, cli, serving

TOY = ["--stages", "count,square,tell"]


@pytest.fixture(scope="module")
def keys(tmp_path_factory):
    folder = tmp_path_factory.mktemp("keys")
    assert cli("keys", folder).returncode == 0
    return {name: ["--key", folder / f"{name}.secret"] for name in ("runner", "worker", "recorder")}


@pytest.fixture(scope="module")
def expected(media, logos):
    """What one process gives for match.mp4, whatever it is called."""

    def events(*names):
        found = streamproc.watch(dict.fromkeys(names, media / "match.mp4"), logos)
        return [json.loads(json.dumps(event.to_dict())) for event in found]

    return events


def pipeline(folder, media, names, more=""):
    lines = [f'sources.{name} = "{media}/match.mp4"' for name in names]
    lines += [f'queries.{name} = "{media}/{name}.png"' for name in ("acme", "globex")]
    (folder / "p.toml").write_text("\n".join([more, *lines]))
    return folder / "p.toml"


def test_stages_on_two_other_hosts_give_the_same_events(stack, keys, media, expected, tmp_path):
    home, one, other = hosts(stack, 3)
    address = f"tcp://{home.address}:5555"
    for host, stage in ((one, "embed"), (other, "match,verify")):
        stack.enter_context(
            running("worker", stage, "--connect", address, *keys["worker"], prefix=host.prefix)
        )
    flags = ["--listen", address, *keys["runner"], "--workers", "embed=0,match=0,verify=0"]

    runner = stack.enter_context(
        running("run", pipeline(tmp_path, media, "a"), *flags, prefix=home.prefix)
    )

    assert runner.log.join() == expected("a") and runner.wait() == 0


def test_no_event_is_lost_or_repeated_whatever_befalls_the_workers(
    stack, keys, media, expected, tmp_path
):
    """Each fault strikes the only worker there is, while it holds calls."""
    home, one, other = hosts(stack, 3)
    address, names = f"tcp://{home.address}:5555", "abcdefghij"

    def join(host):
        arguments = "worker", "embed,verify", "--connect", address, *keys["worker"]
        return stack.enter_context(running(*arguments, prefix=host.prefix))

    def make_headway():
        count = len(runner.log.events)
        until(lambda: len(runner.log.events) > count + 1)

    def said(text):
        return sum(text in line for line in runner.messages)

    flags = ["--listen", address, *keys["runner"], "--workers", "embed=0,verify=0"]
    runner = stack.enter_context(
        running("run", pipeline(tmp_path, media, names), *flags, prefix=home.prefix)
    )
    first = join(one)
    make_headway()
    first.kill()
    late = join(other)
    until(lambda: said("joined") == 2)
    make_headway()
    late.send_signal(signal.SIGSTOP)
    third = join(one)
    until(lambda: said("joined") == 3)
    make_headway()
    one.link("down")
    time.sleep(10)
    assert runner.poll() is None
    one.link("up")
    make_headway()
    late.send_signal(signal.SIGCONT)

    assert runner.log.join() == expected(*names) and runner.wait() == 0
    assert said("is silent") >= 3 and third.poll() is None


def test_runners_share_a_worker_and_a_recorder_that_restarts(
    stack, keys, media, expected, tmp_path
):
    centre, *boxes = hosts(stack, 3)
    file = pipeline(tmp_path, media, "abcd", 'sinks = [{ use = "jsonl", path = "out" }]')
    recorder = f"tcp://{centre.address}:5556"
    addresses = [f"tcp://{box.address}:5555" for box in boxes]
    connections = [word for address in addresses for word in ("--connect", address)]

    def record():
        return running(
            "record", file, "--listen", recorder, *keys["recorder"], prefix=centre.prefix
        )

    stack.enter_context(
        running("worker", "embed,verify", *connections, *keys["worker"], prefix=centre.prefix)
    )
    shared = ["run", file, "--recorder", recorder, *keys["runner"], "--workers", "embed=0,verify=0"]
    runners = [
        stack.enter_context(running(*shared, "--listen", address, *own, prefix=box.prefix))
        for box, address, own in zip(
            boxes, addresses, (["--only", "a,c"], ["--share", "1/2"]), strict=True
        )
    ]
    with record() as doomed:
        doomed.log.next("disappeared")
    stack.enter_context(record())

    assert [runner.wait(60) for runner in runners] == [0, 0]
    with closing(sqlite3.connect(tmp_path / "p.journal")) as db:
        events = [
            json.loads(body) for (body,) in db.execute("SELECT body FROM events ORDER BY number")
        ]
    assert sorted(events, key=lambda event: event["source"]) == expected(*"abcd")
    until(lambda: all(event["id"] in (tmp_path / "out").read_text() for event in events))


@pytest.fixture
def recorded(stack, logos, tmp_path):
    """A recorder's events, and the command for a runner of its camera, which waits without `go`."""
    address, camera = f"tcp://127.0.0.1:{free_port()}", stack.enter_context(serving(Camera))
    lines = [f'sources.cam = "http://{camera}/"', f'queries.acme = "{logos[0]}"']
    decode = "{ use = 'decode', stall = 30, max_lag = 60 }"
    hold = f"{{ use = 'dawdle', seconds = 1000, until = '{tmp_path}/go' }}"
    lines += [f"stages = [{decode}, 'sample', 'embed', 'match', 'verify', {hold}, 'track']"]
    (tmp_path / "go").touch()
    (file := tmp_path / "p.toml").write_text("\n".join(lines))
    run = stack.enter_context(Pipeline.from_file(file, network=Network(record=address)).start())
    log = Log(event.to_dict() for event in run.events())
    log.run = run
    return log, ["run", file, "--recorder", address]


def wait_until_it_is_given_up(log):
    with patch("streamproc.runtime.remote.SILENT", 3):
        log.next("source_lost", cause="its runner has fallen silent")


def test_a_runner_that_falls_silent_or_is_replaced_is_reported(stack, recorded):
    log, command = recorded
    first = stack.enter_context(running(*command))
    before = log.next("appeared")["appearance"]

    first.send_signal(signal.SIGSTOP)
    wait_until_it_is_given_up(log)
    assert log.all("disappeared", appearance=before, reason="interrupted")
    second = stack.enter_context(running(*command))
    assert log.next("unwatched")["end"] <= (after := log.next("appeared"))["time"]
    first.send_signal(signal.SIGCONT)

    assert first.wait(30) == 1
    until(lambda: first.has_said("another runner has taken it over"))
    second.terminate()
    assert second.wait(30) == 0 and log.next("disappeared", appearance=after["appearance"])
    assert_pairs(log.events)


def test_a_runner_that_comes_back_opens_anew_what_was_closed_for_it(stack, recorded):
    log, command = recorded
    runner = stack.enter_context(running(*command))
    before = log.next("appeared")["appearance"]
    runner.send_signal(signal.SIGSTOP)
    wait_until_it_is_given_up(log)

    runner.send_signal(signal.SIGCONT)

    ready, after = log.next("source_ready"), log.next("appeared")
    assert after["appearance"] != before and after["time"] < ready["time"] + 30
    assert len(log.all("source_lost")) == 1
    runner.terminate()
    printed = runner.log.join()
    until(lambda: len(log.events) >= len(printed))
    assert [event["id"] for event in printed] == [event["id"] for event in log.events]
    assert_pairs(printed)


def test_a_runner_that_was_slow_to_start_keeps_its_first_appearance(stack, recorded, tmp_path):
    log, command = recorded
    (tmp_path / "go").unlink()
    stack.enter_context(running(*command))
    log.next("source_ready")
    wait_until_it_is_given_up(log)

    (tmp_path / "go").touch()

    log.next("source_ready")
    found = log.next("appeared")["time"]
    assert found == 0
    until(lambda: log.run.sources[0].reached.time > found + 8)
    assert len(log.all("appeared")) == 1 and not log.all("disappeared")


def test_a_runner_prints_an_event_whose_answer_came_too_late(
    stack, media, expected, tmp_path, monkeypatch
):
    write, may_answer = Journal.write, threading.Event()

    def slow(*arguments):
        if events := write(*arguments):
            may_answer.wait(60)
        return events

    monkeypatch.setattr(Journal, "write", slow)
    file, address = pipeline(tmp_path, media, "a"), f"tcp://127.0.0.1:{free_port()}"
    stack.enter_context(Pipeline.from_file(file, network=Network(record=address)).start())

    runner = stack.enter_context(running("run", file, "--recorder", address))
    until(lambda: runner.has_said("no answer"))

    may_answer.set()

    assert runner.log.join() == expected("a")


def test_a_recorder_that_stalls_costs_no_source(stack, media, logos, tmp_path):
    file, address = pipeline(tmp_path, media, "a"), f"tcp://127.0.0.1:{free_port()}"
    recorder = stack.enter_context(running("record", file, "--listen", address))
    until(lambda: recorder.has_said("listening"))
    recorder.send_signal(signal.SIGSTOP)
    runner = stack.enter_context(running("run", file, "--recorder", address))
    until(lambda: runner.has_said("no answer"))
    time.sleep(3)

    recorder.send_signal(signal.SIGCONT)

    assert runner.wait(60) == 0 and len(runner.log.join()) == 6


def test_a_slow_worker_gets_less_work(stack, logos):
    fields = {"stages": ["count", "square", "tell"], "workers": {"square": 0}}
    run = stack.enter_context(
        Pipeline("forever", logos, network=Network(listen="tcp://127.0.0.1:0"), **fields).start()
    )
    connect = ["worker", "square", *TOY, "--connect", f"tcp://127.0.0.1:{run.ports['listen']}"]
    fast, slow = (
        stack.enter_context(running(*connect, "--set", f"square.pause={p}")) for p in (0.005, 0.3)
    )
    until(lambda: run.workers["square"] == 2)

    run.add_source("a", "300")

    events = list(islice(run.events(), 300))
    assert [event.score for event in events] == [number**2 for number in range(300)]
    assert 0 < sum(event.box[0] == slow.pid for event in events) < 30 and fast.poll() is None


def test_a_frozen_process_of_the_runners_own_is_worked_around(logos):
    stages, frozen = ["count", "square", "tell"], None
    scores = []
    for event in streamproc.watch("3000", logos, stages=stages, workers={"square": 2}):
        scores.append(event.score)
        if not frozen:
            os.kill(frozen := event.box[0], signal.SIGSTOP)

    assert scores == [number**2 for number in range(3000)]


def test_jpeg_finds_the_same_appearances(stack, media, logos, expected):
    network = Network(listen="tcp://127.0.0.1:0", jpeg=85)
    pipeline = Pipeline(
        {"a": media / "match.mp4"}, logos, workers={"embed": 0, "verify": 0}, network=network
    )
    run = stack.enter_context(pipeline.start())
    stack.enter_context(
        running("worker", "embed,verify", "--connect", f"tcp://localhost:{run.ports['listen']}")
    )

    found = [event for event in run.events() if event.kind == "disappeared"]

    exact = [event for event in expected("a") if "end" in event]
    assert [(e.start, e.end) for e in found] == [about(e["start"], e["end"]) for e in exact]
    assert [e.score for e in found] != [e["score"] for e in exact]


def test_a_runner_prints_an_event_that_its_recorder_stored_but_never_confirmed(
    stack, media, expected, tmp_path
):
    write = Journal.write

    def fatal(*arguments):
        if events := write(*arguments):
            raise JournalError("it has just failed")
        return events

    file, address = pipeline(tmp_path, media, "a"), f"tcp://127.0.0.1:{free_port()}"
    recorder = Pipeline.from_file(file, network=Network(record=address))
    runner = stack.enter_context(running("run", file, "--recorder", address))
    with (
        patch.object(Journal, "write", fatal),
        pytest.raises(JournalError),
        recorder.start() as run,
    ):
        list(run.events())

    stack.enter_context(recorder.start())

    assert runner.log.join() == expected("a")
