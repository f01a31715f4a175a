"""Opens a file, device or URL with FFmpeg, so that it reaches nothing else and leaks no secret."""

import errno
import os
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import av
from av.codec.hwaccel import HWAccel
from av.container import InputContainer

from streamproc import SourceError
from streamproc_stages.http import distrust_of

VIDEO_SUFFIXES = frozenset(
    f".{suffix}"
    for suffix in re.findall(
        r"\w+",
        """264 265 3g2 3gp asf avi dv f4v flv gif h264 h265 hevc ivf m2t m2ts m2v m4v mjpeg mjpg mkv
        mov mp4 mpeg mpg mts mxf ogv rm ts vob webm wmv wtv y4m""",
    )
)
# Playlist formats are left out: a text file named .mp4 could otherwise open other files.
# Audio formats are in, so that their error can say that there is no video.
_FORMATS = (
    "apng,asf,avi,dv,flv,gif,h264,hevc,ivf,jpeg_pipe,m4v,matroska,mjpeg,mov,mpeg,mpegts,mpegvideo,"
    "mpjpeg,mxf,nut,obu,ogg,png_pipe,rm,webp_pipe,wtv,yuv4mpegpipe,aac,ac3,eac3,flac,mp3,wav"
)
_STREAM_FORMATS = _FORMATS + ",live_flv,rtp,rtsp,sdp"
_NETWORK = "http,httpproxy,https,rtmp,rtmps,rtp,tcp,tls,udp"
_LOW_DELAY = {
    "analyzeduration": "500000",
    "merge_pmt_versions": "1",  # a restarted MPEG-TS sender may number its streams anew
}


class NotAVideo(SourceError):
    """There is data, but in no known format."""


class Refused(SourceError):
    """The server does not accept the credentials. Asking again and again may lock them."""


def cause_of(error: av.FFmpegError) -> str:
    """The cause alone. The error's own text holds the whole URL."""
    return "no data arrived in time" if isinstance(error, av.ExitError) else str(error.strerror)


@cache
def has_nvdec() -> bool:
    try:
        av.CodecContext.create("h264", "r", hwaccel=HWAccel("cuda"))
    except (av.FFmpegError, NotImplementedError, ValueError):
        return False
    return True


def open_file(location: str, nvdec: bool = False) -> InputContainer:
    path = Path(location).absolute()  # a relative name with a colon reads as a protocol
    if path.is_file() and not path.stat().st_size:
        raise SourceError("the file is empty")
    formats = _FORMATS + (",hls" if path.suffix.lower() == ".m3u8" else "")
    return _open(str(path), {"format_whitelist": formats, "protocol_whitelist": "file"}, nvdec)


def open_camera(device: str, nvdec: bool) -> InputContainer:
    return _open(device, {}, nvdec, format="v4l2")


def open_standard_input(nvdec: bool) -> InputContainer:
    options = {"format_whitelist": _FORMATS, "protocol_whitelist": "fd"}
    return _open("fd:", options | _LOW_DELAY, nvdec)


def open_chunks(chunks: Iterator[bytes], nvdec: bool) -> InputContainer:
    options = {"format_whitelist": _FORMATS, "protocol_whitelist": "none"}
    return _open(_Chunks(chunks), options | _LOW_DELAY, nvdec)


def open_url(url: str, timeouts: tuple[float, float], ca_file: str, nvdec: bool) -> InputContainer:
    """`timeouts` are for opening and for reading."""
    options = {
        "format_whitelist": _STREAM_FORMATS,
        "protocol_whitelist": _NETWORK,
        "rtsp_flags": "prefer_tcp",
        "overrun_nonfatal": "1",
        "buffer_size": str(4 << 20),
        "tls_verify": "1",
        "ca_file": ca_file,
    }
    try:
        return _open(url, options | _LOW_DELAY, nvdec, timeout=timeouts)
    except SourceError as error:
        is_suspect = url.startswith(("https", "rtmps", "rtsps")) and str(error) == os.strerror(
            errno.EIO
        )
        if is_suspect and (cause := distrust_of(url, ca_file, timeouts[0])):
            raise SourceError(cause) from None
        raise


class _Chunks:
    """A file whose `read` gives what has come, and does not wait for more."""

    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks, self._rest = filter(None, chunks), memoryview(b"")

    def read(self, size: int) -> bytes:
        rest = self._rest or memoryview(next(self._chunks, b""))
        self._rest = rest[size:]
        return bytes(rest[:size])


def _open(target: Any, options: dict[str, str], nvdec: bool, **arguments: Any) -> InputContainer:
    if av.__version__ < "19":  # fails on tags that are not UTF-8; 19 has no such argument
        arguments["metadata_errors"] = "replace"
    if nvdec and has_nvdec():
        arguments["hwaccel"] = HWAccel("cuda", allow_software_fallback=True)
    try:
        return av.open(target, "r", options=options, **arguments)  # type: ignore[no-any-return]
    except av.FFmpegError as error:
        failure = SourceError(cause_of(error))
        if isinstance(error, av.HTTPUnauthorizedError | av.HTTPForbiddenError):
            failure = Refused(cause_of(error))
        elif isinstance(error, ValueError | EOFError):
            failure = NotAVideo("not a video in a known format, or cut off before its index")
    raise failure  # outside the handler, so that the URL is not kept as its context
