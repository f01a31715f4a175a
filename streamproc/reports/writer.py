"""Writes a report's folder."""

import logging
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import astuple, fields
from functools import cache, cached_property
from pathlib import Path

from streamproc.core.errors import SourceError, UsageError
from streamproc.core.events import in_utc
from streamproc.core.stage import Input, Source
from streamproc.reports import exports, film, page
from streamproc.reports.book import Book, Recording
from streamproc.reports.exposure import Figures, Filter, Showing, exposures, measure
from streamproc.reports.pictures import outlined
from streamproc.store.database import text

JOURNAL = "watch.journal"
_LISTING = ".report-files"
_MARGIN = 1.0  # seconds around a clip

log = logging.getLogger("streamproc")


def check_folder(folder: Path) -> None:
    """Make it, unless it holds something other than a report."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        ours = (folder / _LISTING).exists()
        if not ours and any((folder / name).exists() for name in _MAIN):
            raise UsageError(f"{folder}: a report would overwrite files there; name another folder")
    except OSError as error:
        raise UsageError(f"{folder}: {error.strerror}") from None


_MAIN = ("index.html", "summary.csv", "appearances.csv", "sources", "stills", "clips")


class Report:
    def __init__(
        self, book: Book, rules: Filter, only: tuple[Collection[str], Collection[str]] | None = None
    ) -> None:
        """`only` names the sources and the queries to keep to."""
        self._book, self._rules = book, rules
        sources, queries = ({text(name) for name in names} for names in only or ((), ()))
        self.exposures = [
            own
            for own in exposures(book.recordings, book.rows(), rules)
            if not only or (own.recording.source in sources and own.query in queries)
        ]
        rows = (row for own in self.exposures for showing in own.showings for row in showing.rows)
        self.sightings = {row.id: book.sightings(row.id) for row in rows}
        measured = zip(self.exposures, measure(self.exposures, self.sightings), strict=True)
        self.measured = [(own, figures, heat) for own, (figures, heat) in measured]

    def page(self, title: str) -> str:
        names = {own.recording.name for own in self.exposures}
        return page.render(
            self._book, self.measured, self._rules, names.pop() if len(names) == 1 else title
        )

    def write(self, folder: Path, title: str, reader: Source, extras: Collection[str]) -> None:
        """`extras` may hold stills, clips and annotated."""
        self._folder, self._reader = folder, reader
        check_folder(folder)
        self._clear()
        self._path("index.html").write_text(self.page(title), "utf-8", "replace")
        header = [own.name for own in fields(Figures)]
        exports.write_csv(
            self._path("summary.csv"), header, (astuple(f) for _, f, _ in self.measured)
        )
        showings = [showing for own in self.exposures for showing in own.showings]
        header = [
            "number",
            "source",
            "query",
            "start",
            "end",
            "duration",
            "utc",
            "score",
            "review",
            "appearances",
        ]
        exports.write_csv(
            self._path("appearances.csv"),
            header,
            map(_cells, range(1, len(showings) + 1), showings),
        )
        by_recording = defaultdict(list)
        for own in self.exposures:
            by_recording[own.recording].append(own)
        for number, (recording, own_exposures) in enumerate(by_recording.items(), 1):
            stem = f"sources/{number}-{exports.file_name(recording.name)}"
            exports.write_vtt(self._path(f"{stem}.vtt"), own_exposures)
            exports.write_google(self._path(f"{stem}.json"), own_exposures, self.sightings)
            if "annotated" in extras:
                every = [showing for own in own_exposures for showing in own.showings]
                self._film(f"{stem}.mp4", recording, (0, recording.end), every)
        for number, showing in enumerate(showings, 1):
            self._evidence(f"{number}-{exports.file_name(showing.best.query)}", showing, extras)

    def _evidence(self, stem: str, showing: Showing, extras: Collection[str]) -> None:
        best = showing.best
        if "stills" in extras and (still := self._book.still(best.id)):
            self._path(f"stills/{stem}.jpg").write_bytes(outlined(*still))
        if "clips" not in extras:
            return
        if not self._is_at_hand(best.recording) and (kept := self._book.evidence(best.id, "clip")):
            suffix = "mp4" if kept["media_type"] == "video/mp4" else "mkv"
            self._path(f"clips/{stem}.{suffix}").write_bytes(kept["data"])
        else:
            span = max(showing.start - _MARGIN, 0), showing.end + _MARGIN
            self._film(f"clips/{stem}.mp4", best.recording, span, [showing])

    def _film(
        self,
        name: str,
        recording: Recording,
        span: tuple[float, float],
        showings: Sequence[Showing],
    ) -> None:
        if not recording.path or not self._is_at_hand(recording):
            self._warn(
                f"{recording.name} was a stream, or has moved or changed: no video is made of it"
            )
        elif recording.end:
            rows = sorted(
                (row for showing in showings for row in showing.rows), key=lambda row: row.start
            )
            try:
                film.encode(
                    self._reader,
                    recording.path,
                    span,
                    str(self._path(name).absolute()),
                    film.outliner(rows, self.sightings),
                )
            except SourceError as error:
                self._warn(f"{recording.name}: {error}")

    def _is_at_hand(self, recording: Recording) -> bool:
        now = recording.path and self._reader.identify(Input(recording.name, recording.path))
        return bool(now and recording.content == now[1])

    @cached_property
    def _warn(self) -> Callable[[str], None]:
        return cache(lambda text: log.warning("%s", text))

    def _clear(self) -> None:
        """An earlier report's clips would pass for this one's."""
        listing = self._folder / _LISTING
        for name in listing.read_text("utf-8").splitlines() if listing.exists() else ():
            if Path(name).parts[0] in _MAIN and ".." not in Path(name).parts:
                (self._folder / name).unlink(missing_ok=True)
        listing.write_text("")

    def _path(self, name: str) -> Path:
        with (self._folder / _LISTING).open("a", encoding="utf-8") as listing:
            listing.write(name + "\n")
        (self._folder / name).parent.mkdir(exist_ok=True)
        return self._folder / name


def _cells(number: int, showing: Showing) -> list[object]:
    best, clock = showing.best, showing.best.recording.clock
    times = showing.start, showing.end, round(showing.end - showing.start, 3)
    utc = "" if clock is None else in_utc(clock + showing.start)
    names = " ".join(row.id for row in showing.rows)
    return [
        number,
        best.recording.name,
        best.query,
        *times,
        utc,
        best.score,
        best.review or "",
        names,
    ]
