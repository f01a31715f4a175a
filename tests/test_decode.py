"""Files as they come, through `watch`."""

import shutil
from fractions import Fraction
from itertools import pairwise

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import streamproc
from examples.footage import Showing, frames
from examples.video import write_video
from streamproc import SourceError
from streamproc_stages.decode.clock import Clock
from support import ACME, about, appearances, iou, photo, spans

SHOWING = Showing(ACME, 0.8, 1.4, (180, 100), 140)


@pytest.fixture(scope="module")
def pictures():
    return list(frames(2, [SHOWING]))


def assert_found_as_displayed(video, logos):
    (found,) = appearances(video, logos)
    assert (found.start, found.end) == about(0.8, 1.4)
    assert iou(found.box, SHOWING.box(1)) > 0.8


@pytest.mark.parametrize(
    ("name", "codec"),
    [
        ("a.mkv", "libx264"),
        ("b frames.avi", "libx264"),
        ("raw.h264", "libx264"),
        ("hevc.MOV", "libx265"),
        ("cam1:00 é#=.mp4", "libx264"),
    ],
)
def test_containers_codecs_and_names(tmp_path, monkeypatch, pictures, logos, name, codec):
    write_video(tmp_path / name, pictures, codec)
    monkeypatch.chdir(tmp_path)

    assert_found_as_displayed(name, logos)


def test_asking_for_nvdec_changes_no_result_with_a_gpu_or_without(media, logos):
    plain = appearances(media / "match.mp4", logos)

    found = appearances(media / "match.mp4", logos, options={"decode": {"nvdec": True}})

    assert len(plain) == 3 and spans(found) == spans(plain)


def test_time_counts_from_the_first_frame_and_over_a_jump(tmp_path, pictures, logos):
    times = [500 + n / 30 + 1000 * (n > 10) for n in range(60)]

    assert_found_as_displayed(write_video(tmp_path / "a.ts", pictures, times=times), logos)


def test_variable_rate_keeps_true_times(tmp_path, pictures, logos):
    times = [n / 30 + 20 * (n > 10) for n in range(60)]

    found = appearances(write_video(tmp_path / "a.mp4", pictures, times=times), logos)

    assert spans(found) == [about(20.8, 21.4)]


@pytest.mark.parametrize(
    ("times", "shown", "expected"),
    [
        ([0, 1, 1.3, 10, 11], "..#..", [(1.3, 10)]),
        ([0, 1, 2, 30, 31, 32], ".#.#..", [(1, 2), (30, 31)]),
    ],
)
def test_a_frame_counts_for_as_long_as_it_is_held(tmp_path, logos, times, shown, expected):
    plain, marked = (next(frames(1, s)) for s in ([], [Showing(ACME, 0, 1, (180, 100), 140)]))
    pictures = [marked if mark == "#" else plain for mark in shown]

    found = appearances(write_video(tmp_path / "a.mkv", pictures, times=times), logos)

    assert spans(found) == [about(*span) for span in expected]


def test_a_video_of_a_few_pixels_shows_nothing(tmp_path, logos):
    pictures = [np.full((2, 2, 3), 8 * n, np.uint8) for n in range(30)]

    assert appearances(write_video(tmp_path / "a.mp4", pictures), logos) == []


def stored(path, pictures, prepare):
    with av.open(str(path), "w") as container:
        height, width = pictures[0].shape[:2]
        stream = container.add_stream("libx264", 30, width=width, height=height)
        prepare(stream)
        for picture in pictures:
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(picture), format="rgb24")
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


@pytest.mark.parametrize(
    ("degrees", "mirrored"), [(90, False), (180, False), (270, False), (90, True)]
)
def test_rotation_and_mirroring_are_applied(tmp_path, pictures, logos, degrees, mirrored):
    sideways = [np.rot90(p[:, ::-1] if mirrored else p, -degrees // 90) for p in pictures]

    video = stored(
        tmp_path / "a.mp4", sideways, lambda s: s.set_display_rotation(degrees, hflip=mirrored)
    )

    assert_found_as_displayed(video, logos)


def test_anamorphic_pixels_are_stretched(tmp_path, pictures, logos):
    def widen(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(2)

    assert_found_as_displayed(
        stored(tmp_path / "a.mp4", [p[:, ::2] for p in pictures], widen), logos
    )


def test_a_change_of_size_keeps_the_appearance(tmp_path, logos):
    showing = Showing(ACME, 0, 9, (300, 180), 200)
    large = list(frames(1, [showing]))
    small = [np.asarray(Image.fromarray(picture).resize((320, 180))) for picture in large]
    parts = [
        write_video(tmp_path / f"{k}.ts", p).read_bytes() for k, p in enumerate([large, small])
    ]
    (tmp_path / "both.ts").write_bytes(b"".join(parts))

    assert spans(appearances(tmp_path / "both.ts", logos)) == [about(0, 2)]


def test_a_photo_is_turned_as_its_exif_says(tmp_path, logos):
    upright = Image.open(photo(tmp_path / "a.png", (ACME, SHOWING.centre, SHOWING.width)))
    exif = Image.Exif()
    exif[0x0112] = 6
    upright.rotate(90, expand=True).save(tmp_path / "a.jpg", exif=exif)

    (found,) = appearances(tmp_path / "a.jpg", logos)

    assert iou(found.box, SHOWING.box(1)) > 0.8
    assert (found.start, found.end, found.reason) == (0, 0, "ended")


def test_a_folder_is_read_in_order_without_its_stray_files(tmp_path, media, logos):
    (tmp_path / "b").mkdir()
    shutil.copy(media / "match.mp4", tmp_path / "b" / "Film.MP4")
    photo(tmp_path / "a.jpg", (ACME, (300, 200), 120))
    for stray in ("notes.txt", "._a.jpg", "Thumbs.db"):
        (tmp_path / stray).write_text("stray")

    sources = [event.source for event in appearances(f"{tmp_path}/", logos)]

    assert sources == [f"{tmp_path}/a.jpg"] + [f"{tmp_path}/b/Film.MP4"] * 3


@pytest.mark.parametrize(("name", "options"), [("a.mkv", {}), ("a.mp4", {"movflags": "faststart"})])
def test_a_cut_off_file_gives_its_results_and_then_fails(tmp_path, logos, name, options):
    video = write_video(
        tmp_path / name, frames(8, [Showing(ACME, 1, 9, (300, 200), 120)]), options=options
    )
    video.write_bytes(video.read_bytes()[: video.stat().st_size // 2])

    events = []
    with pytest.raises(SourceError, match=r"cut off after \d\.\d of 8\.0 seconds"):
        events.extend(streamproc.watch(video, logos))

    assert (events[-1].kind, events[-1].start, events[-1].reason) == ("disappeared", 1, "failed")
    assert 2 < events[-1].end < 6


def test_a_damaged_stretch_is_reported_and_the_rest_is_watched(tmp_path, logos):
    video = write_video(tmp_path / "a.mp4", frames(6, [Showing(ACME, 4.5, 5.5, (300, 200), 120)]))
    content = bytearray(video.read_bytes())
    with av.open(str(video)) as container:
        for packet in container.demux(video=0):
            if packet.size and 1 < packet.pts * packet.time_base < 1.9:
                content[packet.pos : packet.pos + packet.size] = b"\xff" * packet.size
    video.write_bytes(content)

    events = list(streamproc.watch(video, logos))

    assert spans(e for e in events if e.kind == "unwatched")[0] == about(1, 1.95, slack=0.15)
    assert spans(e for e in events if e.kind == "disappeared") == [about(4.5, 5.5)]


def sound(path):
    with av.open(str(path), "w") as container:
        frame = av.AudioFrame.from_ndarray(np.zeros((1, 8000), np.int16), layout="mono")
        frame.sample_rate = 8000
        container.mux(container.add_stream("pcm_s16le", 8000, layout="mono").encode(frame))


@pytest.mark.parametrize(
    ("name", "make", "cause"),
    [
        ("gone.mp4", lambda _: None, "No such file or directory"),
        ("empty.mp4", lambda path: path.touch(), "the file is empty"),
        ("notes.txt", lambda path: path.write_text("words " * 999), "not a video"),
        (
            "list.mp4",
            lambda path: path.write_text("ffconcat version 1.0\nfile real.mp4\n"),
            "not a video",
        ),
        ("fake.png", lambda path: path.write_text("words"), "not an image"),
        ("sound.wav", sound, "it holds no video"),
        ("folder", lambda path: path.mkdir(), "the folder holds no videos or images"),
    ],
)
def test_an_unreadable_source_is_named_with_the_cause(tmp_path, media, logos, name, make, cause):
    shutil.copy(media / "match.mp4", tmp_path / "real.mp4")
    make(tmp_path / name)

    with pytest.raises(SourceError) as failure:
        appearances(tmp_path / name, logos)

    assert str(failure.value).startswith(f"{tmp_path / name}: {cause}")


@given(st.lists(st.none() | st.floats(-1e5, 1e5), min_size=1), st.booleans())
def test_times_start_at_zero_and_always_rise(stamps, may_jump):
    clock = Clock(1 / 25, may_jump)

    times = [clock.time_of(stamp) for stamp in stamps]

    assert times[0] == 0
    assert all(0 < b - a <= (10.05 if may_jump else 1e9) for a, b in pairwise(times))
