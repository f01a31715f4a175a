"""Decks of made-up slides that share a layout, as real decks do."""

import numpy as np

from training.painter import Floats, Painter, premultiplied, resized, tinted


def deck(paint: Painter, count: int, width: int) -> list[Floats]:
    height = width * 9 // 16
    paper = np.ones(3, np.float32) if paint.chance(0.6) else paint.colour()
    ink, accent = paint.colour(paper), paint.colour(paper)
    template = np.empty((height, width, 3), np.float32)
    template[:] = paper
    for _ in range(paint.rng.integers(4)):
        x0, x1 = np.sort(paint.rng.integers(0, width, 2))
        y0 = paint.rng.integers(0, height)
        template[y0 : y0 + int(height * paint.spread(0.01, 0.15)) + 1, x0:x1] = accent
    if paint.chance(0.7):
        _add_picture(paint, template)
    line, left = height * paint.between(0.04, 0.08), width * paint.between(0.04, 0.25)
    if paint.chance(0.5):  # one title for the whole deck
        _write(paint, template, line * 1.4, line * 0.6, left, ink)

    slides = []
    for _ in range(count):
        slide = template.copy()
        for top in np.arange(line * 3, height * paint.between(0.6, 0.92), line * 1.6):
            _write(paint, slide, line, top, left, ink)
        if paint.chance(0.3):
            _add_picture(paint, slide)
        slides.append(slide)
    return slides


def _write(
    paint: Painter, slide: Floats, line: float, top: float, left: float, ink: Floats
) -> None:
    right = slide.shape[1] * paint.between(0.4, 0.85)
    while left < right:
        word = paint.pick(paint.assets.words)[..., 3]
        alpha = resized(word, line / len(word)).astype(np.float32) / 255
        paint.paste(slide, tinted(alpha, ink), int(top), int(left))
        left += alpha.shape[1] + line / 2


def _add_picture(paint: Painter, slide: Floats) -> None:
    height, width = slide.shape[:2]
    picture = resized(
        premultiplied(paint.pick(paint.assets.emblems)), height / 96 * paint.between(0.1, 0.4)
    )
    paint.paste(
        slide, picture, int(height * paint.between(0, 0.7)), int(width * paint.between(0.5, 0.85))
    )
