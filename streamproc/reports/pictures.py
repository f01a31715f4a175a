"""Outlines drawn on pictures, and examples cut out of stills."""

import io
import math
from collections.abc import Iterable

from PIL import Image, ImageDraw, ImageFont

from streamproc.reports.book import Sighting

Outline = list[list[float]]
_INK = (255, 214, 10)


def draw(image: Image.Image, outlines: Iterable[Outline], label: str = "") -> None:
    pen, width = ImageDraw.Draw(image), max(round(min(image.size) / 300), 2)
    for outline in outlines:
        points = [(x * image.width, y * image.height) for x, y in [*outline, *outline[:2]]]
        pen.line(points, "black", width + 2, "curve")
        pen.line(points, _INK, width, "curve")
        if label:
            corner = min(x for x, _ in points), max(min(y for _, y in points) - 11 * width, 0)
            font = ImageFont.load_default(9 * width)
            pen.text(
                corner, " ".join(label.split()), _INK, font, stroke_width=2, stroke_fill="black"
            )


def outlined(jpeg: bytes, seen: Sighting, longest: int | None = None) -> bytes:
    image = Image.open(io.BytesIO(jpeg))
    if longest:
        image.thumbnail((longest, longest), reducing_gap=1)
    draw(image, seen.outlines)
    image.save(result := io.BytesIO(), "JPEG", quality=72 if longest else 85)
    return result.getvalue()


def cut_out(jpeg: bytes, seen: Sighting) -> bytes:
    """The best instance, upright, as PNG."""
    image = Image.open(io.BytesIO(jpeg))
    a, b, c, d = ((x * image.width, y * image.height) for x, y in seen.outlines[0])
    size = max(round(math.dist(a, b)), 1), max(round(math.dist(a, d)), 1)
    upright = image.transform(
        size, Image.Transform.QUAD, (*a, *d, *c, *b), Image.Resampling.BICUBIC
    )
    upright.save(result := io.BytesIO(), "PNG")
    return result.getvalue()
