"""Guesses where something has moved between two nearby frames, from its own pixels."""

import cv2
import numpy as np

from streamproc_stages.vision.geometry import Bytes, Floats, bounds, size_of

_TEMPLATE_SIZE = 28  # pixels across, after shrinking
_SURE = 0.8  # correlation
_PLAUSIBLE = 0.4


def likely_outlines(before: Bytes, outline: Floats, after: Bytes) -> list[Floats]:
    """Where to look in `after` for what had `outline` in `before`."""
    if before.shape != after.shape:
        return [outline * np.divide(after.shape[1::-1], before.shape[1::-1])]
    size, limits = size_of(outline), np.tile(before.shape[1::-1], 2)
    step = max(round(size / _TEMPLATE_SIZE), 1)
    box = (bounds(outline).round().clip(0, limits) // step).astype(int)
    if (box[2:] - box[:2]).min() < 4:
        return [outline]
    reach = int((64 + size) / step)
    area = (box + np.array([-reach, -reach, reach, reach])).clip(0, limits // step)

    def shrunk(rgb: Bytes, cells: Floats) -> Floats:
        x0, y0, x1, y1 = cells * step
        grey = cv2.cvtColor(rgb[y0:y1, x0:x1], cv2.COLOR_RGB2GRAY)
        return cv2.resize(grey, None, fx=1 / step, fy=1 / step, interpolation=cv2.INTER_AREA)

    response = cv2.matchTemplate(shrunk(after, area), shrunk(before, box), cv2.TM_CCOEFF_NORMED)
    _, peak, _, place = cv2.minMaxLoc(response)
    shift = (area[:2] + place - box[:2]) * step
    if peak < _PLAUSIBLE:
        return [outline]
    # A see-through logo stays put while the picture behind it moves away.
    may_have_stayed = peak < _SURE and np.abs(shift).max() > size / 5
    return [outline + shift, outline] if may_have_stayed else [outline + shift]
