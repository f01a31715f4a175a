"""URLs, from real servers on loopback."""

import signal
import subprocess
import threading
import time
import traceback
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import streamproc
from examples.footage import Showing, frames
from examples.video import write_video
from live import UNHURRIED
from streamproc import SourceError, masked
from support import ACME, COMMAND, Camera, about, appearances, files_of, parsed, serving, spans


def test_a_live_camera_gives_events_while_it_runs(logos):
    with serving(Camera) as address:
        events = streamproc.watch(f"http://{address}/", logos)
        ready, event = next(events), next(events)
        events.close()

    assert (ready.kind, ready.time) == ("source_ready", 0)
    assert (event.kind, event.query) == ("appeared", "acme")
    assert abs((datetime.now(UTC) - datetime.fromisoformat(event.utc)).total_seconds()) < 60


def test_a_frozen_camera_that_is_marked_as_finite_fails_alone(media, logos):
    events, options = [], {"decode": {"timeout": 5}}
    with serving(Camera) as address, pytest.raises(SourceError, match=r"frozen: .*no data arrived"):
        sources = [f"http://{address}/frozen", media / "match.mp4"]
        events.extend(streamproc.watch(sources, logos, options=options, live=False))

    reasons = sorted(event.reason for event in events if event.kind == "disappeared")
    assert reasons == ["failed", "gone", "gone", "gone"]


def test_a_playlist_behind_a_url_is_watched_to_its_end(tmp_path, logos):
    showing = Showing(ACME, 1.5, 3, (300, 200), 140)
    write_video(tmp_path / "a.m3u8", frames(5, [showing]), options={"hls_playlist_type": "vod"})

    with serving(files_of(tmp_path)) as address:
        found = appearances(f"http://user:hunter2@{address}/a.m3u8?token=sesame", logos)

    assert spans(found) == [about(1.5, 3)]
    assert (found[0].source, found[0].utc) == (f"http://***@{address}/a.m3u8?token=***", None)


def test_a_failure_shows_no_secret(tmp_path, logos):
    secrets = ["hunter2", "sesame"]
    with serving(files_of(tmp_path)) as address, pytest.raises(SourceError, match="404") as failure:
        appearances(f"http://user:{secrets[0]}@{address}/a.mp4?token={secrets[1]}", logos)

    shown = "".join(traceback.format_exception(failure.value))
    assert not any(secret in shown for secret in secrets)


@given(st.text("abc@/:#%!?", max_size=6), st.sampled_from(["rtsp", "https"]))
def test_any_password_is_masked(tail, scheme):
    assert (
        masked(f"{scheme}://admin:SECRET{tail}@camera:554/live")
        == f"{scheme}://***@camera:554/live"
    )


def descendants(process):
    tasks = Path(f"/proc/{process}/task").glob("*/children")
    return [int(child) for task in tasks for child in task.read_text().split()]


def is_running(process):
    with suppress(OSError):
        return Path(f"/proc/{process}/stat").read_text().rpartition(") ")[2][0] != "Z"
    return False


@pytest.mark.skipif(not Path("/proc/self/task").exists(), reason="lists processes through /proc")
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_closes_open_appearances_and_leaves_no_process(
    logos, tmp_path, monkeypatch, number
):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    with serving(Camera) as address:
        command = [COMMAND, "watch", f"http://{address}/", "-q", logos[0], "--workers", "embed=1"]
        with subprocess.Popen(
            [*command, *UNHURRIED], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
        ) as process:
            _, appeared = parsed(process.stdout.readline() + process.stdout.readline())
            (worker,) = descendants(process.pid)
            process.send_signal(number)
            output, errors = process.communicate(timeout=20)  # the worker holds stderr too

    for _ in range(100):
        time.sleep(0.02 * is_running(worker))
    assert not is_running(worker) and errors == ""
    if number != signal.SIGKILL:
        (closing,) = (event for event in parsed(output) if event["kind"] != "unwatched")
        assert (closing["appearance"], closing["reason"]) == (appeared["appearance"], "interrupted")
        assert process.returncode == (130 if number == signal.SIGINT else 0)
        assert not list(tmp_path.glob("streamproc-*"))


def test_ctrl_c_in_the_api_gives_the_closing_events_first(logos):
    events, options = [], {"decode": {"stall": 30}}
    with serving(Camera) as address, pytest.raises(KeyboardInterrupt):
        for event in streamproc.watch(f"http://{address}/", logos, options=options):
            events += [event] * (event.kind != "unwatched")  # the camera may be late
            if event.kind == "appeared":
                main = threading.main_thread().ident
                threading.Timer(0.2, signal.pthread_kill, [main, signal.SIGINT]).start()

    assert [event.kind for event in events] == ["source_ready", "appeared", "disappeared"]
    assert events[2].reason == "interrupted"
