"""Examples and query controls."""

import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps
from skimage import data

import streamproc
from examples.footage import emblem, scenery, word_mark
from streamproc import UsageError
from streamproc.launch.examples import make_example
from support import ACME, GLOBEX, about, appearances, cli, iou, parsed, photo, spans

BLUE_ACME = word_mark("ACME", (20, 60, 200))


def flattened(art, ground, margin=30):
    image = Image.new("RGB", (art.width + 2 * margin, art.height + 2 * margin), ground)
    image.paste(art, (margin, margin), art)
    return image


def sources_with(folder, query):
    return sorted(event.source.rpartition("/")[2] for event in appearances(folder, {"q": query}))


@pytest.fixture
def stills(tmp_path):
    (tmp_path / "stills").mkdir()
    return tmp_path / "stills"


FORMS = {
    "on white.jpg": flattened(ACME, "white"),
    "on yellow.webp": flattened(ACME, "yellow"),
    "white on clear.png": word_mark("ACME", (255, 255, 255)),
    "cmyk.JPG": flattened(ACME, "white").convert("CMYK"),
    "palette.gif": flattened(ACME, "white").quantize(8),
    "deep.png": Image.fromarray(np.asarray(flattened(ACME, "white").convert("L"), np.uint16) * 257),
}


@pytest.mark.parametrize("name", FORMS)
def test_artwork_works_however_it_was_saved(tmp_path, name):
    FORMS[name].save(tmp_path / name)
    still = photo(tmp_path / "still.png", (ACME, (300, 200), 140))

    (found,) = appearances(still, tmp_path / name)

    assert iou(found.box, [230, 180, 370, 220]) > 0.8


def test_a_photo_is_found_as_a_picture_on_a_wall(tmp_path):
    picture = scenery(5, (400, 300))
    picture.save(tmp_path / "picture.jpg")
    still = photo(tmp_path / "wall.png", (picture, (400, 180), 180, {"turn": 6}))

    (found,) = appearances(still, tmp_path / "picture.jpg")

    assert iou(found.box, [303, 103, 497, 257]) > 0.85


@given(st.tuples(*[st.integers(0, 200)] * 4), st.booleans())
def test_blank_margins_change_nothing(margins, opaque):
    art = flattened(GLOBEX, "white", 4).convert("RGBA") if opaque else GLOBEX
    padded = ImageOps.expand(art, margins, "white" if opaque else (0, 0, 0, 0))

    plain, loose = (make_example(np.asarray(image)) for image in (art, padded))

    np.testing.assert_array_equal(loose.rgb, plain.rgb)
    assert (loose.ground, loose.is_photo) == (plain.ground, plain.is_photo)


def test_a_flag_keeps_its_panel_in_a_clear_margin_as_in_a_white_one():
    flag = Image.new("RGBA", (300, 200), "red")
    flag.paste(Image.new("RGBA", (60, 60), "white"), (120, 70))

    clear, white = (
        make_example(np.asarray(ImageOps.expand(flag, 20, fill))) for fill in ((0,) * 4, "white")
    )

    assert clear.rgb.shape == (200, 300, 3)
    np.testing.assert_array_equal(clear.rgb, white.rgb)


def test_a_url_as_an_example_or_as_weights_is_refused_without_its_password(media):
    url = "http://bob:hunter2@127.0.0.1:9/a?b=c"

    for flags in (["-q", url], ["-q", "acme.png", "--model", "solar", "--weights", url]):
        result = cli("watch", "match.mp4", *flags, cwd=media)

        assert result.returncode == 2 and "URL" in result.stderr
        assert "hunter2" not in result.stderr


def test_a_folder_is_one_query_with_several_examples(tmp_path, stills):
    (brand := tmp_path / "brand").mkdir()
    ACME.save(brand / "name.png")
    GLOBEX.save(brand / "emblem.PNG")
    (brand / "._name.png").write_text("a resource fork")
    (brand / "notes.txt").write_text("stray")
    for name, art in {"1.png": ACME, "2.png": GLOBEX, "3.png": emblem(3)}.items():
        photo(stills / name, (art, (300, 200), 100))

    found = appearances(stills, brand)

    assert [(event.query, event.source[-5:]) for event in found] == [
        ("brand", "1.png"),
        ("brand", "2.png"),
    ]


@pytest.mark.parametrize("fragment", ["xywh=230,170,140,60", "xywh=percent:36,47,22,17"])
def test_an_example_can_be_cropped_from_a_photo(tmp_path, media, fragment):
    still = photo(tmp_path / "a#b=c.png", (ACME, (300, 200), 120))

    found = appearances(media / "match.mp4", f"{still}#{fragment}")

    assert spans(found) == [about(0.7, 2.3), about(4.8, 5.3)]
    assert found[0].query == "a#b=c"


@pytest.mark.parametrize("fragment", ["t=0:05&xywh=350,104,100,32", "xywh=350,104,100,32&t=5.25"])
def test_an_example_can_be_cropped_from_a_video(media, fragment):
    found = appearances(media / "match.mp4", f"{media}/match.mp4#{fragment}")

    assert spans(found) == [about(0.7, 2.3), about(4.8, 5.3)]


def test_a_negative_rules_out_a_look_alike(tmp_path, media, stills):
    rivals = {"longer": word_mark("ACMETRON"), "blue": BLUE_ACME}
    photo(stills / "real.png", (ACME, (300, 200), 120))
    for name, art in rivals.items():
        art.save(tmp_path / f"{name}.png")
        photo(stills / f"{name}.png", (art, (300, 200), art.width // 3))
    query = {"examples": media / "acme.png"}

    assert sources_with(stills, query) == ["blue.png", "longer.png", "real.png"]
    assert sources_with(stills, query | {"negatives": [tmp_path / f"{n}.png" for n in rivals]}) == [
        "real.png"
    ]


def test_the_colour_filter_keeps_only_the_examples_hues(media, stills):
    inks = {"red": (170, 40, 35), "blue": (20, 60, 200), "black": (10, 10, 10)}
    for name, ink in inks.items():
        photo(stills / f"{name}.png", (word_mark("ACME", ink), (300, 200), 120))

    assert len(sources_with(stills, media / "acme.png")) == 3
    assert sources_with(stills, {"examples": media / "acme.png", "colour": True}) == ["red.png"]


@pytest.mark.parametrize(
    ("control", "kept"),
    [({"region": "0,0,960,1080"}, "left.png"), ({"ignore": ["percent:0,0,50,100"]}, "right.png")],
)
def test_regions_are_in_the_sources_own_pixels(media, stills, control, kept):
    photo(stills / "left.png", (ACME, (800, 500), 240), size=(1920, 1080))
    photo(stills / "right.png", (ACME, (1100, 500), 240), size=(1920, 1080))

    assert sources_with(stills, {"examples": media / "acme.png"} | control) == [kept]


def test_a_query_can_have_its_own_threshold(media, stills):
    photo(stills / "empty.png")
    queries = {
        "eager": {"examples": media / "acme.png", "threshold": 0},
        "usual": media / "acme.png",
    }

    assert [event.query for event in appearances(stills, queries)] == ["eager"]


def test_the_face_filter_keeps_only_frames_with_a_face(media, stills):
    astronaut = Image.fromarray(data.astronaut()[:260, 100:360])
    photo(stills / "face.png", (ACME, (480, 200), 120), (astronaut, (160, 180), 260))
    photo(stills / "none.png", (ACME, (480, 200), 120))
    queries = {"worn": {"examples": media / "acme.png", "face": True}, "any": media / "acme.png"}

    found = {(event.query, event.source[-8:]) for event in appearances(stills, queries)}

    assert found == {("worn", "face.png"), ("any", "face.png"), ("any", "none.png")}


def test_controls_reach_the_command_line_and_the_pipeline_file(tmp_path, media):
    (tmp_path / "pipeline.toml").write_text(
        f'[sources]\nhall = "{media}/match.mp4"\n'
        f'[queries.acme]\nexamples = "{media}/acme.png"\nignore = "percent:0,50,100,50"\n',
        encoding="utf-8-sig",
        newline="\r\n",
    )
    flags = ["match.mp4", "-q", "acme.png", "-c", "acme.ignore=percent:0,50,100,50"]

    typed = parsed(cli("watch", *flags, cwd=media).stdout)
    filed = parsed(cli("run", tmp_path / "pipeline.toml").stdout)

    assert [(e["start"], e["end"]) for e in typed[1::2]] == [about(4.8, 5.3)]
    assert [(e["source"], e["time"]) for e in filed] == [("hall", e["time"]) for e in typed]


@pytest.mark.parametrize(
    ("image", "reason"),
    [
        (Image.new("RGB", (200, 200), "red"), "it is blank"),
        (Image.new("RGBA", (200, 200)), "it is wholly transparent"),
        (
            ImageOps.expand(Image.new("RGB", (4, 5)), 90, "white"),
            "what it shows is only 4x5 pixels",
        ),
        (ImageOps.expand(Image.new("RGB", (900, 8)), 9, "white"), "what it shows is over 30 times"),
    ],
)
def test_an_example_that_cannot_work_is_refused_with_the_reason(tmp_path, image, reason):
    image.save(tmp_path / "bad.png")

    with pytest.raises(UsageError, match=re.escape(f"query 'bad': {tmp_path}/bad.png: {reason}")):
        streamproc.watch("match.mp4", tmp_path / "bad.png")


@pytest.mark.parametrize(
    ("query", "reason"),
    [
        ("missing.png", "missing.png: No such file"),
        ("match.mp4", "not an image"),
        ("match.mp4#t=60", "ends before 60 s"),
        ("match.mp4#t=soon", "not a time"),
        ("acme.png#xywh=0,0,5000,50", "reaches outside the picture"),
        ("acme.png#xywh=1,2,3", "not a rectangle"),
        ("acme.png#crop=1,2,3,4", "not crop="),
        ({"examples": "acme.png", "color": True}, "did you mean 'colour'"),
        ({"examples": "acme.png", "face": "maybe"}, "face must be true or false"),
        ({"examples": []}, "has no example"),
    ],
)
def test_a_wrong_query_names_its_cause(media, monkeypatch, query, reason):
    monkeypatch.chdir(media)

    with pytest.raises(UsageError, match=reason):
        streamproc.watch("match.mp4", {"acme": query})
