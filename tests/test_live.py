"""Live feeds from real servers, and what happens when those fail."""

import os
import signal
import subprocess
import time

import pytest

import streamproc
from examples.servers import MediaMtx, free_port, sender
from live import UNHURRIED, assert_pairs, certificates, monitoring, need, running, unix, until
from streamproc import SourceError, UsageError
from support import COMMAND, about, parsed


@pytest.fixture
def server(stack, tmp_path):
    need("ffmpeg", "mediamtx")
    return stack.enter_context(MediaMtx(tmp_path))


def publish(stack, server, loop):
    """A sender, once the server has its stream: a run's time starts with its first attempt."""
    camera = stack.enter_context(server.sender(loop))
    probe = ["ffprobe", "-v", "quiet", "-rtsp_transport", "tcp", server.url("rtsp")]
    until(lambda: subprocess.run(probe).returncode == 0)
    return camera


def whole_appearance(log, **fields):
    """The next that was neither cut by a connection's start nor by its end."""
    while True:
        event = log.next("disappeared", reason="gone", **fields)
        starts = [e["time"] for e in log.all("source_ready", **fields)]
        if all(abs(event["start"] - start) > 0.01 for start in starts):
            return event


def assert_watching(log, **fields):
    event = whole_appearance(log, **fields)
    assert event["end"] - event["start"] == pytest.approx(0.8, abs=0.25)
    assert event["query"] == "acme"


def assert_the_gap_is_reported(log, lost, **fields):
    gap = next(e for e in log.all("unwatched", **fields) if e["end"] > lost["time"] + 1)
    assert gap["start"] == pytest.approx(lost["time"], abs=0.6)  # a few frames may have been held
    later = next(e for e in log.all("appeared", **fields) if e["time"] >= gap["end"])
    assert unix(later) - unix(lost) == pytest.approx(later["time"] - lost["time"], abs=2.5)


KINDS = ["rtsp", "rtmp", "hls", "srt"]


@pytest.mark.parametrize("victim", ["sender", "server"])
def test_every_protocol_comes_back_after_a_kill(stack, server, loop, logos, victim):
    camera = stack.enter_context(server.sender(loop))
    log = stack.enter_context(
        monitoring({kind: server.url(kind) for kind in KINDS}, logos, stall=2)
    )
    until(lambda: all(log.all("disappeared", source=kind) for kind in KINDS))
    losses = {kind: len(log.all("source_lost", source=kind)) for kind in KINDS}

    (camera if victim == "sender" else server).kill()
    until(lambda: all(len(log.all("source_lost", source=kind)) > losses[kind] for kind in KINDS))
    time.sleep(1)
    lost = {kind: log.all("source_lost", source=kind)[-1] for kind in KINDS}
    if victim == "server":
        server.start()
        camera.kill()
    camera.start()

    for kind in KINDS:
        log.rewind_to(lost[kind])
        log.next("source_ready", source=kind)
        assert_watching(log, source=kind)
        assert_the_gap_is_reported(log, lost[kind], source=kind)


@pytest.mark.parametrize("victim", ["sender", "server"])
def test_every_protocol_comes_back_after_a_freeze(stack, server, loop, logos, victim):
    camera = stack.enter_context(server.sender(loop))
    sources = {kind: server.url(kind) for kind in KINDS}
    log = stack.enter_context(monitoring(sources, logos, 2, options={"decode": {"timeout": 3}}))
    until(lambda: all(log.all("disappeared", source=kind) for kind in KINDS))
    losses = {kind: len(log.all("source_lost", source=kind)) for kind in KINDS}

    (frozen := camera if victim == "sender" else server).freeze()
    until(lambda: all(len(log.all("source_lost", source=kind)) > losses[kind] for kind in KINDS))
    lost = {kind: log.all("source_lost", source=kind)[-1] for kind in KINDS}
    frozen.thaw()

    for kind in KINDS:
        log.rewind_to(lost[kind])
        log.next("source_ready", source=kind)
        assert_watching(log, source=kind)


DIRECT = {
    "udp": (["-f", "mpegts"], "udp://127.0.0.1:{}?pkt_size=1316", "udp://127.0.0.1:{}"),
    "rtp": (["-f", "rtp_mpegts"], "rtp://127.0.0.1:{}", "rtp://127.0.0.1:{}?localaddr=127.0.0.1"),
    "srt": (["-f", "mpegts"], "srt://127.0.0.1:{}?mode=listener", "srt://127.0.0.1:{}"),
    "mjpeg": (
        ["-vf", "fps=10", "-c:v", "mjpeg", "-q:v", "4", "-f", "mpjpeg", "-listen", "1"],
        "http://127.0.0.1:{}/",
        "http://127.0.0.1:{}/",
    ),
}


@pytest.mark.parametrize("kind", DIRECT)
def test_a_sender_without_a_server_may_come_late_and_restart(stack, loop, logos, kind):
    need("ffmpeg")
    (flags, sent_to, read_from), port = DIRECT[kind], free_port()
    local = "?localaddr=127.0.0.1" * (kind == "udp")
    options = {"decode": {"timeout": 4, "stall": 2}}
    log = stack.enter_context(monitoring(read_from.format(port) + local, logos, options=options))
    assert log.next("source_lost")["time"] == 0
    camera = stack.enter_context(sender(loop, *flags, sent_to.format(port)))
    assert_watching(log)

    camera.kill()
    log.next("source_lost")
    time.sleep(1)
    lost = log.all("source_lost")[-1]
    camera.start()

    log.next("source_ready")
    assert_watching(log)
    assert_the_gap_is_reported(log, lost)


@pytest.mark.parametrize(
    ("first", "second"), [(95_441, 95_000), (0, 5_000)], ids=["wrap, then back", "forward"]
)
def test_time_follows_the_wall_when_timestamps_wrap_or_jump(stack, loop, logos, first, second):
    need("ffmpeg")
    url = f"udp://127.0.0.1:{free_port()}"
    one, other = (
        sender(loop, "-output_ts_offset", str(offset), "-f", "mpegts", f"{url}?pkt_size=1316")
        for offset in (first, second)
    )
    log = stack.enter_context(monitoring(f"{url}?localaddr=127.0.0.1", logos))
    with one:
        starts = [whole_appearance(log)["start"] for _ in range(2)]
    time.sleep(2)
    stack.enter_context(other)
    gap = log.next("unwatched")
    later = whole_appearance(log)

    assert starts[1] - starts[0] == pytest.approx(3, abs=0.15)
    assert 1.5 < gap["end"] - gap["start"] < 15 and later["start"] < starts[1] + 30
    assert abs(unix(later) - time.time()) < 15 and not log.all("source_lost")


def test_a_dead_or_frozen_source_holds_up_neither_the_others_nor_the_exit(
    stack, server, loop, media, tmp_path
):
    stack.enter_context(server.sender(loop))
    frozen = stack.enter_context(MediaMtx(tmp_path))
    frozen.freeze()
    os.mkfifo(tmp_path / "pipe")
    sources = [frozen.url(kind) for kind in KINDS] + [tmp_path / "pipe", "/dev/video987", "-"]
    flags = ["-q", media / "acme.png", "--live", "--set", "decode.timeout=300", *UNHURRIED]
    process = stack.enter_context(
        running("watch", *sources, server.url("rtsp"), *flags, stdin=subprocess.PIPE)
    )

    assert_watching(process.log, source=server.url("rtsp"))
    process.terminate()

    assert process.wait(30) == 0
    assert_pairs(process.log.join())
    assert (
        process.log.all("source_lost", source="/dev/video987")[0]["cause"]
        == "No such file or directory"
    )


def test_standard_input_is_finite_and_loses_nothing(media):
    need("ffmpeg")
    command = f"ffmpeg -v error -i match.mp4 -c copy -f mpegts - | {COMMAND} watch - -q acme.png"

    events = parsed(subprocess.check_output(command, shell=True, cwd=media, text=True))

    assert [(e["start"], e["end"]) for e in events[1::2]] == [about(0.7, 2.3), about(4.8, 5.3)]
    assert len(events) == 4 and "utc" not in events[0]


def test_standard_input_that_is_marked_live_is_lost_while_it_stalls(stack, loop, media):
    need("ffmpeg")
    command = ["ffmpeg", "-v", "error", "-re", "-stream_loop", "-1", "-i", loop, "-c", "copy"]
    camera = subprocess.Popen(
        [*command, "-f", "mpegts", "-"], stdout=subprocess.PIPE, stdin=subprocess.DEVNULL
    )
    stack.callback(camera.kill)
    flags = [
        "-q",
        media / "acme.png",
        "--live",
        "--set",
        "decode.stall=1",
        "--set",
        "decode.max_lag=30",
    ]
    process = stack.enter_context(running("watch", "-", *flags, stdin=camera.stdout))
    assert_watching(process.log)

    camera.send_signal(signal.SIGSTOP)
    process.log.next("source_lost")
    camera.send_signal(signal.SIGCONT)
    process.log.next("source_ready")
    camera.kill()

    assert process.wait(30) == 0


def test_under_overload_the_lag_is_bounded_and_all_time_is_accounted_for(
    stack, server, loop, logos
):
    stack.enter_context(server.sender(loop))
    stages = ["decode", "sample", "dawdle", "tally"]
    options = {"decode": {"max_lag": 1}, "sample": {"min_gap": 0, "max_gap": 0}}
    sources = dict.fromkeys("abc", server.url("rtsp"))
    log = stack.enter_context(monitoring(sources, logos, stages=stages, options=options))
    until(lambda: all(len(log.all("unwatched", source=name)) >= 4 for name in sources))

    # A queue without a bound would by now be a minute behind, and would never catch up.
    until(lambda: all(own.reached.time > 15 and own.lag < 8 for own in log.run.sources))
    for name in sources:
        gaps = [(e["start"], e["end"]) for e in log.all("unwatched", source=name)]
        times = [e["time"] for e in log.all("absent", source=name) if e["time"] <= gaps[-1][0]]
        skipped = sum(end - start for start, end in gaps[:-1])
        assert len(times) > 10 and not any(a <= t < b - 0.002 for t in times for a, b in gaps)
        assert len(times) / 30 + skipped == pytest.approx(gaps[-1][0], abs=0.3)


def test_a_live_frame_that_cannot_be_examined_is_unwatched_time(stack, server, loop, logos):
    publish(stack, server, loop)
    stages = ["decode", "sample", "dawdle", "tally"]
    options = {"dawdle": {"seconds": 0, "fail_from": 4, "fail_to": 6}, "sample": {"max_gap": 0.5}}
    log = stack.enter_context(monitoring(server.url("rtsp"), logos, stages=stages, options=options))

    until(lambda: any(e["time"] > 7 for e in log.all("absent")))

    assert any(3 < e["start"] <= 4 and 6 <= e["end"] < 7 for e in log.all("unwatched"))


def test_frames_that_fail_until_the_feed_is_lost_are_unwatched_too(
    stack, server, loop, logos, tmp_path
):
    camera = publish(stack, server, loop)
    stages = ["decode", "sample", "dawdle", "tally", "clip"]
    options = {"dawdle": {"seconds": 0, "fail_from": 3, "fail_to": 999}, "sample": {"max_gap": 1}}
    fields = {"stages": stages, "options": options, "journal": tmp_path / "j"}
    log = stack.enter_context(monitoring(server.url("rtsp"), logos, **fields))
    log.next("source_ready")
    until(lambda: log.run.meters["decode"].frames > 7 * 30)

    camera.kill()

    lost = log.next("source_lost")
    assert any(e["start"] <= 4 and e["end"] == lost["time"] > 6 for e in log.all("unwatched"))


def test_a_slow_worker_cannot_make_the_lag_grow(stack, server, loop, logos):
    stack.enter_context(server.sender(loop))
    options = {
        "decode": {"max_lag": 1, "lines": 64},
        "dawdle": {"seconds": 2},
        "sample": {"max_gap": 0.5},
    }
    log = stack.enter_context(
        monitoring(
            server.url("rtsp"),
            logos,
            stages=["decode", "sample", "dawdle", "tally"],
            options=options,
        )
    )

    until(lambda: len(log.all("absent")) > 10)

    assert len(log.all("unwatched")) > 1


def test_srt_without_ffmpeg_says_what_to_install(media, tmp_path):
    command = [COMMAND, "watch", "srt://127.0.0.1:9", "-q", media / "acme.png"]

    result = subprocess.run(command, env={"PATH": str(tmp_path)}, capture_output=True, text=True)

    assert result.returncode == 2 and "needs an ffmpeg with SRT" in result.stderr


def test_watch_fails_on_a_stream_that_is_not_there_and_refuses_an_unknown_kind(logos):
    with pytest.raises(SourceError, match="Connection refused"):
        list(streamproc.watch(f"rtsp://127.0.0.1:{free_port()}/cam", logos))
    with pytest.raises(UsageError, match="gopher:// is not supported"):
        streamproc.watch("gopher://127.0.0.1/", logos)


@pytest.mark.parametrize("flaw", [None, "unknown authority", "another host's"])
def test_certificates_are_verified(stack, tmp_path, loop, logos, flaw):
    need("ffmpeg", "mediamtx")
    authority, certificate = certificates(
        tmp_path, "camera.example" if flaw == "another host's" else "127.0.0.1"
    )
    server = stack.enter_context(MediaMtx(tmp_path, certificate))
    stack.enter_context(server.sender(loop))
    options = {"decode": {} if flaw == "unknown authority" else {"ca_file": authority}}
    secure = {kind: server.url(kind) for kind in ("rtsps", "rtmps", "hls")}
    log = stack.enter_context(
        monitoring(secure | {"plain": server.url("rtsp")}, logos, options=options)
    )

    until(
        lambda: all(
            len(log.all("appeared", source=n)) >= 3 for n in (["plain"] if flaw else secure)
        )
    )

    for name in secure if flaw else ():
        assert not log.all("source_ready", source=name)
        assert "certificate" in log.all("source_lost", source=name)[0]["cause"]
