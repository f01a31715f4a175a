"""Awkward but ordinary files give what a clean one gives, to `watch`, `search` and the player."""

import io
import resource
import shlex
import struct
import subprocess
import zlib

import av
import numpy as np
import pytest
from PIL import Image, ImageCms

import streamproc
from examples.footage import Showing, frames
from examples.video import write_video
from live import need
from streamproc import UsageError
from streamproc.reports import film
from streamproc_stages.decode import Decoder
from support import ACME, COMMAND, ROOT, about, appearances, iou, photo, spans

SHOWING = Showing(ACME, 1.4, 2.2, (180, 100), 140)
HDR = "zscale=tin=bt709:min=bt709:pin=bt709:t={}:p=bt2020:m=bt2020nc:npl=100,format=yuv420p10le"
HEVC = "-c:v libx265 -preset ultrafast -x265-params log-level=none"
RECIPES = {
    "interlaced.ts": "-i clean.mp4 -vf tinterlace=4,setfield=tff -flags +ildct+ilme -q:v 3",
    "edited.mp4": "-ss 0.4 -i clean.mp4 -c copy",
    "wrapping.ts": "-i clean.mp4 -c copy -output_ts_offset 95441",
    "ten bits.mkv": "-i clean.mp4 -pix_fmt yuv422p10le",
    "pq.mp4": f"-i clean.mp4 -vf {HDR.format('smpte2084')} {HEVC}",
    "hlg.MOV": f"-i clean.mp4 -vf {HDR.format('arib-std-b67')} {HEVC}",
    "cover.mkv": "-i cover.png -i clean.mp4 -map 0 -map 1 -c copy",
    "wide.mkv": "-i clean.mp4 -vf scale=480:360,setsar=1 -aspect 16:9",
    "fragments.mp4": "-i clean.mp4 -c copy -movflags frag_keyframe+empty_moov",
    "camera.mjpg": "-i clean.mp4 -vf fps=25 -q:v 3 -f mpjpeg",
    "late picture.mkv": "-f lavfi -i sine=d=5 -itsoffset 1 -i clean.mp4 -c:v copy",
    "映像=#1:.webm": "-i clean.mp4 -c:v libvpx-vp9 -deadline realtime -cpu-used 8",
}


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    need("ffmpeg")
    folder = tmp_path_factory.mktemp("awkward")
    write_video(folder / "clean.mp4", frames(3, [SHOWING]), group=30)
    photo(folder / "cover.png")

    def make(name, recipe):
        command = ["ffmpeg", "-v", "error", *shlex.split(recipe), folder / name]
        subprocess.run(command, cwd=folder, check=True)
        return folder / name

    return make


@pytest.mark.parametrize("name", RECIPES)
def test_the_time_and_the_box_are_right(made, logos, tmp_path, name):
    video, shift = made(name, RECIPES[name]), 0.4 * (name == "edited.mp4")
    streamproc.index(tmp_path, video)

    for found in (appearances(video, logos[0]), list(streamproc.search(tmp_path, logos[0]))[1:]):
        assert spans(found) == [about(1.4 - shift, 2.2 - shift)]
        assert iou(found[0].box, SHOWING.box(0)) > 0.8
    film.encode(Decoder(), str(video), (1.5 - shift, 1.7 - shift), str(tmp_path / "played.mp4"))
    assert (
        iou(np.divide(appearances(tmp_path / "played.mp4", logos[0])[0].box, 1.5), SHOWING.box(0))
        > 0.8
    )


def test_one_of_several_video_streams_can_be_chosen(made, logos):
    video = made("two.mkv", "-f lavfi -i testsrc=d=3:s=640x360 -i clean.mp4 -map 0 -map 1")

    def found(number):
        return spans(appearances(video, logos[0], options={"decode": {"video": number}}))

    assert (found(1), found(2)) == ([], [about(1.4, 2.2)])
    with pytest.raises(streamproc.SourceError, match="no video stream 3, only 2"):
        found(3)


def test_lost_packets_are_unwatched_time_and_end_no_appearance(logos, tmp_path):
    video = write_video(
        tmp_path / "a.ts", frames(5, [Showing(ACME, 0.5, 4.5, (300, 200), 140)]), group=30
    )
    with av.open(str(video)) as container:
        at = [packet.pos for packet in container.demux(video=0) if packet.is_keyframe][2]
    content = video.read_bytes()
    video.write_bytes(content[: at + 188 * 8] + content[at + 188 * 20 :])

    events = list(streamproc.watch(video, logos[0]))

    assert spans(e for e in events if e.kind == "unwatched") == [about(2, 3, 0.15)]
    assert spans(e for e in events if e.kind == "disappeared") == [about(0.5, 4.5)]


SHAPE = '<path d="M10 90 50 10 70 50 110 5 130 90 80 65z"/><circle cx="30" cy="20" r="13"/>'


def svg(body=SHAPE, head='xmlns="http://www.w3.org/2000/svg" viewBox="0 0 140 100"'):
    return f"<svg {head}>{body}</svg>"


@pytest.mark.parametrize(
    "text",
    [
        svg(),
        svg(head='viewBox="0 0 140 100" width="14mm" height="10mm" fill="white"'),
        '\ufeff<?xml version="1.0"?>\r\n<!DOCTYPE svg [<!ENTITY ns "http://www.w3.org/2000/svg">]>'
        + svg(
            f"<defs><g id='a'>{SHAPE}</g></defs><use href='#a'/>",
            'xmlns="&ns;" width="140" height="100"',
        ),
    ],
    ids=["plain", "white, from a web page", "as Illustrator saves it"],
)
def test_an_svg_is_an_example(tmp_path, text):
    (tmp_path / "drawn.svg").write_text(svg())
    art = Image.fromarray(streamproc.read_image(tmp_path / "drawn.svg"))
    (tmp_path / "logo.SVG").write_text(text)

    (found,) = appearances(
        photo(tmp_path / "a.png", (art.crop(art.getbbox()), (300, 200), 120)), tmp_path / "logo.SVG"
    )

    assert art.size == (1024, 732) and iou(found.box, [240, 157, 360, 243]) > 0.8


def test_an_svg_fetches_nothing(tmp_path, logos):
    links = f'<image href="{logos[0]}" width="140" height="100"/>'
    links += f'<image xmlns:x="http://www.w3.org/1999/xlink" x:href="{logos[0]}" width="99"/>'
    (tmp_path / "a.svg").write_text(svg(links))

    with pytest.raises(UsageError, match="wholly transparent"):
        streamproc.watch(logos[0], tmp_path / "a.svg")


def test_a_turned_heic_is_an_example_and_a_source(logos):
    """The sample is ACME on white, stored sideways with a note to turn it."""
    sample = ROOT / "tests" / "samples" / "turned.heic"

    (found,) = appearances(sample, logos[0])

    assert found.box[2] - found.box[0] > 3 * (found.box[3] - found.box[1])
    assert appearances(logos[0], sample)


def test_colours_follow_an_images_profile(tmp_path):
    profile = bytearray(ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes())
    red, blue = profile.index(b"rXYZ"), profile.index(b"bXYZ")
    profile[red], profile[blue] = ord("b"), ord("r")
    Image.new("RGB", (8, 8), "red").save(tmp_path / "a.png", icc_profile=bytes(profile))

    assert streamproc.read_image(tmp_path / "a.png")[0, 0].tolist() == pytest.approx(
        [0, 0, 255, 255], abs=2
    )


def huge_png(path):
    Image.new("1", (1, 1)).save(file := io.BytesIO(), "PNG")
    header = b"IHDR" + struct.pack(">II", 12_000, 12_000) + file.getvalue()[24:29]
    path.write_bytes(
        file.getvalue()[:12] + header + struct.pack(">I", zlib.crc32(header)) + file.getvalue()[33:]
    )


@pytest.mark.parametrize(
    ("name", "make", "as_query", "cause"),
    [
        ("a.png", huge_png, True, "more than 80,000,000 pixels"),
        ("a.png", huge_png, False, "more than 80,000,000 pixels"),
        (
            "a.y4m",
            lambda p: p.write_text("YUV4MPEG2 W12000 H12000 F1:1\nFRAME\n"),
            False,
            "more than 80,",
        ),
        ("a.svg", lambda p: p.write_text(svg(" " * (33 << 20))), True, "more than 32 MB"),
        (
            "many",
            lambda p: [p.mkdir(), *((p / f"{k}.png").touch() for k in range(2001))],
            True,
            "2,000 images",
        ),
    ],
)
def test_input_past_a_limit_is_refused_in_little_memory(
    tmp_path, logos, name, make, as_query, cause
):
    make(path := tmp_path / name)
    source, query = (logos[0], path) if as_query else (path, logos[0])

    result = subprocess.run(
        [COMMAND, "watch", source, "-q", query],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (1 << 30,) * 2),
        capture_output=True,
        text=True,
    )

    assert (
        result.returncode == 1 + as_query
        and cause in result.stderr
        and result.stderr.count("\n") == 1
    )
