"""Fetches an HLS playlist's segments.

FFmpeg could, but it skips a missing segment silently, repeats segments after a reconnect, and in
PyAV 18 checks no segment's certificate.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain
from typing import Any
from urllib.parse import urlsplit

import m3u8
import requests
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.padding import PKCS7

from streamproc import SourceError
from streamproc_stages.decode.container import NotAVideo, Refused
from streamproc_stages.http import cause_of

_MOST_PLAYLIST_BYTES = 32 << 20
_CHUNK = 1 << 16
_STALE = 2  # segments by which a cache's copy of a playlist may lag


class _Missing(SourceError):
    pass


@dataclass(frozen=True)
class Stretch:
    """Segments that follow each other without a break, as one stream of bytes."""

    chunks: Iterator[bytes]
    is_live: bool
    duration: float
    """Of the whole playlist."""
    burst: float
    gap: float | None
    """Seconds missing before it, if that is known."""


class Playlist:
    """Remembers its place, so that after a reconnect no segment is repeated or lost."""

    def __init__(self, url: str, lines: int, timeout: float, stall: float, ca_file: str) -> None:
        self._url, self._lines, self._timeout, self._stall = url, lines, timeout, stall
        self._session, self._ca_file = requests.Session(), ca_file
        self._last: tuple[int, str] | None = None
        self._gap: float | None = None
        self._range_end = 0

    def close(self) -> None:
        self._session.close()

    def stretches(self, may_be_live: bool) -> Iterator[Stretch]:
        """Read each to its end before asking for the next. Ends when the playlist says so."""
        self._media = self._media_playlist()
        self._failure: SourceError | None = None
        self._small = lru_cache(4)(self._whole)
        is_live = may_be_live and not self._media[1].is_endlist
        segments = self._segments(is_live)
        self._next = next(segments, None)
        while self._next:
            playlist, gap = self._media[1], self._gap
            if is_live and self._next.discontinuity:  # perhaps an encoder that was down
                gap = None
            duration = sum(segment.duration or 0 for segment in playlist.segments)
            chunks = self._chunks(segments)
            if first := next(chunks, None):
                burst = float(playlist.target_duration or 0)
                yield Stretch(chain([first], chunks), is_live, duration, burst, gap)
                if next(chunks, None):
                    raise SourceError("its segments could not be read")
            elif self._gap is not None:
                self._gap = None if gap is None else gap + self._gap
            if self._failure:
                raise self._failure
        if self._gap and not is_live:
            raise SourceError(f"its last {self._gap:.1f} seconds are missing from the server")

    def _chunks(self, segments: Iterator[Any]) -> Iterator[bytes]:
        """Raises nothing, since FFmpeg is the caller."""
        first, is_first = self._next, True
        try:
            while (segment := self._next) and (is_first or self._follows(segment, first)):
                try:
                    # Once begun, it is not asked for again, and only its end says what is missing.
                    for chunk in self._content(segment, is_first):
                        self._last, self._gap = _identity(segment), None
                        yield chunk
                    self._last, self._gap = _identity(segment), 0
                except _Missing:
                    self._last, self._gap = _identity(segment), segment.duration
                self._next, is_first = next(segments, None), False
        except SourceError as error:
            self._failure = error

    def _follows(self, segment: Any, first: Any) -> bool:
        same_header = str(segment.init_section) == str(first.init_section)
        return self._gap == 0 and same_header and not segment.discontinuity

    def _segments(self, is_live: bool) -> Iterator[Any]:
        url, playlist = self._media
        heard = time.monotonic()
        while True:
            for segment in self._new(playlist, is_live):
                yield segment
                heard = time.monotonic()
            if playlist.is_endlist:
                return
            target = float(playlist.target_duration or 1)
            if time.monotonic() - heard > 2 * target + self._stall:
                raise SourceError("its playlist has no new segments")
            time.sleep(min(target / 4, 1))
            playlist = self._load(url)

    def _new(self, playlist: Any, is_live: bool) -> list[Any]:
        segments = [segment for segment in playlist.segments if segment.uri]  # not a part-made one
        known = [_identity(segment) for segment in segments]
        if not known or self._last in known:
            return segments[known.index(self._last) + 1 :] if self._last and known else []
        if self._last and (known[0][0] == self._last[0] + 1):
            return segments
        if self._last and 0 < self._last[0] - known[-1][0] <= _STALE < known[-1][0]:
            return []
        self._gap = (
            None if is_live else 0
        )  # a first look, or the server has started over or moved on
        return segments[-1:] if is_live else segments

    def _media_playlist(self) -> tuple[str, Any]:
        playlist = self._load(self._url)
        if not playlist.is_variant:
            return self._url, playlist

        def fit(variant: Any) -> tuple[bool, int]:
            """The thinnest that has the working size, or else the richest."""
            facts = variant.stream_info
            is_enough = min(facts.resolution or [0]) >= self._lines
            return is_enough, (facts.bandwidth or 0) * (-1 if is_enough else 1)

        url = max(playlist.playlists, key=fit).absolute_uri
        return url, self._load(url)

    def _load(self, url: str) -> Any:
        with self._get(url) as response:
            text = bytearray()
            for chunk in response.iter_content(_CHUNK):
                text += chunk
                if b"#EXTM3U" not in text[:64] or len(text) > _MOST_PLAYLIST_BYTES:
                    raise NotAVideo("not a video or a playlist in a known format")
        try:
            return m3u8.loads(text.decode("utf-8-sig", "replace"), response.url)
        except (ValueError, LookupError, TypeError):
            pass
        raise SourceError("its playlist is malformed")

    def _content(self, segment: Any, with_header: bool) -> Iterator[bytes]:
        if segment.gap_tag:
            raise _Missing("the playlist marks a gap")
        with self._get(segment.absolute_uri, self._range(segment)) as response:
            if with_header and (header := segment.init_section):
                yield self._small(header.absolute_uri, header.byterange)
            chunks, key = response.iter_content(_CHUNK), segment.key
            if not key or key.method == "NONE":
                yield from chunks
            elif key.method == "AES-128":
                vector = (int(key.iv, 16) if key.iv else segment.media_sequence).to_bytes(16)
                yield from _decrypted(chunks, self._small(key.absolute_uri, None), vector)
            else:
                raise SourceError(f"it is protected by {key.method}, which cannot be read")

    def _range(self, segment: Any) -> str | None:
        """`LENGTH@OFFSET`. A playlist may leave the offset out, to follow the previous segment."""
        if not segment.byterange:
            return None
        length, _, offset = segment.byterange.partition("@")
        start = int(offset or self._range_end)
        self._range_end = start + int(length)
        return f"{length}@{start}"

    def _whole(self, url: str, byterange: str | None) -> bytes:
        with self._get(url, byterange) as response:
            return response.content

    @contextmanager
    def _get(self, url: str, byterange: str | None = None) -> Iterator[requests.Response]:
        headers = {}
        if byterange:
            length, start = (int(number or 0) for number in byterange.partition("@")[::2])
            headers["Range"] = f"bytes={start}-{start + length - 1}"
        try:
            with self._session.get(
                url, headers=headers, stream=True, timeout=self._timeout, verify=self._ca_file
            ) as response:
                if not response.ok:
                    kinds = {401: Refused, 403: Refused, 404: _Missing, 410: _Missing}
                    status = f"Server returned {response.status_code} {response.reason}"
                    raise kinds.get(response.status_code, SourceError)(status)
                yield response
                return
        except requests.RequestException as error:
            cause = cause_of(error)
        raise SourceError(cause) from None


def _identity(segment: Any) -> tuple[int, str]:
    """Without its query, which may hold a token that changes."""
    return segment.media_sequence or 0, urlsplit(segment.uri).path.rpartition("/")[2]


def _decrypted(chunks: Iterator[bytes], key: bytes, vector: bytes) -> Iterator[bytes]:
    try:
        cipher, padding = Cipher(algorithms.AES128(key), modes.CBC(vector)).decryptor(), PKCS7(128)
        unpadder = padding.unpadder()
        yield from (unpadder.update(cipher.update(chunk)) for chunk in chunks)
        yield unpadder.update(cipher.finalize()) + unpadder.finalize()
    except ValueError:
        raise SourceError("its key does not fit its segments") from None
