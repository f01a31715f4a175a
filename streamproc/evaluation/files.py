"""Reads labelled intervals and a run's events."""

import csv
import io
import json
import unicodedata
from dataclasses import dataclass
from pathlib import Path

from streamproc.core.errors import UsageError
from streamproc.launch.fragments import parse_time

_COLUMNS = ("source", "query", "start", "end")


@dataclass(frozen=True)
class Interval:
    source: str
    query: str
    start: float
    end: float
    score: float = 1


@dataclass(frozen=True)
class Labels:
    intervals: list[Interval]
    sources: set[str]
    """Those that were labelled, even if nothing is in them."""
    queries: set[str]


def _text(path: Path) -> str:
    try:
        return path.read_text("utf-8-sig")
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}") from None
    except UnicodeError:
        raise UsageError(f"{path}: it is not UTF-8 text; save it as UTF-8") from None


def _name(text: object) -> str:
    """In one form, since macOS stores a file name's accents apart from their letters."""
    return unicodedata.normalize("NFKC", str(text)).strip()


def read_labels(path: Path) -> Labels:
    """A table with the columns source, query, start and end. Rows above its header are skipped."""
    text = _text(path)
    for delimiter in ",;\t|":
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        headers = ([cell.strip().lower() for cell in row] for row in reader)
        if header := next((row for row in headers if set(_COLUMNS) <= set(row)), None):
            break
    else:
        raise UsageError(f"{path}: no row names the columns {', '.join(_COLUMNS)}")
    if twice := [name for name in _COLUMNS if header.count(name) > 1]:
        raise UsageError(f"{path}: there are two columns named {twice[0]}")

    labels = Labels([], set(), set())
    for row in reader:
        cells = dict(zip(header, row, strict=False))
        source, query, start, end = values = [_name(cells.get(key, "")) for key in _COLUMNS]
        if not any(values) or [value.lower() for value in values] == list(_COLUMNS):
            continue
        try:
            if any(cell.strip() for cell in row[len(header) :]):
                raise UsageError("it has more cells than the header")
            if not source or ((start or end) and not query):
                raise UsageError("it needs a source, and a query if it has times")
            if start or end:
                times = [parse_time(cell.replace(",", ".")) for cell in (start, end)]
                if times[0] > times[1]:
                    raise UsageError(f"it ends ({end}) before it starts ({start})")
                labels.intervals.append(Interval(source, query, *times))
        except UsageError as error:
            raise UsageError(f"{path}, line {reader.line_num}: {error}") from None
        labels.sources.add(source)
        labels.queries.update([query] if query else [])
    if not labels.intervals:
        raise UsageError(f"{path}: it labels no interval")
    return labels


def read_appearances(path: Path) -> list[Interval]:
    """From the JSON Lines that `watch` prints."""
    found = []
    for number, line in enumerate(_text(path).split("\n"), 1):
        try:
            if line.strip() and (event := json.loads(line))["kind"] == "disappeared":
                numbers = (float(event[key]) for key in ("start", "end", "score"))
                found.append(Interval(_name(event["source"]), _name(event["query"]), *numbers))
        except (ValueError, KeyError, TypeError):
            raise UsageError(
                f"{path}, line {number}: not an event as `watch` prints them"
            ) from None
    return found
