"""The main job on generated video, through the Python API."""

import numpy as np
import pytest
import torch
from PIL import Image, ImageDraw, ImageFont

import streamproc
from examples.footage import Showing, emblem, frames, scenery, word_mark
from examples.video import write_video
from support import ACME, GLOBEX, SHOWINGS, about, appearances, iou, photo, spans


@pytest.fixture(scope="module")
def events(media, logos):
    return list(streamproc.watch(media / "match.mp4", logos))


def test_each_appearance_has_its_times_and_box(events):
    ends = sorted((e for e in events if e.kind == "disappeared"), key=lambda e: e.start)
    starts = {e.appearance: e for e in events if isinstance(e, streamproc.Appeared)}

    assert [end.query for end in ends] == [name for name, _ in SHOWINGS]
    assert len(starts) == len(ends)
    for end, (_, showing) in zip(ends, SHOWINGS, strict=True):
        start = starts[end.appearance]
        assert (end.start, end.end) == about(showing.start, showing.end, slack=0.04)
        assert showing.start <= start.time <= showing.start + 0.5
        assert iou(start.box, showing.box(start.time)) > 0.8
        assert end.reason == "gone" and end.score >= start.score >= 0.5


@pytest.mark.parametrize("workers", [{"embed": 2}, {"embed": 1, "match": 1, "verify": 2}], ids=str)
def test_processes_give_the_same_events_as_threads(media, logos, events, workers):
    assert list(streamproc.watch(media / "match.mp4", logos, workers=workers)) == events


def test_a_query_gets_the_same_events_alone_as_among_others(media, events):
    alone = list(streamproc.watch(media / "match.mp4", media / "acme.png"))

    assert alone == [event for event in events if event.query == "acme"]


@pytest.mark.parametrize(
    "options",
    [
        {"precision": "float32", "batch_size": 4, "device": "cpu"},
        pytest.param(
            {"device": "cuda"},
            marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU"),
        ),
    ],
    ids=str,
)
def test_other_devices_and_precisions_find_the_same_appearances(media, logos, events, options):
    found = appearances(media / "match.mp4", logos, options={"embed": options})

    assert spans(found) == spans(e for e in events if e.kind == "disappeared")


def test_a_logo_on_a_still_picture_lasts_until_the_video_ends(tmp_path, logos):
    showing = Showing(GLOBEX, 1.2, 99, (200, 200), 50)
    video = write_video(tmp_path / "still.mp4", frames(8, [showing], pan=0))

    (found,) = appearances(video, logos)

    assert (found.query, found.reason) == ("globex", "ended")
    assert (found.start, found.end) == about(1.2, 8)


def test_an_appearance_lasts_while_any_instance_is_in_view(tmp_path, logos):
    both = [Showing(ACME, 0.5, 2, (150, 80), 120), Showing(ACME, 1, 3.2, (450, 280), 90)]

    found = appearances(write_video(tmp_path / "two.mp4", frames(5, both)), logos)

    assert spans(found) == [about(0.5, 3.2)]


LOOKS = {
    "32 pixels": (GLOBEX, (900, 200), 32),
    "whole frame": (GLOBEX, (640, 360), 620),
    "turned": (ACME, (500, 400), 160, {"turn": 125}),
    "white on dark": (word_mark("ACME", (255, 255, 255)), (500, 400), 140, {"panel": (30, 30, 70)}),
    "no panel": (GLOBEX, (300, 500), 90, {"panel": None}),
    "tilted": (ACME.resize((ACME.width * 2 // 3, ACME.height)), (700, 300), 120),
    "among words": (word_mark("buy ACME now"), (640, 300), 420),
}


@pytest.mark.parametrize("look", LOOKS)
def test_a_logo_is_found_however_it_is_shown(tmp_path, logos, look):
    still = photo(tmp_path / "a.jpg", LOOKS[look], size=(1280, 720))

    (found,) = appearances(still, logos)

    assert found.query == ("globex" if LOOKS[look][0] is GLOBEX else "acme")
    assert np.add(found.box[:2], found.box[2:]) / 2 == pytest.approx(LOOKS[look][1], abs=20)


def test_other_words_and_shapes_raise_no_alarm(tmp_path, logos):
    words = [word_mark(text) for text in ("HOME", "ACNE", "NEWS", "Game", "ACRE", "SALE")]
    for seed, word in enumerate(words):
        placings = (word, (180, 100), 150), (emblem(100 + seed), (450, 220), 80)
        photo(tmp_path / f"{seed}.png", *placings, seed=seed)

    assert appearances(tmp_path, logos) == []


def test_threshold_zero_ranks_every_photo_for_every_query(tmp_path, logos):
    photo(tmp_path / "with.png", (ACME, (300, 200), 120))
    photo(tmp_path / "without.png")
    Image.new("RGB", (40, 30)).save(tmp_path / "blank.png")

    found = sorted(appearances(tmp_path, logos, threshold=0), key=lambda event: -event.score)

    assert len(found) == 6
    assert (found[0].query, found[0].source) == ("acme", f"{tmp_path}/with.png")
    assert found[0].score > 0.9 and found[1].score < 0.5


def slide(*lines):
    image = Image.new("RGB", (1280, 720), "white")
    draw = ImageDraw.Draw(image)
    draw.rectangle((0, 0, 1280, 130), (20, 60, 130))
    draw.text((60, 30), "Quarterly review", "white", ImageFont.load_default(60))
    image.paste(GLOBEX, (1000, 460), GLOBEX)
    draw.multiline_text(
        (90, 190), "\n".join(lines), "black", ImageFont.load_default(44), spacing=40
    )
    return image


def test_the_right_slide_is_told_from_others_with_its_layout(tmp_path):
    deck = [
        slide(
            "Sales rose in the north",
            "Costs fell by a tenth",
            "Two new shops opened",
            "Margins held",
        ),
        slide(
            "Hiring starts in March",
            "We need nine drivers",
            "Training takes a week",
            "Ask for leave",
        ),
        slide(
            "Risks for the next year", "Fuel may get dearer", "One lease runs out", "Rivals merge"
        ),
    ]
    deck[1].save(tmp_path / "hiring.png")
    video = write_video(tmp_path / "talk.mp4", (np.asarray(s) for s in deck for _ in range(40)))

    assert spans(appearances(video, tmp_path / "hiring.png")) == [about(4 / 3, 8 / 3)]


def test_a_whole_scene_is_proposed_by_its_vector_alone(tmp_path):
    views = [scenery(seed, (640, 360)) for seed in (1, 2, 3)]
    views[1].crop((20, 10, 620, 350)).save(tmp_path / "view.jpg")
    video = write_video(tmp_path / "tour.mp4", (np.asarray(v) for v in views for _ in range(20)))

    found = appearances(video, tmp_path / "view.jpg", options={"match": {"gate": 1}})

    assert spans(found) == [about(2 / 3, 4 / 3)]
