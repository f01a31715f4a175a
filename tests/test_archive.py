"""`index` and `search`."""

import os
import re
import shutil
import signal
import sqlite3
import time
from contextlib import closing

import numpy as np
import psutil
import pytest
from PIL import Image

import streamproc
from examples.footage import Showing, emblem, frames, scenery
from examples.video import write_video
from live import held, monitoring, running, until
from streamproc import SourceError, UsageError
from support import ACME, ROOT, Camera, about, appearances, cli, iou, parsed, photo, serving


@pytest.fixture(scope="module")
def archive(media, tmp_path_factory):
    folder = tmp_path_factory.mktemp("archive")
    streamproc.index(folder, media / "match.mp4")
    return folder


def found(*arguments, **settings):
    events = [
        e for e in streamproc.search(*arguments, patience=15, **settings) if e.kind == "disappeared"
    ]
    return sorted(events, key=lambda event: (event.source, event.start))


def facts(events):
    return sorted((event.query, event.start, event.end) for event in events)


def test_search_gives_what_watch_gives_best_first(archive, media, tmp_path):
    queries = ["-q", "acme.png", "-q", "globex.png"]

    result = cli("search", archive, *queries, "--journal", tmp_path / "j", cwd=media)

    events, watched = parsed(result.stdout), appearances(media / "match.mp4", media.glob("*e*.png"))
    ended = events[1::2]
    assert [event["kind"] for event in events] == ["appeared", "disappeared"] * 3
    assert sorted((e["query"], e["start"], e["end"]) for e in ended) == facts(watched)
    assert {(e["source"], e["path"]) for e in events} == {(str(media / "match.mp4"),) * 2}
    assert ended[0]["query"] == ended[1]["query"] and ended[0]["score"] >= ended[1]["score"]
    (summary, _) = streamproc.report(tmp_path / "j", tmp_path / "report", stills=True)
    assert summary["seconds"] == 2.1 and len(list((tmp_path / "report" / "stills").iterdir())) == 3


def test_it_says_when_nothing_is_found_and_when_it_gave_up(archive, tmp_path):
    emblem(99).save(tmp_path / "other.png")

    result = cli("search", archive, "-q", "other.png", "--patience", "2", cwd=tmp_path)

    assert (result.returncode, result.stdout) == (0, "")
    assert "other: not found" in result.stderr and "stopped after 2 moments" in result.stderr


def test_a_tiny_crop_a_whole_scene_and_a_photo_are_found(archive, media, logos, tmp_path):
    crop = f"{media}/match.mp4#t=3&xywh=514,44,52,52"
    scenes = tmp_path / "scenes"
    (tmp_path / "photos").mkdir()
    for seed in range(4):
        photo(
            tmp_path / "photos" / f"{seed}.jpg", *[(ACME, (300, 200), 120)] * (seed == 1), seed=seed
        )
    streamproc.index(scenes, tmp_path / "photos")
    Image.open(tmp_path / "photos" / "3.jpg").resize((320, 180)).save(tmp_path / "view.png")

    assert [(e.start, e.end) for e in found(archive, crop)] == [about(1.6, 4.2)]
    hits = found(scenes, [logos[0], tmp_path / "view.png"])
    assert [(e.query, e.source[-5:]) for e in hits] == [("acme", "1.jpg"), ("view", "3.jpg")]


def test_it_skips_what_it_has_notices_changes_lists_failures_and_removes(media, logos, tmp_path):
    (videos := tmp_path / "vidéos").mkdir()
    for name in ("a", "b"):
        shutil.copy(media / "match.mp4", videos / f"{name}.mp4")
    (videos / "broken.mp4").write_text("words " * 99)
    first = cli("index", "archive", "vidéos", cwd=tmp_path)
    write_video(videos / "b.mp4", frames(2, [Showing(ACME, 1, 2, (300, 200), 120)]))
    (videos / "broken.mp4").unlink()

    second = cli("index", "archive", "vidéos", cwd=tmp_path)

    assert first.returncode == 1 and "vidéos/broken.mp4: not a video" in first.stderr
    assert (second.returncode, second.stderr.count("already")) == (0, 1)
    hits = [(e.source[-5], e.start) for e in found(tmp_path / "archive", logos[0])]
    assert hits == [("a", 0.7), ("a", 4.8), ("b", 1)]
    assert cli("index", "archive", "--remove", "vidéos/a.mp4", cwd=tmp_path).returncode == 0
    assert cli("index", "archive", cwd=tmp_path).stdout == f"0:00:02.00  {videos}/b.mp4\n"
    assert [e.source for e in found(tmp_path / "archive", logos[0])] == ["vidéos/b.mp4"]
    assert "holds nothing called" in cli("index", "archive", "--remove", "c", cwd=tmp_path).stderr


def test_a_name_that_several_files_share_removes_only_the_one_that_is_meant(logos, tmp_path):
    for folder in ("x", "y"):
        (tmp_path / folder).mkdir()
        streamproc.index(
            tmp_path / "archive", {"a.png": shutil.copy(logos[0], tmp_path / folder / "a.png")}
        )

    assert "several files" in cli("index", "archive", "--remove", "a.png", cwd=tmp_path).stderr
    cli("index", "../archive", "--remove", "a.png", cwd=tmp_path / "x")

    assert cli("index", tmp_path / "archive").stdout.endswith("  " + f"{tmp_path}/y/a.png\n")
    assert len(found(tmp_path / "archive", logos[0])) == 1


def test_an_appearance_that_runs_into_a_cut_is_verified(logos, tmp_path):
    video = write_video(tmp_path / "a.mkv", frames(8, [Showing(ACME, 1, 9, (300, 200), 120)]))
    video.write_bytes(video.read_bytes()[: video.stat().st_size // 2])
    with pytest.raises(SourceError, match="cut off"):
        streamproc.index(tmp_path / "archive", video)

    (hit,) = found(tmp_path / "archive", logos[0])

    assert (hit.start, hit.reason, hit.verified) == (1, "failed", None)


def test_a_moved_video_gives_unverified_hits(media, logos, tmp_path, caplog):
    streamproc.index(tmp_path / "archive", video := shutil.copy(media / "match.mp4", tmp_path))
    os.rename(video, tmp_path / "moved.mp4")  # noqa: PTH104

    hits = found(tmp_path / "archive", logos[0])

    assert f"is no longer at {video}" in caplog.text and {e.verified for e in hits} == {False}
    assert [(e.start, e.end) for e in hits] == [about(0.7, 2.3, 0.9), about(4.8, 5.3, 0.6)]
    assert iou(hits[1].box, [355, 107, 445, 133]) > 0.5


@pytest.mark.parametrize("suffix", ["mkv", "ts", "h264"])
def test_it_resumes_after_a_kill_and_can_be_searched_meanwhile(logos, tmp_path, suffix):
    shown = [(1, 2), (7, 17), (22, 23)]
    showings = [Showing(ACME, start, end, (150, 90), 100, velocity=(2, 0)) for start, end in shown]
    video = write_video(tmp_path / f"long.{suffix}", frames(24, showings, (320, 180)))
    archive, line = tmp_path / "archive", "decode,sample,embed,patches,dawdle,hold,shard"
    slowed = [*held(9, tmp_path / "never", line), "--set", "shard.seconds=3"]
    with running("index", archive, video, *slowed) as process:
        until(lambda: re.match(r"0:00:0[3-9].*in part", cli("index", archive).stdout))
        meanwhile = found(archive, logos[0])
        assert process.poll() is None
        with pytest.raises(UsageError, match="another streamproc is writing"):
            streamproc.index(archive, video)

    streamproc.index(archive, video)

    assert (meanwhile[0].start, meanwhile[0].end) == about(1, 2)
    assert [(e.start, e.end) for e in found(archive, logos[0])] == [about(*span) for span in shown]
    with closing(sqlite3.connect(archive / "catalogue.sqlite")) as db:
        numbers, times = zip(
            *db.execute("SELECT number, time FROM keyframes ORDER BY number"), strict=True
        )
    assert list(times) == sorted(set(times)) and len(times) >= 47 and numbers[0] == 1


def test_segments_that_are_sealed_merged_and_purged_give_the_same_answers(
    archive, media, logos, tmp_path, monkeypatch
):
    monkeypatch.setattr("streamproc_stages.archive.segments.MOST_UNSEALED", 4000)
    videos = [shutil.copy(media / "match.mp4", tmp_path / f"{k}.mp4") for k in range(6)]
    large = tmp_path / "large \udcff"

    for video in videos:
        streamproc.index(large, video)

    assert 1 <= len(list(large.glob("*.faiss"))) <= 3
    assert facts(found(large, logos)) == sorted(facts(found(archive, logos)) * 6)
    size = sum(path.stat().st_size for path in large.glob("*.faiss"))
    assert cli("index", large, "--remove", *videos[:3]).returncode == 0
    assert {event.path for event in found(large, logos)} == set(map(str, videos[3:]))
    assert sum(path.stat().st_size for path in large.glob("*.faiss")) < 0.9 * size
    lists = next(large.glob("*.faiss"))
    np.save(sizes := lists.with_suffix(".sizes.npy"), np.load(sizes) + 9)
    with pytest.raises(UsageError, match="damaged"):
        found(large, logos)
    lists.unlink()
    with pytest.raises(UsageError, match="segments is missing"):
        found(large, logos)


def test_a_still_scene_costs_next_to_nothing(tmp_path):
    video, patches = write_video(tmp_path / "a.mp4", frames(8, pan=0)), []
    for follow in (True, False):
        options = {"sample": {"max_gap": 0.2}, "shard": {"follow": follow}}
        streamproc.index(tmp_path / str(follow), video, options=options)
        with closing(sqlite3.connect(tmp_path / str(follow) / "catalogue.sqlite")) as db:
            patches += db.execute("SELECT sum(patches) FROM shards").fetchone()

    assert 0 < patches[0] < patches[1] / 20


def test_what_returns_to_the_same_place_of_a_still_scene_is_found_again(logos, tmp_path):
    showings = [Showing(ACME, start, start + 1, (300, 200), 120) for start in (1, 3.5, 9)]

    streamproc.index(
        tmp_path / "archive", write_video(tmp_path / "a.mp4", frames(11, showings, pan=0))
    )

    assert [event.start for event in found(tmp_path / "archive", logos[0])] == [1, 3.5, 9]


def test_a_monitor_feeds_an_archive(logos, tmp_path, caplog):
    with serving(Camera) as address:
        sources = {"cam": f"http://{address}/"}
        with monitoring(sources, logos[0], archive=tmp_path / "archive") as log:
            seen = log.next("appeared")

    (hit,) = found(tmp_path / "archive", logos[0])

    assert (hit.source, hit.verified, hit.path) == ("cam", False, None) and hit.utc
    assert iou(hit.box, seen["box"]) > 0.5 and "was a stream" in caplog.text


def test_what_is_no_archive_of_this_model_is_refused(archive, logos, tmp_path):
    other = shutil.copytree(archive, tmp_path / "other")
    with closing(sqlite3.connect(other / "catalogue.sqlite")) as db, db:
        db.execute("UPDATE model SET fingerprint = 'solar-compact:older'")

    for use in (lambda: found(other, logos), lambda: streamproc.index(other, logos[0])):
        with pytest.raises(UsageError, match="indexed with the model solar-compact:older"):
            use()
    with pytest.raises(UsageError, match="there is no archive here"):
        found(tmp_path, logos)
    with pytest.raises(UsageError, match="holds other files"):
        streamproc.index(tmp_path, logos[0])


def test_the_stored_sample_of_format_1_opens_whole(logos, tmp_path):
    """One video lies in a segment, and one in a shard. Both show ACME from 1 s on."""
    archive = shutil.copytree(ROOT / "tests" / "samples" / "format-1.archive", tmp_path / "archive")
    video = write_video(
        tmp_path / "c.mp4", frames(2, [Showing(ACME, 1, 2, (150, 90), 100)], (320, 180))
    )

    before = [(e.source, e.start) for e in found(archive, logos[0])]
    streamproc.index(archive, {"c.mp4": video})

    assert before == [("a.mp4", 1), ("b.mp4", 1)]
    assert [(e.source, e.start) for e in found(archive, logos[0])] == [*before, ("c.mp4", 1)]


def test_moved_videos_do_not_hide_the_hits_in_one_that_is_still_there(media, logos, tmp_path):
    (old := tmp_path / "old").mkdir()
    for number in range(3):
        shutil.copy(media / "match.mp4", old / f"{number}.mp4")
    showings = [Showing(ACME, 1, 2, (200, 100), 26, panel=None)]
    faint = write_video(tmp_path / "faint.mp4", frames(3, showings, seed=7))
    streamproc.index(tmp_path / "archive", [old, faint])
    shutil.rmtree(old)

    events = streamproc.search(tmp_path / "archive", logos[0], patience=8)

    assert [e.path for e in events if e.kind == "disappeared" and e.verified is None] == [
        str(faint)
    ]


def test_an_interrupted_search_does_not_finish_tracking(logos, tmp_path):
    showings = [Showing(ACME, 0, 30, (150, 90), 100)]
    video = write_video(tmp_path / "a.mp4", frames(30, showings, (320, 180)))
    streamproc.index(tmp_path / "archive", video)
    line = "decode,sample,embed,match,verify,dawdle,track"
    slowed = ["--stages", line, "--set", "dawdle.seconds=3"]  # three minutes for the whole
    command = ["search", tmp_path / "archive", "-q", logos[0], *slowed]

    with running(*command, prefix=["env", "--default-signal=INT"]) as process:
        until(lambda: str(video) in {f.path for f in psutil.Process(process.pid).open_files()})
        time.sleep(5)
        process.send_signal(signal.SIGINT)

        assert process.wait(60) == 130


def test_absence_cannot_be_searched_for(archive, logos):
    with pytest.raises(UsageError, match="'acme': absent"):
        found(archive, {"acme": {"examples": logos[0], "absent": 1}})


def test_indexing_waits_for_a_tidying_that_has_fallen_behind(tmp_path, monkeypatch):
    monkeypatch.setattr("streamproc_stages.archive.writer._MOST_AHEAD", 0)
    photos = [tmp_path / f"{k}.png" for k in range(5)]
    for k, path in enumerate(photos):
        scenery(k, (320, 180)).save(path)
    backlogs = []

    def slow(tidier, is_final):
        time.sleep(0.4)
        with closing(sqlite3.connect(tmp_path / "archive" / "catalogue.sqlite")) as db:
            backlogs.append(db.execute("SELECT count(*) FROM shards").fetchone()[0])

    monkeypatch.setattr("streamproc_stages.archive.segments.Tidier.tidy", slow)

    streamproc.index(tmp_path / "archive", photos)

    assert backlogs[-1] == 5
    assert np.diff([0, *backlogs]).max() <= 2
