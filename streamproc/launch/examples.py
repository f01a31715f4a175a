"""Makes an example of any picture: transparent artwork, opaque artwork or a photo."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageFilter

from streamproc.core.errors import UsageError
from streamproc.core.queries import Example

LONGEST_SIDE = 1024  # more detail than this is never compared
SMALLEST_SIZE = 12  # square root of the area, in pixels
NARROWEST_SIDE = 6
MOST_ELONGATED = 30
_VISIBLE = 24  # levels out of 255 by which ink differs from its ground

Bytes = NDArray[np.uint8]


def make_example(rgba: Bytes) -> Example:
    """Raises `UsageError` with the reason if nothing could ever be found by this picture."""
    canvas = np.array([0, 0, *rgba.shape[1::-1]])
    alpha = rgba[..., 3]
    if not alpha.any():
        raise UsageError("it is wholly transparent")
    rgba, canvas = _cut(rgba, canvas, alpha > alpha.max() // 8)
    ground, is_photo = _ground_of(rgba[..., :3])
    # Inside a clear margin, a plain panel is part of the artwork, as a flag's is. White is paper.
    is_panel = rgba.shape[:2] != alpha.shape and not is_photo and min(ground) < 255 - _VISIBLE
    if is_panel or np.mean(rgba[..., 3] < 250) > 0.01:
        ground, is_photo = _ground_for(rgba), False
    image = Image.alpha_composite(
        Image.new("RGBA", rgba.shape[1::-1], ground), Image.fromarray(rgba)
    )
    rgb = np.asarray(image)[..., :3]
    ink = np.abs(rgb.astype(np.int16) - ground).max(2) > _VISIBLE
    if not ink.any():
        raise UsageError("it is blank, or nearly so")
    if not is_photo:
        rgb, canvas = _cut(rgb, canvas, ink)

    height, width = rgb.shape[:2]
    if width * height < SMALLEST_SIZE**2 or min(width, height) < NARROWEST_SIDE:
        raise UsageError(
            f"what it shows is only {width}x{height} pixels; "
            f"an example needs about {SMALLEST_SIZE}x{SMALLEST_SIZE}"
        )
    if max(width, height) > MOST_ELONGATED * min(width, height):
        raise UsageError(f"what it shows is over {MOST_ELONGATED} times as long as it is wide")
    image = Image.fromarray(rgb)
    image.thumbnail((LONGEST_SIDE, LONGEST_SIDE), Image.Resampling.LANCZOS)
    x0, y0, x1, y1 = (round(edge * image.width / width) for edge in canvas.tolist())
    return Example(np.array(image), ground, is_photo, (x0, y0, x1, y1))


def _cut(
    picture: Bytes, canvas: NDArray[np.int_], content: NDArray[np.bool_]
) -> tuple[Bytes, NDArray[np.int_]]:
    rows, columns = np.flatnonzero(content.any(1)), np.flatnonzero(content.any(0))
    cut = picture[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
    return cut, canvas - [columns[0], rows[0]] * 2


def _ground_for(artwork: Bytes) -> tuple[int, int, int]:
    """White, unless that would hide much of the artwork's outline."""
    solid = np.pad(artwork[..., 3] > artwork[..., 3].max() // 2, 1)
    inner = np.asarray(Image.fromarray(solid.astype(np.uint8)).filter(ImageFilter.MinFilter(3)))
    rim = artwork[(solid & (inner == 0))[1:-1, 1:-1]][:, :3].astype(np.int16)
    hidden = {grey: np.mean(np.abs(rim - grey).max(1) < 60) for grey in (255, 0, 128)}
    grey = next(
        (g for g, share in hidden.items() if share < 0.1), min(hidden, key=hidden.__getitem__)
    )
    return grey, grey, grey


def _ground_of(rgb: Bytes) -> tuple[tuple[int, int, int], bool]:
    """The colour of a plain border; or, for a photo, the mean colour."""
    border = np.concatenate([rgb[0], rgb[-1], rgb[:, 0], rgb[:, -1]])
    usual = np.median(border, axis=0)
    is_photo = bool(np.mean(np.abs(border - usual).max(1) > _VISIBLE) > 0.15)
    red, green, blue = (round(level) for level in (rgb.mean((0, 1)) if is_photo else usual))
    return (red, green, blue), is_photo
