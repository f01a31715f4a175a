"""A long run: changes while it runs, absence, metrics, health and secrets."""

import re
import signal
import socket

import psutil
import pytest
import requests
from prometheus_client.parser import text_string_to_metric_families

import streamproc
from examples.servers import MediaMtx, free_port
from live import assert_pairs, monitoring, need, running, until
from streamproc import Pipeline, UsageError
from support import Camera, about, serving


@pytest.fixture
def camera(stack):
    return f"http://{stack.enter_context(serving(Camera))}/"


def test_queries_and_sources_come_and_go_while_the_others_run_on(camera, logos):
    with monitoring({"one": camera}, {"globex": logos[1]}) as log:
        run = log.run
        log.next("source_ready")
        run.add_query("acme", logos[0])
        first = log.next("appeared", source="one", query="acme")
        run.add_source("two", camera)
        log.next("appeared", source="two")
        run.remove_query("globex")
        with pytest.raises(UsageError, match="No such file"):
            run.add_query("acme", "gone.png")
        run.remove_source("two")
        assert log.next("disappeared")["source"] == "two"
        run.remove_query("acme")
        last = log.next("disappeared")
        run.remove_source("one")
        run.add_source("one", camera)
        log.next("source_ready")

    assert (last["appearance"], last["reason"]) == (first["appearance"], "interrupted")
    assert len(log.all("appeared")) == 2 and not log.all("unwatched")


def test_an_edit_takes_effect_and_a_bad_one_changes_nothing(stack, camera, logos, tmp_path):
    file, port = tmp_path / "pipeline.toml", free_port()
    text = f'http = {port}\nsources.one = "{camera}"\nqueries.acme = "{logos[0]}"\n'
    file.write_text(text)
    process = stack.enter_context(running("run", file))
    process.log.next("appeared")

    for edit, cause in [
        ('queries.b = { examples = "b.png" }', r"query 'b': .*b.png: No such file"),
        ("queries.b.treshold = 1", "'treshold'; did you mean 'threshold'"),
        ("queries.b = '" + "b" * 300 + "'", "File name too long"),
        ("workers.embed = 2", "workers cannot change while running"),
        ("sources.two = ", "line 4"),
    ]:
        file.write_text(text + edit + "\n")
        until(lambda cause=cause: re.search(f"edit refused.*{cause}", "".join(process.messages)))
    assert "line 4" in requests.get(f"http://127.0.0.1:{port}/health").json()["problems"][0]
    file.write_text(text + f'sources.two = "{camera}"\nsinks = []')
    process.log.next("appeared", source="two")
    until(lambda: requests.get(f"http://127.0.0.1:{port}/health").ok)
    process.send_signal(signal.SIGHUP)
    until(lambda: "".join(process.messages).count("has been reloaded") == 2)
    assert not process.log.all("disappeared")
    process.terminate()

    assert process.wait(30) == 0
    assert_pairs(process.log.join())


def test_absence_is_reported_once_for_each_stretch_on_the_sources_that_expect_it(media, logos):
    queries = {"acme": {"examples": logos[0], "absent": 1.5, "absent_on": "news"}}

    events = list(streamproc.watch(dict.fromkeys(["news", "other"], media / "match.mp4"), queries))

    absences = [event for event in events if event.kind == "absent"]
    assert [(e.source, e.query, e.start) for e in absences] == [
        ("news", "acme", s) for s in (2.3, 5.3)
    ]
    assert (absences[0].time, absences[1].time) == about(4.05, 7.05, 0.26)
    with pytest.raises(UsageError, match="absent_on: unknown source 'news'; did you mean 'new'"):
        streamproc.watch({"new": "a.mp4"}, queries)


def test_metrics_and_health_tell_of_each_source_on_localhost_only(camera, logos):
    sources = {'a "b"\n': camera, "dead": f"rtsp://127.0.0.1:{free_port()}/"}
    with monitoring(sources, logos, http=0) as log:
        address = f"http://127.0.0.1:{log.run.ports['http']}"
        until(lambda: log.all("appeared") and log.all("source_lost"))
        health, text = requests.get(f"{address}/health"), requests.get(f"{address}/metrics").text
        listening = [c.laddr for c in psutil.Process().net_connections() if c.status == "LISTEN"]
        log.run.remove_source("dead")
        until(lambda: requests.get(f"{address}/health").ok)
        assert requests.get(f"{address}/alive").ok

    samples = [s for family in text_string_to_metric_families(text) for s in family.samples]
    values = {(s.name.removeprefix("streamproc_"), *s.labels.values()): s.value for s in samples}
    assert (values["source_up", 'a "b"\n'], values["source_up", "dead"], values["healthy",]) == (
        1,
        0,
        0,
    )
    assert (
        values["on_screen", "acme", 'a "b"\n'] == values["events_total", "appeared", 'a "b"\n'] == 1
    )
    assert values["stage_frames_total", "embed"] > 0
    assert (health.status_code, health.json()["problems"]) == (
        503,
        ["source dead is lost: Connection refused"],
    )
    assert ("127.0.0.1", int(address.rpartition(":")[2])) in listening


def test_a_port_that_is_taken_is_a_clear_error(logos):
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(UsageError, match="in use"):
        Pipeline(logos[0], logos, http=taken.getsockname()[1]).start()


def test_no_secret_shows_anywhere(stack, loop, logos, tmp_path, monkeypatch):
    need("ffmpeg", "mediamtx")
    server = stack.enter_context(MediaMtx(tmp_path, password="hunter2@#+"))
    stack.enter_context(server.sender(loop))
    monkeypatch.setenv("RIGHT", "hunter2@#+")
    monkeypatch.setenv("WRONG", "hunter2")
    port, nobody = free_port(), f"127.0.0.1:{free_port()}"
    kinds = ("rtsp", "hls")
    urls = {k: server.url(k).replace("//", "//viewer:${RIGHT}@") for k in kinds}
    failing = [server.url(k).replace("//", "//viewer:${WRONG}@") for k in kinds]
    failing += [
        f"{s}://u:${{WRONG}}@{nobody}/a/${{WRONG}}?token=${{WRONG}}" for s in ("rtmp", "https")
    ]
    failing += [f"srt://{nobody}?passphrase=${{WRONG}}long", f"http://{nobody}/${{WRONG}}.m3u8"]
    (tmp_path / "p.toml").write_text(
        f"""http = {port}
        queries.acme = "{logos[0]}"
        workers.verify = 1
        sinks = [
            {{ use = "webhook", url = "http://{nobody}/${{WRONG}}", secret = "${{WRONG}}" }},
            {{ use = "mqtt", url = "mqtt://u:${{WRONG}}@{nobody}" }},
            {{ use = "jsonl", path = "events.jsonl" }},
        ]
        [sources]
        """
        + "".join(f'{name} = "{url}"\n' for name, url in [*urls.items(), *enumerate(failing)])
    )
    process = stack.enter_context(running("run", tmp_path / "p.toml"))
    until(lambda: all(process.log.all("appeared", source=kind) for kind in kinds))
    until(lambda: all(process.log.all("source_lost", source=str(k)) for k in range(len(failing))))
    pages = [requests.get(f"http://127.0.0.1:{port}/{page}").text for page in ("health", "metrics")]
    process.terminate()

    assert process.wait(30) == 0 and "401" in process.log.all("source_lost", source="0")[0]["cause"]
    files = [*tmp_path.glob("p.journal*"), tmp_path / "events.jsonl"]
    shown = [*pages, *process.messages, process.log.join(), *(f.read_bytes() for f in files)]
    assert len(files) > 1 and process.has_said("sink mqtt") and "hunter2" not in repr(shown)
    assert "hunter2" not in repr(vars(Pipeline.from_file(tmp_path / "p.toml").prepare()))
