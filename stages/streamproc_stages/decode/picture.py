"""From a decoded frame or a photo to the picture as displayed, converted only when asked for."""

from functools import cache, partial
from threading import Lock
from typing import Any

import cv2
import numpy as np
from av import VideoFrame
from av.sidedata.sidedata import SideDataContainer
from av.video.reformatter import VideoReformatter
from numpy.typing import NDArray

from streamproc import Decoded, Pixels, on_grey
from streamproc_stages.decode.yuv import Yuv, samples

Bytes = NDArray[np.uint8]
Size = tuple[int, int]

THUMBNAIL_CELL = 8
_MOST_ENLARGED = 1.5
_MOST_ELONGATED = 4  # a panorama's working size is bounded by its longer side


def working_size(displayed: Size, lines: int | None) -> Size:
    if lines is None:
        return displayed
    scale = min(lines / min(displayed), _MOST_ELONGATED * lines / max(displayed), _MOST_ENLARGED)
    width, height = (max(round(side * scale / 2) * 2, 2) for side in displayed)
    return width, height


def _thumbnail_size(working: Size) -> Size:
    return max(working[0] // THUMBNAIL_CELL, 2), max(working[1] // THUMBNAIL_CELL, 2)


def _resized(picture: Bytes, size: Size) -> Bytes:
    method = cv2.INTER_AREA if size[0] < picture.shape[1] else cv2.INTER_CUBIC
    return np.asarray(cv2.resize(picture, size, interpolation=method), np.uint8)


def still_picture(rgba: Bytes, lines: int) -> Decoded:
    displayed = rgba.shape[1], rgba.shape[0]
    size = working_size(displayed, lines)
    rgb = _resized(on_grey(rgba), size)

    def thumbnail() -> Bytes:
        small = cv2.cvtColor(_resized(rgb, _thumbnail_size(size)), cv2.COLOR_RGB2YUV)
        return np.asarray(small, np.uint8).transpose(2, 0, 1)

    return Decoded(thumbnail, partial(Pixels, rgb, displayed), rgb.nbytes, still=True)


class Display:
    """Applies one stream's pixel shape, rotation and mirroring to its frames."""

    def __init__(self, first: VideoFrame, pixel_aspect: float, lines: int | None) -> None:
        self._pixel_aspect, self._lines = pixel_aspect, lines
        a, b, c, d = 1, 0, 0, 1
        # Not `first.side_data`: that makes a cycle, which keeps the decoder's whole pool alive.
        matrix = SideDataContainer(first).get("DISPLAYMATRIX")  # type: ignore[call-arg]
        if matrix is not None:
            a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
        self._transposed = abs(b) > abs(a)
        self._x_step, self._y_step = (
            -1 if v < 0 else 1 for v in ((c, b) if self._transposed else (a, d))
        )
        # One reformatter for each job, since changing one's sizes is slow.
        self._to_planes, self._to_size = VideoReformatter(), VideoReformatter()
        self._lock = Lock()  # the tracker converts frames on another thread than the sampler

    def picture(self, frame: VideoFrame) -> Decoded:
        size = sum(plane.buffer_size for plane in frame.planes)
        thumbnail = cache(partial(self._thumbnail, frame))
        return Decoded(thumbnail, partial(self._pixels, frame), size)

    def _stretched(self, frame: VideoFrame) -> Size:
        return max(round(frame.width * self._pixel_aspect), 1), frame.height

    def _upright(self, plane: NDArray[Any]) -> Bytes:
        return (plane.T if self._transposed else plane)[:: self._y_step, :: self._x_step]

    def _planes(self, frame: VideoFrame) -> VideoFrame:
        if frame.format.name in ("yuv420p", "yuvj420p"):
            return frame
        with self._lock:
            return self._to_planes.reformat(frame, format="yuv420p", threads=1)

    def _thumbnail(self, frame: VideoFrame) -> Bytes:
        size = _thumbnail_size(working_size(self._stretched(frame), self._lines))
        luma, *chroma = map(samples, self._planes(frame).planes)
        # Sixteen pixels of each cell's brightness are enough, at a third of the cost of them all.
        luma = _resized(np.asarray(cv2.resize(luma, (2 * size[0], 2 * size[1]))), size)
        return np.array([self._upright(p) for p in (luma, *(cv2.resize(c, size) for c in chroma))])

    def _pixels(self, frame: VideoFrame) -> Pixels:
        stretched = self._stretched(frame)
        width, height = working_size(stretched, self._lines)
        if frame.interlaced_frame:  # one field has no combing
            frame = self._planes(frame)
            sizes = (width, height), *[(-(-width // 2), -(-height // 2))] * 2
            planes = [
                _resized(samples(p)[::2], s) for p, s in zip(frame.planes, sizes, strict=True)
            ]
        else:
            method = "AREA" if height < frame.height else "BICUBIC"
            with self._lock:
                frame = self._to_size.reformat(
                    frame, width, height, "yuv420p", interpolation=method, threads=1
                )
            planes = [samples(plane) for plane in frame.planes]
        displayed = stretched[::-1] if self._transposed else stretched
        upright = tuple(map(self._upright, planes))
        return Yuv(upright, int(frame.colorspace), int(frame.color_range), displayed).pixels()
