"""What the surface under a mark does to it: cans, cloth, metal and glass."""

import cv2
import numpy as np

from training.painter import Floats, Painter


def wrapped(layer: Floats, paint: Painter) -> Floats:
    """Round a can, seen a little from one side and from above. Its ends may be out of sight."""
    height, width = layer.shape[:2]
    half, turn = paint.between(0.4, 1.5), paint.between(-0.45, 0.45)
    y, x = np.indices((height, width), np.float32)
    sine = np.sin(turn) + (2 * x / width - 1) * half * np.sinc(half / np.pi) ** 0.5
    angle = np.arcsin(sine.clip(-1, 1))
    sag = (1 - np.cos(angle)) * width / (2 * half) * paint.between(-0.25, 0.25)
    across, down = (
        ((angle - turn) / half + 1) * width / 2,
        (y - height / 2) * 1.1 + height / 2 + sag,
    )
    bent = cv2.remap(layer, across.astype(np.float32), down.astype(np.float32), cv2.INTER_LINEAR)
    return np.asarray(bent * (np.abs(sine) < 1)[..., None])


def rippled(layer: Floats, size: float, paint: Painter) -> Floats:
    """On cloth, or drawn again by another hand."""
    knots = paint.rng.integers(3, 7)
    bends = paint.rng.normal(0, size * paint.between(0.04, 0.18) / knots, (knots, knots, 2))
    flow = cv2.resize(bends.astype(np.float32), layer.shape[1::-1], interpolation=cv2.INTER_CUBIC)
    places = np.indices(layer.shape[:2], np.float32)[::-1].transpose(1, 2, 0)
    return cv2.remap(layer, flow + places, None, cv2.INTER_LINEAR)


def hollow(layer: Floats) -> Floats:
    """Its outline alone, as in neon."""
    return cv2.morphologyEx(layer, cv2.MORPH_GRADIENT, np.ones((3, 3)))


def embossed(picture: Floats, alpha: Floats, size: float, paint: Painter) -> Floats:
    """With the mark raised, and lit from one side."""
    depth = max(size * paint.between(0.005, 0.03), 0.6)
    slopes = np.stack(np.gradient(cv2.GaussianBlur(alpha, (0, 0), depth)), -1) * depth
    light = (slopes @ paint.rng.normal(0, 0.9, 2))[..., None]
    flat = picture + (cv2.blur(picture, (31, 31)) - picture) * paint.between(0, 0.7)
    return np.asarray((flat + light).clip(0, 1), np.float32)


def glossy(picture: Floats, paint: Painter) -> Floats:
    """With streaks of light and shade."""
    streaks = paint.rng.normal(0, 0.35, (paint.rng.integers(1, 4), paint.rng.integers(4, 14)))
    light = cv2.resize(streaks.astype(np.float32), picture.shape[1::-1])[..., None].clip(-0.9, 0.8)
    return np.asarray(picture + light * np.where(light > 0, 1 - picture, picture), np.float32)
