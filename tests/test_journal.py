"""The journal, as `watch --journal` writes it and as users read it: with SQLite."""

import io
import json
import os
import resource
import shutil
import sqlite3
import subprocess
import time
from contextlib import closing

import av
import pytest
from PIL import Image

import streamproc
from examples.footage import Showing, frames
from examples.video import write_video
from live import assert_pairs, held, monitoring, running, unable, until
from streamproc import Pipeline, UsageError
from support import ACME, COMMAND, ROOT, SHOWINGS, Camera, about, cli, iou, parsed, serving

LINE = ["decode", "sample", "embed", "match", "verify", "track"]


def rows(journal, statement, *values):
    with closing(sqlite3.connect(journal)) as db, db:
        return db.execute(statement, values).fetchall()


def stored(journal):
    assert rows(journal, "PRAGMA integrity_check") == [("ok",)]
    return [
        json.loads(body) for (body,) in rows(journal, "SELECT body FROM events ORDER BY number")
    ]


def watched(*arguments, **settings):
    return [json.loads(json.dumps(e.to_dict())) for e in streamproc.watch(*arguments, **settings)]


def test_it_holds_the_events_sightings_stills_and_settings(media, logos, tmp_path):
    journal, showing = tmp_path / "a journal#?.db", SHOWINGS[0][1]

    events = watched(media / "match.mp4", logos, journal=journal)

    assert stored(journal) == events == watched(media / "match.mp4", logos)
    name = events[0]["appearance"]
    sightings = rows(
        journal, "SELECT time, outlines, scores FROM sightings WHERE appearance = ?", name
    )
    assert (sightings[0][0], sightings[-1][0]) == about(0.7, 2.27) and len(sightings) >= 4
    for moment, outlines, scores in sightings:
        (outline,), (score,) = json.loads(outlines), json.loads(scores)
        assert iou([*outline[0], *outline[2]], showing.box(moment)) > 0.8 and 0 < score <= 1
    stills = rows(journal, "SELECT data FROM evidence JOIN sightings USING (appearance, time)")
    assert [Image.open(io.BytesIO(data)).size for (data,) in stills] == [(960, 540)] * 3
    ((document,),) = rows(journal, "SELECT document FROM settings")
    settings = json.loads(document)
    assert settings["stages"]["sample"]["options"]["max_gap"] == 5
    assert settings["stages"]["embed"]["weights"].startswith("solar-compact:")
    assert settings["queries"]["acme"]["threshold"] == 0.5


def test_finished_work_is_not_repeated_but_changed_work_is_added(media, logos, tmp_path):
    journal, video = tmp_path / "journal", shutil.copy(media / "match.mp4", tmp_path)
    first = watched(video, logos, journal=journal)

    assert watched(video, logos, journal=journal) == []
    other_queries = watched(video, logos[:1], journal=journal)
    os.utime(video, (0, 0))
    other_file = watched(video, logos, journal=journal)

    assert (len(first), len(other_queries), len(other_file)) == (6, 4, 6)
    assert stored(journal) == first + other_queries + other_file
    assert_pairs(stored(journal))


@pytest.mark.parametrize("suffix", ["mp4", "ts"])
def test_after_a_kill_it_is_whole_and_a_file_resumes_without_repeats(media, tmp_path, suffix):
    shown = [(1, 2), (7, 19), (22, 23)]
    showings = [Showing(ACME, start, end, (150, 90), 100, velocity=(2, 0)) for start, end in shown]
    video = write_video(tmp_path / f"long.{suffix}", frames(24, showings, (320, 180)))
    journal = tmp_path / "journal"
    slowed = [*held(18, tmp_path / "go"), "--set", "dawdle.seconds=0.15"]  # a write is due by then
    arguments = ["watch", video, "-q", media / "acme.png", "--journal", journal, *slowed]
    with running(*arguments) as process:
        process.log.next("disappeared")
        until(lambda: rows(journal, "SELECT 1 FROM appearances WHERE closing NOT NULL AND end > 9"))
    before = stored(journal)
    (tmp_path / "go").touch()

    again = cli(*arguments)

    after = parsed(again.stdout)
    assert again.returncode == 0 and stored(journal) == before + after
    assert_pairs(before + after)
    assert after[0]["reason"] == "interrupted" and 9 < (cut := after[0]["end"]) < 19
    found = [(e["start"], e["end"]) for e in before + after if "end" in e]
    assert found == [about(1, 2), about(7, cut), about(cut, 19), about(22, 23)]


def test_a_live_source_counts_on_after_a_restart_and_the_pause_is_unwatched(logos, tmp_path):
    journal = tmp_path / "journal"
    with serving(Camera) as address:
        for _ in range(2):
            with monitoring({"cam": f"http://{address}/"}, logos, journal=journal) as log:
                log.next("appeared")
            time.sleep(1)

    events = stored(journal)
    kinds = ["source_ready", "appeared", "disappeared"]
    assert [event["kind"] for event in events] == [*kinds, "unwatched", *kinds]
    assert (events[3]["start"], events[3]["end"]) == about(events[2]["end"], events[4]["time"], 0.2)
    assert events[3]["end"] - events[3]["start"] > 0.5
    assert_pairs(events)


@pytest.mark.parametrize("suffix", ["mp4", "ts"])
def test_a_clip_is_copied_from_the_packets(logos, tmp_path, suffix):
    showing = Showing(ACME, 5.2, 6.4, (150, 90), 100)
    video = write_video(tmp_path / f"a.{suffix}", frames(12, [showing], (320, 180)), group=30)
    journal, options = tmp_path / "journal", {"clip": {"margin": 1}}

    watched(video, logos, journal=journal, stages=[*LINE, "clip"], options=options)

    ((start, data),) = rows(
        journal, "SELECT time, data FROM evidence WHERE media_type = 'video/mp4'"
    )
    clip, whole = (
        [frame.to_ndarray().tobytes() for frame in av.open(file).decode(video=0)]
        for file in (io.BytesIO(data), str(video))
    )
    assert start == 4 and clip == whole[120:240]


def test_a_live_clip_is_cut_while_the_appearance_goes_on(logos, tmp_path):
    journal, options = tmp_path / "journal", {"clip": {"margin": 0, "longest": 1.5}}
    fields = {"journal": journal, "stages": [*LINE, "clip"], "options": options}
    with serving(Camera) as address, monitoring(f"http://{address}/", logos, **fields):
        ((data,),) = until(lambda: rows(journal, "SELECT data FROM evidence WHERE kind = 'clip'"))

    assert 1.3 < [frame.time for frame in av.open(io.BytesIO(data)).decode(video=0)][-1] < 4


def run_to_its_end(*arguments, **fields):
    with Pipeline(*arguments, **fields).start() as run:
        return list(run.events())


def test_old_appearances_go_with_all_their_records(media, logos, tmp_path):
    journal = tmp_path / "journal"
    watched({"old": media / "match.mp4", "new": media / "match.mp4"}, logos, journal=journal)
    for table in ("events", "appearances"):
        rows(journal, f"UPDATE {table} SET written = written - 86400 * iif(pass = 1, 8, 6)")

    run_to_its_end(logos[0], logos[1], journal={"path": journal, "keep_days": 7})

    assert [event["source"] for event in stored(journal)] == ["new"] * 6
    assert rows(journal, "SELECT count(DISTINCT appearance) FROM sightings") == [(3,)]
    assert rows(journal, "SELECT count(*) FROM evidence") == [(3,)]


def test_the_size_limit_removes_the_oldest(media, logos, tmp_path):
    journal, sources = tmp_path / "journal", dict.fromkeys("abcde", media / "match.mp4")

    events = run_to_its_end(sources, logos, journal={"path": journal, "max_gb": 0.0003})

    kept = stored(journal)
    assert len(events) == 30 and 4 <= len(kept) < 20 and journal.stat().st_size <= 320_000
    assert kept[-1]["id"] == events[-1].id
    assert_pairs(kept)


@pytest.mark.parametrize("fault", ["a full disk", "a size limit"])
def test_when_it_cannot_grow_the_run_ends_clearly_and_it_stays_whole(media, tmp_path, fault):
    (tmp_path / "disk").mkdir()
    videos = [shutil.copy(media / "match.mp4", tmp_path / f"{k}.mp4") for k in range(12)]
    command = [COMMAND, "watch", *videos, "-q", media / "acme.png", "--journal", "disk/journal"]
    settings = {"cwd": tmp_path, "capture_output": True, "text": True}
    if fault == "a full disk":
        mounted = 'mount -t tmpfs -o size=600k none disk && "$@"; s=$?; cp disk/* .; exit $s'
        if subprocess.run(["unshare", "-rm", "true"]).returncode:
            unable("needs the right to make a mount namespace")
        result = subprocess.run(["unshare", "-rm", "sh", "-c", mounted, "-", *command], **settings)
    else:
        limit = resource.RLIMIT_FSIZE, (500_000, 500_000)
        result = subprocess.run(command, preexec_fn=lambda: resource.setrlimit(*limit), **settings)
        shutil.copytree(tmp_path / "disk", tmp_path, dirs_exist_ok=True)

    assert result.returncode == 1 and result.stderr.count("\n") == 1
    assert "disk/journal: cannot write to the journal" in result.stderr
    assert fault == "a size limit" or "the disk is full" in result.stderr
    assert_pairs(parsed(result.stdout))
    assert 0 < len(stored(tmp_path / "journal")) < 48
    watched(videos, logos := [media / "acme.png"], journal=tmp_path / "journal")
    assert_pairs(whole := stored(tmp_path / "journal"))
    assert sum(e["end"] - e["start"] for e in whole if "end" in e) == pytest.approx(
        12 * 2.1, abs=0.6
    )
    assert watched(videos, logos, journal=tmp_path / "journal") == []


def test_the_stored_sample_of_format_1_opens_whole(media, logos, tmp_path):
    """It was left by a run that was killed during an appearance, with one event undelivered."""
    journal = shutil.copy(ROOT / "tests" / "samples" / "format-1.journal", tmp_path)
    before, sink = stored(journal), {"use": "jsonl", "path": tmp_path / "out"}
    kept = [rows(journal, f"SELECT * FROM {table}") for table in ("sightings", "evidence")]

    events = run_to_its_end(logos[0], logos[1], journal=journal, sinks=[sink])

    assert [e["kind"] for e in before] == ["appeared", "disappeared", "appeared"]
    assert [(e.appearance, e.reason) for e in events] == [(before[2]["appearance"], "interrupted")]
    assert stored(journal)[:3] == before and parsed(sink["path"].read_text()) == stored(journal)[2:]
    assert all(kept) and kept == [
        rows(journal, f"SELECT * FROM {t}") for t in ("sightings", "evidence")
    ]


def test_what_is_not_ours_to_write_is_refused_and_left_as_it_is(logos, tmp_path):
    (tmp_path / "notes").write_text("words " * 99)
    rows(tmp_path / "other", "CREATE TABLE precious (x)")
    newer = shutil.copy(ROOT / "tests" / "samples" / "format-1.journal", tmp_path / "newer")
    rows(newer, "PRAGMA user_version = 99")
    causes = {"notes": "not a database", "other": "not a streamproc journal", "newer": "format 99"}

    for name, cause in causes.items():
        content = (tmp_path / name).read_bytes()
        with pytest.raises(UsageError, match=cause):
            watched(logos[0], logos, journal=tmp_path / name)
        assert (tmp_path / name).read_bytes() == content
    with Pipeline(journal=tmp_path / "busy").start(), pytest.raises(UsageError, match="another"):
        watched(logos[0], logos, journal=tmp_path / "busy")
