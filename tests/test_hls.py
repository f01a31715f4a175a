"""HLS playlists, from a file server on loopback."""

import re
import shutil
import ssl
import subprocess
import time

import pytest

import streamproc
from examples.footage import Showing, frames
from examples.video import write_video
from live import certificates, monitoring, need, until
from streamproc import SourceError
from support import ACME, about, appearances, files_of, serving, spans

SPANS = [about(0.5, 1.5), about(4.1, 4.8)]


@pytest.fixture(scope="module")
def film(tmp_path_factory):
    showings = [Showing(ACME, 0.5, 1.5, (300, 200), 140), Showing(ACME, 4.1, 4.8, (200, 99), 99)]
    return write_video(tmp_path_factory.mktemp("hls") / "a.mp4", frames(6, showings), group=30)


def segmented(film, folder, *flags):
    """Six segments of a second each."""
    need("ffmpeg")
    command = ["ffmpeg", "-v", "error", "-i", film, "-c", "copy", "-hls_time", "1"]
    subprocess.run(
        [*command, "-hls_playlist_type", "vod", *flags, "a.m3u8"], cwd=folder, check=True
    )
    return folder / "a.m3u8"


@pytest.mark.parametrize(
    "flags",
    [
        ["-hls_segment_type", "fmp4"],
        ["-hls_enc", "1", "-hls_enc_key", "0123456789abcdef"],
        ["-hls_flags", "single_file"],
    ],
    ids=["fragmented MP4", "AES-128", "byte ranges"],
)
def test_every_usual_form_gives_the_same_events(film, tmp_path, logos, flags):
    segmented(film, tmp_path, *flags)

    with serving(files_of(tmp_path)) as address:
        assert spans(appearances(f"http://{address}/a.m3u8", logos)) == SPANS


def test_a_master_playlist_under_any_name_leads_to_the_variant_that_suits(film, tmp_path, logos):
    segmented(film, tmp_path)
    variants = [(9000, "3840x2160", "huge"), (2000, "1280x720", "a"), (100, "320x180", "tiny")]
    lines = [f"#EXT-X-STREAM-INF:BANDWIDTH={b},RESOLUTION={r}\n{n}.m3u8" for b, r, n in variants]
    (tmp_path / "channel").write_text("\r\n".join(["\ufeff#EXTM3U", *lines]))

    with serving(files_of(tmp_path)) as address:
        assert spans(appearances(f"http://{address}/channel", logos)) == SPANS


@pytest.mark.parametrize("missing", [[2], [2, 3]])
def test_a_missing_segment_is_unwatched_time(film, tmp_path, logos, missing):
    segmented(film, tmp_path)
    for number in missing:
        (tmp_path / f"a{number}.ts").unlink()

    with serving(files_of(tmp_path)) as address:
        events = list(streamproc.watch(f"http://{address}/a.m3u8", logos))

    assert spans(e for e in events if e.kind == "unwatched") == [about(2, 2 + len(missing))]
    assert spans(e for e in events if e.kind == "disappeared") == SPANS


def test_time_goes_on_over_a_discontinuity(film, tmp_path, logos):
    playlist = segmented(film, tmp_path)
    head, _, rest = playlist.read_text().partition("#EXTINF")
    again = "#EXTINF" + rest
    playlist.write_text(head + again.replace("#EXT-X-ENDLIST", "#EXT-X-DISCONTINUITY") + again)

    with serving(files_of(tmp_path)) as address:
        found = appearances(f"http://{address}/a.m3u8", logos)

    assert spans(found) == [*SPANS, about(6.5, 7.5), about(10.1, 10.8)]


def test_a_playlist_that_stops_and_goes_on_repeats_and_loses_nothing(film, tmp_path, logos, stack):
    head, *entries = (
        segmented(film, tmp_path).read_text().replace("#EXT-X-ENDLIST", "").split("#EXTINF")
    )

    def publish(count):
        (tmp_path / "next").write_text("#EXTINF".join([head, *entries[:count]]))
        shutil.move(tmp_path / "next", tmp_path / "live.m3u8")

    publish(1)
    address = stack.enter_context(serving(files_of(tmp_path)))
    log = stack.enter_context(monitoring(f"http://{address}/live.m3u8", logos, stall=0.5))
    log.next("source_ready")
    publish(3)
    until(lambda: any(e["time"] > 2.8 for e in log.all("source_lost")))
    publish(6)
    until(lambda: any(e["time"] > 5.8 for e in log.all("source_lost")))

    found = [(e["start"], e["end"]) for e in log.all("disappeared")]
    assert found[-1] == SPANS[1] and found[0][0] == 0.5 and not log.all("unwatched")


def test_an_encoder_that_was_down_leaves_unwatched_time(film, tmp_path, logos, stack):
    head, *entries = (
        segmented(film, tmp_path).read_text().replace("#EXT-X-ENDLIST", "").split("#EXTINF")
    )
    (tmp_path / "live.m3u8").write_text(before := head + "#EXTINF" + entries[0])
    address = stack.enter_context(serving(files_of(tmp_path)))
    log = stack.enter_context(monitoring(f"http://{address}/live.m3u8", logos, stall=0.5))
    lost = until(lambda: [e for e in log.all("source_lost") if e["time"] > 0.99])[0]
    time.sleep(2)

    (tmp_path / "next").write_text(before + "#EXT-X-DISCONTINUITY\n#EXTINF" + entries[1])
    shutil.move(tmp_path / "next", tmp_path / "live.m3u8")

    gap = log.next("unwatched")
    assert gap["start"] == lost["time"] and gap["end"] - gap["start"] > 3


def test_a_segment_from_an_untrusted_server_is_refused(film, tmp_path, logos, stack):
    playlist, (authority, certificate) = segmented(film, tmp_path), certificates(tmp_path)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate)
    plain, secure = (stack.enter_context(serving(files_of(tmp_path), c)) for c in (None, context))
    playlist.write_text(re.sub(r"a\d.ts", rf"https://{secure}/\g<0>", playlist.read_text()))
    trusting = {"decode": {"ca_file": authority}}

    for url in (f"http://{plain}/a.m3u8", f"https://{secure}/a0.ts"):
        with pytest.raises(SourceError, match="certificate"):
            appearances(url, logos)
    assert spans(appearances(f"http://{plain}/a.m3u8", logos, options=trusting)) == SPANS
    assert spans(appearances(f"https://{secure}/a0.ts", logos, options=trusting)) == [about(0.5, 1)]


def test_a_remote_playlist_cannot_open_a_local_file(film, tmp_path, logos):
    playlist = segmented(film, tmp_path)
    playlist.write_text(re.sub(r"a\d.ts", rf"file://{tmp_path}/\g<0>", playlist.read_text()))

    with serving(files_of(tmp_path)) as address, pytest.raises(SourceError, match="request failed"):
        appearances(f"http://{address}/a.m3u8", logos)
