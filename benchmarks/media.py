"""Writes the videos and photos that `benchmarks.features` times."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

import av
import cv2
import numpy as np
from PIL import Image

from benchmarks.clips import logo, showings
from examples.footage import RATE, Picture, frames, scenery
from examples.video import write_video

HD = (1280, 720)


def moving(path: Path, seconds: int, size: tuple[int, int], codec: str = "libx264") -> None:
    """The camera never rests, so every keyframe is examined whole."""
    write_video(path, frames(seconds, showings(seconds, size), size, size[0] / 8, seed=21), codec)


def passers_by(seconds: int) -> Iterator[Picture]:
    """A fixed camera with sensor noise. A figure enters every six seconds, and crosses in eight."""
    rng = np.random.default_rng(0)
    street = np.asarray(scenery(22, HD))
    noisy = [
        (street + rng.normal(0, 2, (*HD[::-1], 1))).clip(0, 255).astype(np.uint8) for _ in range(7)
    ]
    for number in range(seconds * RATE):
        picture, now = noisy[number % len(noisy)].copy(), number / RATE
        for figure in range(max(int(now // 6) - 1, 0), int(now // 6) + 1):
            along = (now - 6 * figure) / 8 * (HD[0] + 120) - 60
            x, y = int(along if figure % 2 else HD[0] - along), 300 + 70 * (figure % 4)
            coat, step = (
                np.random.default_rng(figure).integers(20, 200, 3).tolist(),
                int(35 * np.sin(6 * now)),
            )
            cv2.ellipse(picture, (x, y), (34, 70), 0, 0, 360, coat, -1)
            cv2.circle(picture, (x, y - 88), 20, (205, 160, 130), -1)
            for side in (-step, step):
                cv2.line(picture, (x, y + 55), (x + side, y + 160), (35, 35, 60), 20)
        yield picture


def spliced(path: Path, pieces: Sequence[Path]) -> None:
    """The packets of pieces that were encoded alike, which saves encoding a long video."""
    with av.open(str(path), "w") as target:
        copy, offset = None, 0
        for piece in pieces:
            with av.open(str(piece)) as source:
                stream = source.streams.video[0]
                copy = copy or target.add_stream_from_template(stream)
                for packet in source.demux(stream):
                    if packet.pts is not None and packet.dts is not None:
                        packet.pts, packet.dts = packet.pts + offset, packet.dts + offset
                        packet.stream = copy
                        target.mux(packet)
                offset += stream.duration or 0


def repeated(path: Path, make: Callable[[Path], object], times: int) -> None:
    make(piece := path.with_name("piece.mp4"))
    spliced(path, [piece] * times)
    piece.unlink()


VIDEOS: dict[str, Callable[[Path], object]] = {
    "360p.mp4": partial(moving, seconds=20, size=(640, 360)),
    "1080p.mp4": partial(moving, seconds=20, size=(1920, 1080)),
    "1080p-hevc.mp4": partial(moving, seconds=20, size=(1920, 1080), codec="libx265"),
    "2160p.mp4": partial(moving, seconds=20, size=(3840, 2160)),
    "camera.mp4": partial(repeated, make=lambda p: write_video(p, passers_by(60)), times=10),
    "short.mp4": partial(repeated, make=partial(moving, seconds=40, size=HD), times=6),
    "long.mp4": partial(repeated, make=partial(moving, seconds=40, size=HD), times=60),
}


def make_media(folder: Path) -> None:
    if (folder / "complete").exists():
        return
    for name in ("logos", "photos"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    for number in range(100):
        logo(number).save(folder / "logos" / f"{number}.png")
    size = (1024, 768)
    for seed in range(10):
        for k, picture in enumerate(frames(100 / RATE, showings(4, size), size, 300, seed)):
            Image.fromarray(picture).save(folder / "photos" / f"{seed * 100 + k:04}.jpg")
    for name, make in VIDEOS.items():
        make(folder / name)
    (folder / "complete").touch()
