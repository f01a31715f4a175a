"""Compares the colours of an aligned crop with the example's."""

import cv2
import numpy as np

from streamproc_stages.vision.artwork import Drawing
from streamproc_stages.vision.geometry import Bytes, Floats

_VIVID = 0.3  # saturation at which a pixel counts in full
_SAME_HUE = np.cos(np.radians(35))
_GREY_EXAMPLE = 0.04  # share of vivid pixels below which an example has no hues


def _hues(rgb: Bytes) -> tuple[Floats, Floats]:
    """Each pixel's hue in radians, and how far it can be trusted, 0 to 1."""
    hue, saturation, value = cv2.split(cv2.cvtColor(cv2.blur(rgb, (3, 3)), cv2.COLOR_RGB2HSV_FULL))
    vivid = np.clip(saturation / (255 * _VIVID) * 2 - 1, 0, 1) * np.clip(value / 30 - 1, 0, 1)
    return hue * (2 * np.pi / 256), vivid


def colour_agreement(drawing: Drawing, crop: Bytes) -> float:
    """The share, 0 to 1, of the example's coloured pixels that have their hue in the crop.

    For a black, white or grey example, it is the share of its ink that has no hue in the crop.
    """
    (hue, vivid), (seen_hue, seen_vivid) = _hues(drawing.rgb), _hues(crop)
    coloured = vivid * drawing.inside
    if coloured.sum() < _GREY_EXAMPLE * drawing.inside.sum():
        ink = cv2.absdiff(drawing.rgb, np.full_like(drawing.rgb, drawing.rgb[0, 0])).max(2)
        return 1 - float(np.vdot(ink, seen_vivid) / max(ink.sum(), 1))
    same = (np.cos(hue - seen_hue) > _SAME_HUE) & (seen_vivid > 0)
    return float(coloured[same].sum() / coloured.sum())


def chroma_agreement(drawing: Drawing, crop: Bytes) -> float:
    """The cosine, -1 to 1, between their colours without brightness. It is 0 if one is grey."""
    own, seen = (
        (cv2.cvtColor(cv2.blur(rgb, (5, 5)), cv2.COLOR_RGB2YCrCb)[..., 1:] - np.float32(128))
        * drawing.inside[..., None]
        for rgb in (drawing.rgb, crop)
    )
    grey = 30 * drawing.inside.sum() + 1
    norms = np.sqrt((np.vdot(own, own) + grey) * (np.vdot(seen, seen) + grey))
    return float(np.vdot(own, seen) / norms)
