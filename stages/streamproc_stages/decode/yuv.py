"""A picture at the working size before its colours are converted: half the bytes of RGB."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np
from av import VideoFrame
from av.video.plane import VideoPlane
from av.video.reformatter import VideoReformatter
from numpy.typing import NDArray

from streamproc import Box, Part, Pixels

Bytes = NDArray[np.uint8]

_GRID = 16  # a piece on this grid converts to the same colours as it does within the whole
_own = threading.local()


def samples(plane: VideoPlane) -> Bytes:
    rows = np.frombuffer(plane, np.uint8, plane.height * plane.line_size)  # type: ignore[call-overload]
    return np.asarray(rows.reshape(plane.height, -1)[:, : plane.width])


@dataclass(frozen=True, eq=False)
class Yuv(Part):
    planes: tuple[Bytes, ...]
    """Y, and U and V at half its size; or each of those as a JPEG file."""
    colourspace: int
    range: int
    displayed: tuple[int, int]

    def pixels(self) -> Pixels:
        return Pixels(self.rgb(), self.displayed, self._pack)

    def rgb(self) -> Bytes:
        planes = [
            p if p.ndim == 2 else np.asarray(cv2.imdecode(p, cv2.IMREAD_GRAYSCALE))
            for p in self.planes
        ]
        frame = VideoFrame(planes[0].shape[1], planes[0].shape[0], "yuv420p")
        for target, plane in zip(frame.planes, planes, strict=True):
            samples(target)[:] = plane
        frame.colorspace, frame.color_range = self.colourspace, self.range
        if not hasattr(_own, "reformatter"):
            _own.reformatter = VideoReformatter()
        converted = _own.reformatter.reformat(frame, format="rgb24", threads=1)
        return np.ascontiguousarray(converted.to_ndarray())

    def _pack(self, boxes: Sequence[Box] | None, jpeg: int) -> "Pieces":
        height, width = self.planes[0].shape
        cover = [(0, 0, width, height)] if boxes is None else _cover(boxes, width, height)
        pieces = tuple(self._piece(box, jpeg) for box in cover)
        return Pieces((width, height), self.displayed, tuple(box[:2] for box in cover), pieces)

    def _piece(self, box: Box, jpeg: int) -> "Yuv":
        x0, y0, x1, y1 = box
        chroma = (plane[y0 // 2 : y1 // 2, x0 // 2 : x1 // 2] for plane in self.planes[1:])
        planes = self.planes[0][y0:y1, x0:x1], *chroma
        if jpeg:
            planes = tuple(
                cv2.imencode(".jpg", p, [cv2.IMWRITE_JPEG_QUALITY, jpeg])[1] for p in planes
            )
        return replace(self, planes=planes)


@dataclass(frozen=True, eq=False)
class Pieces(Part):
    """`Pixels` on their way over a network. What lies in no piece arrives black."""

    size: tuple[int, int]
    displayed: tuple[int, int]
    corners: tuple[tuple[int, int], ...]
    pieces: tuple[Yuv, ...]

    def unpacked(self) -> Pixels:
        parts = [piece.rgb() for piece in self.pieces]
        if len(parts) == 1 and parts[0].shape[1::-1] == self.size:
            return Pixels(parts[0], self.displayed)
        rgb = np.zeros((*self.size[::-1], 3), np.uint8)
        for (x, y), part in zip(self.corners, parts, strict=True):
            rgb[y : y + part.shape[0], x : x + part.shape[1]] = part
        return Pixels(rgb, self.displayed)


def _cover(boxes: Sequence[Box], width: int, height: int) -> list[Box]:
    """Boxes on the grid that hold `boxes`. Those that touch share one."""
    tiles = np.zeros((-(-height // _GRID), -(-width // _GRID)), np.uint8)
    for x0, y0, x1, y1 in boxes:
        tiles[y0 // _GRID : -(-y1 // _GRID), x0 // _GRID : -(-x1 // _GRID)] = 1
    spans = cv2.connectedComponentsWithStats(tiles, connectivity=4)[2][1:, :4] * _GRID
    return [(x, y, min(x + w, width), min(y + h, height)) for x, y, w, h in spans.tolist()]
