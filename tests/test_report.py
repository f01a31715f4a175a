"""Exposure reports."""

import csv
import shutil
from html.parser import HTMLParser
from pathlib import Path

import av
import pytest
from google.cloud.videointelligence import VideoAnnotationResults
from hypothesis import given
from hypothesis import strategies as st

import streamproc
from live import monitoring, until
from streamproc import UsageError
from streamproc.reports import spans
from support import SHOWINGS, Camera, cli, iou, parsed, serving


@pytest.fixture(scope="module")
def journal(media, logos, tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "match.journal"
    list(streamproc.watch({"match": media / "match.mp4"}, logos, journal=path))
    return path


def table(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_the_figures_are_those_of_the_events_and_of_the_truth(media, tmp_path):
    flags = ["-q", "acme.png", "-q", "globex.png", "--report", tmp_path]

    result = cli("watch", "match.mp4", *flags, cwd=media)

    ended = [event for event in parsed(result.stdout) if event["kind"] == "disappeared"]
    acme, globex = (
        {k: v if k in ("source", "query") else float(v) for k, v in row.items()}
        for row in table(tmp_path / "summary.csv")
    )
    for row in (acme, globex):
        own = [event["end"] - event["start"] for event in ended if event["query"] == row["query"]]
        assert (row["seconds"], row["count"]) == (round(sum(own), 3), len(own))
        assert row["seconds"] - 0.2 < row["seconds_low"] < row["seconds"] < row["seconds_high"]
    assert (acme["seconds"], acme["longest"], acme["mean_duration"]) == (2.1, 1.6, 1.05)
    assert (acme["seconds_alone"], globex["seconds_alone"]) == (1.4, 1.9)
    assert (acme["share_of_voice"], acme["seconds_watched"]) == (round(2.1 / 4.7, 4), 7)
    x0, y0, x1, y1 = SHOWINGS[1][1].box(2)
    assert globex["mean_screen_share"] == pytest.approx((x1 - x0) * (y1 - y0) / 640 / 360, rel=0.15)
    assert (globex["mean_x"], globex["mean_y"]) == pytest.approx((540 / 640, 70 / 360), abs=0.01)
    assert (tmp_path / "index.html").read_text().count("data:image/jpeg") == 3
    assert len(table(tmp_path / "appearances.csv")) == 3


@pytest.mark.parametrize(
    ("rules", "expected"),
    [
        ({"shortest": 1}, (1.6, 1)),
        ({"bridge": 2.5}, (4.6, 1)),
        ({"bridge": 2.4, "shortest": 2}, (0, 0)),
        ({"threshold": 1}, (0, 0)),
    ],
)
def test_filters_are_applied_from_the_journal(journal, tmp_path, rules, expected):
    acme, _ = streamproc.report(journal, tmp_path, **rules)

    assert (acme["seconds"], acme["count"]) == expected


def test_the_json_fits_googles_types(journal, tmp_path):
    streamproc.report(journal, tmp_path)

    results = VideoAnnotationResults.from_json((tmp_path / "sources" / "1-match.json").read_text())

    acme, globex = results.logo_recognition_annotations
    assert (acme.entity.description, len(acme.segments), len(acme.tracks)) == ("acme", 2, 2)
    (track,) = globex.tracks
    assert track.segment.start_time_offset.total_seconds() == 1.6 and track.confidence > 0.5
    box = track.timestamped_objects[0].normalized_bounding_box
    assert (
        iou(
            [box.left * 640, box.top * 360, box.right * 640, box.bottom * 360],
            SHOWINGS[1][1].box(2),
        )
        > 0.8
    )
    assert (
        "00:00:01.600 --> 00:00:04.200\nglobex\n"
        in (tmp_path / "sources" / "1-match.vtt").read_text()
    )


def outlined_times(video):
    def has_outline(frame):
        return (frame.to_ndarray(format="gray") < 25).sum() > 50  # nothing else is black

    with av.open(str(video)) as container:
        marks = [(frame.time, has_outline(frame)) for frame in container.decode(video=0)]
    shown = [time for time, is_marked in marks if is_marked]
    return shown[0], shown[-1], marks[-1][0]


def test_clips_and_the_annotated_video_show_outlines_and_a_new_report_replaces_them(
    journal, tmp_path
):
    (tmp_path / "notes.txt").write_text("mine")

    assert cli("report", journal, "-o", tmp_path, "--clips", "--annotated").returncode == 0

    assert outlined_times(tmp_path / "clips" / "2-acme.mp4") == pytest.approx(
        (1, 1.47, 2.5), abs=0.05
    )
    assert outlined_times(tmp_path / "sources" / "1-match.mp4") == pytest.approx(
        (0.7, 5.27, 6.97), abs=0.05
    )
    streamproc.report(journal, tmp_path, shortest=2, clips=True)
    assert [path.name for path in tmp_path.rglob("*.mp4")] == ["1-globex.mp4"]
    assert (tmp_path / "notes.txt").exists()


def test_it_overwrites_nothing_but_a_report(journal, tmp_path):
    (tmp_path / "index.html").write_text("my site")

    with pytest.raises(UsageError, match="would overwrite"):
        streamproc.report(journal, tmp_path)
    with pytest.raises(UsageError, match="no such journal"):
        streamproc.report(tmp_path / "gone", tmp_path / "other")


def test_a_file_that_was_watched_again_counts_once(journal, media, logos, tmp_path):
    journal = shutil.copy(journal, tmp_path)
    list(streamproc.watch({"match": media / "match.mp4"}, logos[0], journal=journal))

    rows = streamproc.report(journal, tmp_path)

    assert [(row["query"], row["count"]) for row in rows] == [("acme", 2), ("globex", 1)]


def test_going_back_to_earlier_settings_or_touching_the_file_counts_it_once(media, logos, tmp_path):
    video, seconds = Path(shutil.copy(media / "match.mp4", tmp_path)), []
    for threshold in (0.5, 1, 0.5, None):
        if threshold is None:
            video.touch()
        list(streamproc.watch(video, logos[0], threshold=threshold or 0.5, journal=tmp_path / "j"))
        seconds += [row["seconds"] for row in streamproc.report(tmp_path / "j", tmp_path / "r")]

    assert seconds == [2.1, 0, 2.1, 2.1]


def test_a_damaged_journal_is_a_clear_error(journal, tmp_path):
    (tmp_path / "j").write_bytes(
        journal.read_bytes()[:8192] + b"x" * (journal.stat().st_size - 8192)
    )

    with pytest.raises(UsageError, match="malformed"):
        streamproc.report(tmp_path / "j", tmp_path / "r")


def test_time_before_a_query_was_added_or_between_runs_was_not_watched(logos, tmp_path):
    with serving(Camera) as address:
        settings = {"cam": f"http://{address}/"}, {"globex": logos[1]}
        with monitoring(*settings, journal=tmp_path / "j") as first:
            (status,) = first.run.sources
            until(lambda: status.reached.time > 1.2)  # between two of the journal's notes of it
            earliest = status.reached.time
            first.run.add_query("acme", logos[0])
            found = first.next("appeared")["time"]
            until(lambda: status.reached.time >= found)
            latest = status.reached.time
        with monitoring(*settings, journal=tmp_path / "j") as log:
            log.next("unwatched")
        gaps = first.all("unwatched") + log.all("unwatched")

    globex, acme = streamproc.report(tmp_path / "j", tmp_path)

    assert globex["seconds_unwatched"] == pytest.approx(
        sum(gap["end"] - gap["start"] for gap in gaps), abs=0.01
    )
    added = acme["seconds_unwatched"] - globex["seconds_unwatched"]
    assert earliest - 0.01 <= added <= latest + 0.01


@pytest.mark.parametrize("name", ["<script>alert(1)</script>", "=1+1", "../x", '@a;"b\n\nc --> d'])
def test_a_name_stays_text(media, logos, tmp_path, name):
    list(streamproc.watch({name: media / "match.mp4"}, {name: logos[1]}, journal=tmp_path / "j"))
    folder, tags, texts = tmp_path / "deep" / "report", [], []

    streamproc.report(tmp_path / "j", folder, stills=True, clips=True)

    page = HTMLParser()
    page.handle_starttag, page.handle_data = lambda tag, _: tags.append(tag), texts.append
    page.feed((folder / "index.html").read_text())
    assert "script" not in tags and name in texts
    for row in (*table(folder / "summary.csv"), *table(folder / "appearances.csv")):
        assert row["query"] == row["source"] == "'" * (name[0] in "=@") + name
    (_, cue) = next(folder.glob("sources/*.vtt")).read_text().split("\n\n")
    assert "<" not in cue and cue.count("-->") == 1
    assert list((tmp_path / "deep").iterdir()) == [folder] and len(list(folder.glob("*/*"))) == 4


PAIRS = st.lists(st.tuples(st.integers(0, 30), st.integers(0, 8)).map(lambda p: (p[0], sum(p))))


@given(PAIRS, PAIRS)
def test_overlaps_are_counted_once(ours, theirs):
    covered = [{second for span in own for second in range(*span)} for own in (ours, theirs)]

    assert spans.seconds(spans.from_seconds(ours)) == len(covered[0])
    assert spans.seconds_outside(*map(spans.from_seconds, (ours, theirs))) == len(
        covered[0] - covered[1]
    )
