"""Reads videos, images, folders and streams."""

import os
from collections.abc import Generator, Sequence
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
    files_in,
    option,
    read_image,
)
from streamproc_stages.decode.container import (
    VIDEO_SUFFIXES,
    has_nvdec,
    is_url,
    masked,
    open_container,
)
from streamproc_stages.decode.memory import release_free_memory
from streamproc_stages.decode.picture import still_picture
from streamproc_stages.decode.video import VideoReader


@dataclass(kw_only=True)
class Decoder(Source):
    """Decode videos, images, folders of those, and URLs, frame by frame.

    Frames come as a player shows them: upright, with square pixels, timed from the first one.
    """

    gives = (Decoded,)

    lines: int = option(
        720,
        "Working size: the shorter side of the picture as examined. More finds smaller things.",
        least=64,
        most=4320,
    )
    timeout: float = option(10.0, "Seconds to wait for a URL to open or send data.", least=0.1)
    nvdec: bool = option(False, "Decode on an NVIDIA GPU, if there is one and it knows the codec.")

    def inputs(self, argument: str) -> Sequence[Input]:
        if is_url(argument):
            return [Input(masked(argument), argument, maybe_live=True)]
        folder = Path(argument)
        is_folder = bool(argument) and os.path.isdir(argument)  # noqa: PTH112 (never raises)
        paths = files_in(folder, IMAGE_SUFFIXES | VIDEO_SUFFIXES) if is_folder else []
        names = [f"{argument.rstrip('/')}/{path.relative_to(folder)}" for path in paths]
        return [Input(name, name) for name in names or [argument]]

    def read(self, source: Input) -> Generator[Item, None, None]:
        path = Path(source.location)
        if not source.maybe_live and path.is_dir():
            raise SourceError("the folder holds no videos or images")
        if not source.maybe_live and path.suffix.lower() in IMAGE_SUFFIXES:
            picture = still_picture(read_image(path), self.lines)
            yield from (Opened(0), Frame(source.name, 0).add(picture), End(0))
            return
        release_free_memory()
        with open_container(source.location, self.timeout, self.nvdec and has_nvdec()) as container:
            yield from VideoReader(container, source, self.lines).items()

    def grab(self, location: str, time: float) -> NDArray[np.uint8]:
        with open_container(location, self.timeout) as container:
            return VideoReader(container, Input(location, location), lines=None).picture_at(time)
