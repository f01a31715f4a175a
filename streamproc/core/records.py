"""What a journal keeps besides events. Outlines are in the picture as displayed."""

import io
from dataclasses import dataclass
from typing import Literal

from PIL import Image

from streamproc.core.events import Disappeared
from streamproc.core.parts import Outline, Pixels
from streamproc.core.portable import Portable


@dataclass(frozen=True)
class Sighted(Portable):
    """An appearance's instances in one frame, best first."""

    appearance: str
    time: float
    displayed: tuple[int, int]
    outlines: tuple[Outline, ...]
    scores: tuple[float, ...]


@dataclass(frozen=True)
class Ongoing(Portable):
    """How an open appearance is to be closed, if nothing more is heard of it."""

    closing: Disappeared


@dataclass(frozen=True)
class Evidence(Portable):
    """A file that shows an appearance. It replaces an earlier one of its kind."""

    appearance: str
    kind: Literal["still", "clip"]
    time: float
    """Of the still, or of the clip's first frame."""
    media_type: str
    data: bytes


@dataclass(frozen=True)
class Still:
    """Becomes `Evidence` if there is a journal to keep it."""

    appearance: str
    time: float
    pixels: Pixels

    def encoded(self) -> Evidence:
        Image.fromarray(self.pixels.rgb).save(jpeg := io.BytesIO(), "JPEG", quality=80)
        return Evidence(self.appearance, "still", self.time, "image/jpeg", jpeg.getvalue())


class Note(Portable):
    """Base of what a stage hands to an archive. Define one as a frozen dataclass."""


Record = Sighted | Ongoing | Evidence | Note
