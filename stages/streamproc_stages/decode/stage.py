"""Reads videos, images, folders and streams."""

import os
from collections.abc import Generator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from streamproc import (
    IMAGE_SUFFIXES,
    Decoded,
    End,
    Frame,
    Input,
    Item,
    Opened,
    Source,
    SourceError,
    UsageError,
    files_in,
    masked,
    option,
    read_image,
)
from streamproc_stages.decode.container import VIDEO_SUFFIXES, open_file
from streamproc_stages.decode.feed import SCHEMES, STANDARD_INPUT, Feed, is_camera, scheme_of
from streamproc_stages.decode.packets import Demuxer
from streamproc_stages.decode.picture import still_picture
from streamproc_stages.decode.player import play_file
from streamproc_stages.decode.reel import Reel
from streamproc_stages.decode.srt import find_ffmpeg
from streamproc_stages.decode.stream import Stream
from streamproc_stages.http import authorities
from streamproc_stages.memory import release_free_memory


@dataclass(kw_only=True)
class Decoder(Source):
    """Decode videos, images, folders of those, URLs, cameras and standard input, frame by frame.

    Frames come as a player shows them: upright, with square pixels, timed from the first one.
    """

    gives = (Decoded, Reel)

    lines: int = option(
        720,
        "Working size: the shorter side of the picture as examined. More finds smaller things.",
        least=64,
        most=4320,
    )
    video: int = option(
        0, "Which of several video streams, counting from 1. 0 is the main one.", least=0
    )
    timeout: float = option(10.0, "Seconds to wait for a URL to open.", least=0.1, local=True)
    stall: float = option(
        4.0, "Seconds without data after which a live source is lost.", least=0.1, local=True
    )
    max_lag: float = option(
        5.0, "Seconds that a live frame may wait. Later ones are skipped.", least=0.1, local=True
    )
    ca_file: str = option(
        "", "Certificates to trust, in place of the system's.", local=True, path=True
    )
    nvdec: bool = option(
        False, "Decode on an NVIDIA GPU, if there is one and it knows the codec.", local=True
    )

    def __post_init__(self) -> None:
        authorities(self.ca_file)

    def inputs(self, argument: str) -> Sequence[Input]:
        if scheme := scheme_of(argument):
            if scheme not in SCHEMES:
                raise UsageError(f"{scheme}:// is not supported; use one of {', '.join(SCHEMES)}")
            if scheme == "srt":
                find_ffmpeg()
            return [Input(masked(argument), argument, maybe_live=True)]
        if argument == STANDARD_INPUT or is_camera(argument) or _is_pipe(argument):
            return [Input(argument, argument, maybe_live=True)]
        folder = Path(argument)
        is_folder = bool(argument) and os.path.isdir(argument)  # noqa: PTH112 (never raises)
        paths = files_in(folder, IMAGE_SUFFIXES | VIDEO_SUFFIXES) if is_folder else []
        names = [f"{argument.rstrip('/')}/{path.relative_to(folder)}" for path in paths]
        return [Input(name, name) for name in names or [argument]]

    def knows(self, path: str) -> bool:
        return Path(path).suffix.lower() in IMAGE_SUFFIXES | VIDEO_SUFFIXES

    def identify(self, source: Input) -> tuple[str, str] | None:
        if source.maybe_live or not os.path.isfile(source.location):  # noqa: PTH113 (never raises)
            return None
        facts = (path := Path(source.location).resolve()).stat()
        return str(path), f"{facts.st_size}:{facts.st_mtime_ns}" + (
            f":{self.video}" if self.video else ""
        )

    def read(self, source: Input) -> Generator[Item, None, None]:
        path = Path(source.location)
        if source.maybe_live:
            trusted = authorities(self.ca_file)
            feed = Feed(
                source, self.lines, self.video, self.timeout, self.stall, trusted, self.nvdec
            )
            yield from Stream(feed, self.max_lag).items()
        elif path.is_dir():
            raise SourceError("the folder holds no videos or images")
        elif path.suffix.lower() in IMAGE_SUFFIXES:
            picture = still_picture(read_image(path), self.lines)
            yield from (Opened(0), Frame(source.name, 0).add(picture), End(0))
        else:
            release_free_memory()
            with open_file(source.location, self.nvdec) as container:
                demuxer = Demuxer(container, False, self.video, for_copying=Reel in source.wanted)
                yield from play_file(demuxer, source, self.lines, source.after or 0)

    def grab(self, location: str, time: float) -> NDArray[np.uint8]:
        shown = None
        with open_file(location) as container:
            demuxer = Demuxer(container, False, self.video)
            for item in play_file(demuxer, Input(location, location), None, time):
                if isinstance(item, Frame | End) and shown and item.time > time + 1e-3:
                    return shown[Decoded].pixels().rgb
                shown = item if isinstance(item, Frame) else shown
        raise SourceError(f"the video ends before {time:g} s")


def _is_pipe(location: str) -> bool:
    with suppress(OSError, ValueError):
        return Path(location).is_fifo()
    return False
