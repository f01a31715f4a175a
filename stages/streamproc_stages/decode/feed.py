"""Connects to anything that is not a plain file, and works out whether it is live."""

import re
from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from av.container import InputContainer

from streamproc import Input, SourceError
from streamproc_stages.decode import container
from streamproc_stages.decode.packets import Demuxer, Packet, Track
from streamproc_stages.decode.reel import Reel
from streamproc_stages.decode.srt import read_srt

if TYPE_CHECKING:
    from streamproc_stages.decode.playlist import Playlist

SCHEMES = ("http", "https", "rtmp", "rtmps", "rtp", "rtsp", "rtsps", "srt", "tcp", "udp")
STANDARD_INPUT = "-"
_ALSO_LIVE = {".flv", ".mjpeg", ".mjpg", ".ts"}
_URL = re.compile(r"([a-z][a-z0-9+.-]+)://", re.IGNORECASE)

Packets = Generator[tuple[Track, Packet], None, None]


def scheme_of(location: str) -> str | None:
    url = _URL.match(location)
    return url[1].lower() if url else None


def is_camera(location: str) -> bool:
    return location.startswith(("/dev/video", "/dev/v4l/"))


@dataclass
class Feed:
    source: Input
    lines: int
    video: int
    timeout: float
    stall: float
    ca_file: str
    nvdec: bool
    _playlist: "Playlist | None" = None

    def __post_init__(self) -> None:
        self._scheme, self._location = scheme_of(self.source.location), self.source.location
        if self._scheme:
            self._location = self._scheme + self._location[len(self._scheme) :]

    @property
    def can_reconnect(self) -> bool:
        return self._location != STANDARD_INPUT

    @property
    def is_worth_waiting_for(self) -> bool:
        """Whether it is tried again if the first try fails."""
        suffix = Path(self._location.partition("?")[0]).suffix.lower()
        is_file = self._is_http and suffix in container.VIDEO_SUFFIXES - _ALSO_LIVE
        return self.source.patient and not is_file if self.source.live is None else self.source.live

    @property
    def _is_http(self) -> bool:
        return self._scheme in ("http", "https")

    def connect(self) -> Packets:
        """One connection's packets."""
        if self._scheme == "srt":
            yield from self._srt()
        elif self._playlist or (self._is_http and ".m3u8" in self._location.lower()):
            yield from self._hls()
        else:
            try:
                opened = self._open()
            except container.NotAVideo:
                if not self._is_http:
                    raise
                yield from self._hls()
                return
            with opened:
                if self._scheme:
                    is_live = not opened.duration and not (self._is_http and opened.size)
                else:
                    is_live = is_camera(self._location)
                yield from self._packets(self._demuxer(opened, is_live))

    def close(self) -> None:
        if self._playlist:
            self._playlist.close()

    def _open(self) -> InputContainer:
        if self._scheme:
            # Only a live source is better reopened than waited for.
            patience = self.timeout if self.source.live is False or self._is_http else self.stall
            return container.open_url(
                self._location, (self.timeout, patience), self.ca_file, self.nvdec
            )
        if self._location == STANDARD_INPUT:
            return container.open_standard_input(self.nvdec)
        opener = container.open_camera if is_camera(self._location) else container.open_file
        return opener(self._location, self.nvdec)

    def _demuxer(self, opened: InputContainer, seems_live: bool) -> Demuxer:
        is_live = seems_live if self.source.live is None else self.source.live
        if is_live:  # a camera may answer a reconnect with, say, one still picture
            self.source = replace(self.source, live=True)
        return Demuxer(opened, is_live, self.video, for_copying=Reel in self.source.wanted)

    def _packets(self, demuxer: Demuxer) -> Iterator[tuple[Track, Packet]]:
        track = demuxer.track
        may_reopen = track.is_live and self.can_reconnect and not track.burst
        return ((track, packet) for packet in demuxer.packets(self.stall if may_reopen else None))

    def _srt(self) -> Packets:
        with closing(read_srt(self._location, self.timeout, self.stall)) as chunks:
            if not (first := next(chunks, None)):
                raise SourceError(
                    "no SRT peer sent video: check the address, stream id and passphrase"
                )
            with container.open_chunks(chain([first], chunks), self.nvdec) as opened:
                yield from self._packets(self._demuxer(opened, True))

    def _hls(self) -> Packets:
        from streamproc_stages.decode.playlist import Playlist

        playlist = self._playlist or Playlist(
            self._location, self.lines, self.timeout, self.stall, self.ca_file
        )
        for stretch in playlist.stretches(may_be_live=self.source.live is not False):
            self._playlist = playlist
            with container.open_chunks(stretch.chunks, self.nvdec) as opened:
                demuxer = self._demuxer(opened, stretch.is_live)
                track = demuxer.track
                track.burst, track.gap, track.may_jump = stretch.burst, stretch.gap, True
                track.duration = None if track.is_live else stretch.duration
                yield from self._packets(demuxer)
