"""Encodes a stretch of a source, as displayed, as a silent MP4 that any browser plays."""

import bisect
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from fractions import Fraction
from typing import Any

import av
import numpy as np
from PIL import Image

from streamproc.core.frame import Frame
from streamproc.core.parts import Decoded
from streamproc.core.stage import Input, Source
from streamproc.reports.book import Row, Sighting
from streamproc.reports.pictures import draw

_UNIT = Fraction(1, 1000)

Painter = Callable[[Image.Image, float], None]


def encode(
    reader: Source,
    path: str,
    span: tuple[float, float],
    output: Any,
    painter: Painter | None = None,
) -> None:
    """`output` is a path, or a file that need not seek and is played while it is written."""
    is_streamed = not isinstance(output, str)
    flags = {
        "movflags": "empty_moov+default_base_moof",
        "frag_duration": "200000",
        "flush_packets": "1",
    }
    with av.open(output, "w", "mp4", options=flags if is_streamed else {}) as container:
        stream, latest = None, -1
        for frame in _frames(reader, path, *span):
            image = Image.fromarray(frame[Decoded].pixels().rgb)
            if painter:
                painter(image, frame.time)
            if stream is None:
                settings = (
                    {"preset": "ultrafast", "tune": "zerolatency"}
                    if is_streamed
                    else {"preset": "veryfast"}
                )
                stream = container.add_stream("libx264", 30, options=settings, time_base=_UNIT)
                stream.codec_context.width, stream.codec_context.height = image.size
            picture = av.VideoFrame.from_ndarray(np.asarray(image), format="rgb24")
            latest = max(round((frame.time - span[0]) / _UNIT), latest + 1)
            picture.pts, picture.time_base = latest, _UNIT
            container.mux(stream.encode(picture))
        if stream:
            container.mux(stream.encode())


def _frames(reader: Source, path: str, start: float, end: float) -> Iterator[Frame]:
    source = Input(path, path, after=start - 1e-3 if start else None)
    with closing(reader.read(source)) as items:
        for frame in (item for item in items if isinstance(item, Frame)):
            if frame.time > end:
                return
            yield frame


def outliner(rows: Sequence[Row], sightings: Mapping[str, Sequence[Sighting]]) -> Painter:
    """Draws `rows`, which come by start, on frames that come in order."""
    waiting, shown = list(reversed(rows)), list[Row]()

    def paint(image: Image.Image, time: float) -> None:
        while waiting and waiting[-1].start <= time + 1e-3:
            shown.append(waiting.pop())
        shown[:] = [row for row in shown if time + 1e-3 < row.end and sightings[row.id]]
        for row in shown:
            draw(image, outlines_at(sightings[row.id], time), row.query)

    return paint


def outlines_at(sightings: Sequence[Sighting], time: float) -> list[list[list[float]]]:
    """A lone instance glides from one sighting to the next."""
    later = bisect.bisect(sightings, time, key=lambda seen: seen.time)
    before, after = sightings[max(later - 1, 0)], sightings[min(later, len(sightings) - 1)]
    if before is after or len(before.outlines) > 1 or len(after.outlines) > 1:
        return before.outlines
    share = (time - before.time) / (after.time - before.time)
    return (np.multiply(before.outlines, 1 - share) + np.multiply(after.outlines, share)).tolist()  # type: ignore[no-any-return]
