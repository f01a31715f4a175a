"""The report's one self-contained page."""

import base64
import io
from collections import defaultdict
from collections.abc import Sequence
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, FileSystemLoader
from numpy.typing import NDArray
from PIL import Image

from streamproc.core.events import in_utc
from streamproc.reports import spans
from streamproc.reports.book import Book, Recording
from streamproc.reports.exposure import Exposure, Figures, Filter, unwatched
from streamproc.reports.pictures import outlined

FOLDER = Path(__file__).parent
MOST_STILLS, MOST_TIMELINES = 600, 300
_STEPS = 1000  # along a timeline

Measured = Sequence[tuple[Exposure, Figures, NDArray[np.float64]]]


def render(book: Book, measured: Measured, rules: Filter, title: str) -> str:
    by_query = defaultdict(list)
    for own in measured:
        by_query[own[0].query].append(own)
    # The longest of each query in turn, so that no query crowds the others out.
    ranked = [
        sorted(
            (s for exposure, *_ in own for s in exposure.showings), key=lambda s: s.start - s.end
        )
        for own in by_query.values()
    ]
    stills: dict[str, Any] = defaultdict(list)
    for showing in sorted(
        islice(filter(None, chain(*zip_longest(*ranked))), MOST_STILLS), key=lambda s: s.start
    ):
        found = book.still(showing.best.id)
        stills[showing.best.query].append(
            (showing, found and _address(outlined(*found, 320), "jpeg"))
        )
    total = sum(figures.seconds for _, figures, _ in measured)
    brands = sorted(
        (_brand(name, own, total) | {"stills": stills[name]} for name, own in by_query.items()),
        key=lambda b: -b["seconds"],
    )
    sources = defaultdict(list)
    longest = sorted(measured, key=lambda own: (-own[1].seconds, -own[1].count))[:MOST_TIMELINES]
    for exposure, figures, _ in longest:
        lines = [_line(own, exposure.recording) for own in (exposure.spans, unwatched(exposure))]
        sources[exposure.recording].append((figures, *lines))
    templates = Environment(loader=FileSystemLoader(FOLDER), autoescape=True)
    templates.filters |= {"clock": _clock, "when": _when}
    return templates.get_template("page.html").render(
        title=title,
        brands=brands,
        sources=sources,
        rules=rules,
        total=total,
        steps=_STEPS,
        recordings=len({exposure.recording for exposure, *_ in measured}),
        left_out=len(measured) - len(longest),
    )


def _brand(name: str, own: Measured, total: float) -> dict[str, Any]:
    figures = [figures for _, figures, _ in own]
    summed = (
        "seconds",
        "seconds_low",
        "seconds_high",
        "count",
        "seconds_alone",
        "seconds_unwatched",
    )
    brand: dict[str, Any] = {key: sum(getattr(f, key) for f in figures) for key in summed}
    weights = [f.seconds or 1e-3 * f.count for f in figures]
    return brand | {
        "name": name,
        "voice": brand["seconds"] / total if total else 0,
        "longest": max(f.longest for f in figures),
        "mean_share": np.average([f.mean_screen_share for f in figures], weights=weights)
        if any(weights)
        else 0,
        "peak_share": max(f.peak_screen_share for f in figures),
        "heat": _heat_map(np.sum([heat for *_, heat in own], 0)),
    }


def _line(own: spans.Spans, recording: Recording) -> str:
    """As an SVG path, with no more detail than shows."""
    length = max(recording.end - recording.start, 1e-3)
    steps = ((own / 1000 - recording.start) / length * _STEPS).round().astype(np.int64)
    steps[:, 0] = steps[:, 0].clip(0, _STEPS - 1)
    steps[:, 1] = np.maximum(steps[:, 1], steps[:, 0] + 1)
    return "".join(f"M{start} 0H{end}V1H{start}z" for start, end in spans.union(steps).tolist())


def _heat_map(heat: NDArray[np.float64]) -> str:
    image = Image.new("RGBA", heat.shape[::-1], (232, 89, 12))
    image.putalpha(Image.fromarray((255 * np.sqrt(heat / (heat.max() or 1))).astype(np.uint8)))
    image.save(png := io.BytesIO(), "PNG")
    return _address(png.getvalue(), "png")


def _address(data: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(data).decode()}"


def _clock(seconds: float) -> str:
    minutes, tenths = divmod(round(seconds * 10), 600)
    hours = f"{minutes // 60}:{minutes % 60:02}" if minutes >= 60 else f"{minutes}"
    return f"{hours}:{tenths / 10:04.1f}"


def _when(seconds: float, recording: Recording) -> str:
    if recording.clock is None:
        return _clock(seconds)
    return in_utc(recording.clock + seconds)[:19].replace("T", " ") + " UTC"
