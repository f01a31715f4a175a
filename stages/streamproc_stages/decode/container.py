"""Opens a file or URL with FFmpeg, so that it reaches nothing else and leaks no secret."""

import re
from functools import cache
from pathlib import Path
from typing import Any

import av
from av.codec.hwaccel import HWAccel
from av.container import InputContainer

from streamproc import SourceError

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
_STREAM_FORMATS = _FORMATS + ",hls,live_flv,rtp,rtsp,sdp"
_NETWORK = "crypto,http,httpproxy,https,rtmp,rtmps,rtp,tcp,tls,udp"
_SCHEMES = ("http", "https", "rtmp", "rtmps", "rtp", "rtsp", "rtsps", "tcp", "udp")
_URL = re.compile(r"([a-z][a-z0-9+.-]+)://", re.IGNORECASE)


def is_url(location: str) -> bool:
    return _URL.match(location) is not None


def masked(url: str) -> str:
    """`url` without its credentials, the values in its query, or an RTMP stream key."""
    # Greedy, since people paste passwords with `@` and `/` in them unescaped.
    url = re.sub(r"(?<=://)(?:[^/?:]*:.*|[^/?]*)@", "***@", url, count=1)
    url = re.sub(r"(?i)((?:pass(?:word|wd)?|pwd|token|key|secret)=)[^&;]*", r"\1***", url)
    address, mark, query = url.partition("?")
    address = re.sub(r"(?i)^(rtmps?://[^/]+/[^/]+/).+", r"\1***", address)
    return address + mark + re.sub(r"(^|&)([^=&]*=)?[^&]+", r"\1\2***", query)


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


def open_container(location: str, timeout: float, nvdec: bool = False) -> InputContainer:
    # PyAV 18 fails on tags that are not UTF-8 unless told otherwise; 19 has no such argument.
    arguments: dict[str, Any] = {"metadata_errors": "replace"} if av.__version__ < "19" else {}
    if nvdec:
        arguments["hwaccel"] = HWAccel("cuda", allow_software_fallback=True)
    if url := _URL.match(location):
        if url[1].lower() not in _SCHEMES:
            raise SourceError(f"{url[0]} is not supported; use one of {', '.join(_SCHEMES)}")
        location = url[0].lower() + location[url.end() :]
        arguments["timeout"] = timeout
        options = {
            "format_whitelist": _STREAM_FORMATS,
            "protocol_whitelist": _NETWORK,
            "analyzeduration": "500000",
            "rtsp_flags": "prefer_tcp",
            "tls_verify": "1",
        }
    else:
        path = Path(location).absolute()  # a relative name with a colon reads as a protocol
        if path.is_file() and not path.stat().st_size:
            raise SourceError("the file is empty")
        location = str(path)
        formats = _FORMATS + (",hls" if path.suffix.lower() == ".m3u8" else "")
        options = {"format_whitelist": formats, "protocol_whitelist": "file"}
    try:
        return av.open(location, "r", options=options, **arguments)  # type: ignore[no-any-return]
    except av.FFmpegError as error:
        cause = cause_of(error)
        if not url and isinstance(error, ValueError | EOFError):
            cause = "not a video in a known format, or cut off before its index"
    raise SourceError(cause)  # outside the handler, so that the URL is not kept as its context
