"""A report's files for other programs. Whatever a name holds, it stays text in them."""

import csv
import html
import json
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from streamproc.reports.book import Sighting
from streamproc.reports.exposure import Exposure, Showing

Sightings = Mapping[str, Sequence[Sighting]]


def file_name(name: str) -> str:
    """Safe on any system, but not unique: put a number before it."""
    return re.sub(r"\W+", "-", name).strip("-").encode()[-80:].decode(errors="ignore") or "unnamed"


def write_csv(path: Path, header: Iterable[str], rows: Iterable[Iterable[object]]) -> None:
    def cell(value: object) -> object:
        is_formula = isinstance(value, str) and value.lstrip()[:1] in ("=", "+", "-", "@")
        return f"'{value}" if is_formula else value

    # The mark at its start tells Excel that it is UTF-8. Where lists are separated by semicolons,
    # only the quotes keep a name in one cell.
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
        writer.writerow(header)
        writer.writerows(map(cell, row) for row in rows)


def timestamp(seconds: float) -> str:
    minutes, milliseconds = divmod(round(seconds * 1000), 60_000)
    return f"{minutes // 60:02}:{minutes % 60:02}:{milliseconds / 1000:06.3f}"


def write_vtt(path: Path, exposures: Sequence[Exposure]) -> None:
    cues = sorted((s.start, s.end, own.query) for own in exposures for s in own.showings)
    with path.open("w", encoding="utf-8") as file:
        file.write("WEBVTT\n")
        for start, end, query in cues:
            text = html.escape(" ".join(query.split()), quote=False)
            file.write(f"\n{timestamp(start)} --> {timestamp(max(end, start + 0.001))}\n{text}\n")


def write_google(path: Path, exposures: Sequence[Exposure], sightings: Sightings) -> None:
    """As Google Video Intelligence's `VideoAnnotationResults`, in its JSON form."""

    def segment(showing: Showing) -> dict[str, str]:
        return {
            "start_time_offset": f"{showing.start:.3f}s",
            "end_time_offset": f"{showing.end:.3f}s",
        }

    def box(outline: list[list[float]]) -> dict[str, float]:
        xs, ys = zip(*outline, strict=True)
        edges = {"left": min(xs), "top": min(ys), "right": max(xs), "bottom": max(ys)}
        return {name: round(min(max(edge, 0), 1), 4) for name, edge in edges.items()}

    def track(showing: Showing) -> dict[str, Any]:
        objects = [
            {"time_offset": f"{seen.time:.3f}s", "normalized_bounding_box": box(outline)}
            for row in showing.rows
            for seen in sightings[row.id]
            for outline in seen.outlines
        ]
        return {
            "segment": segment(showing),
            "confidence": showing.best.score,
            "timestamped_objects": objects,
        }

    annotations = [
        {
            "entity": {"entity_id": own.query, "description": own.query},
            "segments": list(map(segment, own.showings)),
            "tracks": list(map(track, own.showings)),
        }
        for own in exposures
        if own.showings
    ]
    results = {
        "input_uri": exposures[0].recording.name,
        "logo_recognition_annotations": annotations,
    }
    path.write_text(json.dumps(results))
