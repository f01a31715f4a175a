"""Times and rectangles as users write them, in the syntax of W3C media fragments."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from streamproc.core.errors import UsageError
from streamproc.core.queries import Area

_NUMBER = r"(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d\d?)?"


def parse_time(text: str) -> float:
    """Seconds, `m:ss` or `h:mm:ss`, each with any decimals."""
    if not re.fullmatch(rf"(\d+:){{0,2}}({_NUMBER})", text.strip()):
        raise UsageError(f"{text!r} is not a time; write seconds or h:mm:ss")
    return float(sum(float(part) * 60**k for k, part in enumerate(reversed(text.split(":")))))


def parse_area(text: str) -> Area:
    unit, _, numbers = text.replace(" ", "").rpartition(":")
    if unit in ("", "pixel", "percent") and re.fullmatch(
        rf"(({_NUMBER}),){{3}}({_NUMBER})", numbers
    ):
        x, y, width, height = map(float, numbers.split(","))
        if width and height:
            return Area(x, y, width, height, in_percent=unit == "percent")
    raise UsageError(
        f"{text!r} is not a rectangle; write X,Y,WIDTH,HEIGHT or percent:X,Y,WIDTH,HEIGHT"
    )


@dataclass(frozen=True)
class Cut:
    """Where an example comes from: `photo.jpg#xywh=40,20,200,90` or `clip.mp4#t=12.5`."""

    path: Path
    time: float | None = None
    area: Area | None = None

    @classmethod
    def parse(cls, location: str) -> "Cut":
        path, _, fragment = location.rpartition("#")
        if not path or "=" not in fragment or os.path.lexists(location):  # a name may hold `#` too
            return cls(Path(location))
        given = {
            key: value for key, _, value in (pair.partition("=") for pair in fragment.split("&"))
        }
        if strange := given.keys() - {"t", "xywh"}:
            raise UsageError(f"after # come t= and xywh=, not {min(strange)}=")
        time = parse_time(given["t"]) if "t" in given else None
        return cls(Path(path), time, parse_area(given["xywh"]) if "xywh" in given else None)
