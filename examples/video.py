"""Encodes made-up footage."""

from collections.abc import Iterable
from fractions import Fraction
from itertools import chain
from pathlib import Path

import av
import numpy as np

from examples.footage import RATE, Picture

_QUICK = {"preset": "veryfast", "crf": "26"}
_SETTINGS = {"libx264": _QUICK, "libx265": _QUICK | {"x265-params": "log-level=none"}}


def write_video(
    path: Path,
    pictures: Iterable[Picture],
    codec: str = "libx264",
    times: Iterable[float] | None = None,
    options: dict[str, str] | None = None,
    group: int = 60,
) -> Path:
    """`times` gives each frame's own time, in place of a steady rate. `group` is the frames
    from one keyframe to the next."""
    rest, stamps = iter(pictures), iter(times or ())
    first = next(rest)
    with av.open(str(path), "w", options=options) as container:
        settings = {"g": str(group), **_SETTINGS.get(codec, {})}
        stream = container.add_stream(codec, RATE, options=settings)
        assert isinstance(stream, av.VideoStream)
        stream.codec_context.height, stream.codec_context.width = first.shape[:2]
        for number, picture in enumerate(chain([first], rest)):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(picture), format="rgb24")
            frame.pts = round(next(stamps, number / RATE) * RATE)
            frame.time_base = Fraction(1, RATE)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path
