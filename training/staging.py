"""Whole frames with known things in them, and the examples that a user might give for those."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import cv2
import numpy as np

from streamproc_stages.vision.geometry import corners, warped
from training.assets import Picture
from training.lookalikes import Lookalikes, Thing
from training.painter import Floats, Painter, as_bytes, over, resized, shift
from training.slides import deck
from training.surfaces import embossed, glossy, hollow, rippled, wrapped

WIDTH, HEIGHT = 1024, 576
THINGS = 12  # sought in each episode
FRAMES = 4
CLOSE_UPS = 8  # of each thing or its look-alikes


@dataclass(frozen=True)
class Shot:
    rgb: Picture
    truth: dict[int, Floats] = field(default_factory=dict)
    """The outline of each example's thing that is in it."""
    hints: list[tuple[int, Floats]] = field(default_factory=list)
    """Examples to try at these outlines, rightly or wrongly. Without any, the shot is searched."""


@dataclass(frozen=True)
class Episode:
    examples: list[Picture]
    """RGBA, as a user's files would be."""
    shots: list[Shot]


def episode(paint: Painter, sought: Painter, kin: Lookalikes, close_ups: bool) -> Episode:
    """`sought` has marks of its own, so that none of them turns up unlabelled in the clutter."""
    if paint.chance(0.2):
        return _slide_show(paint)
    things = [_thing(sought) for _ in range(THINGS)]
    shots = [_street(paint, kin, things) for _ in range(FRAMES)]
    # Most of any video shows nothing that is sought: plain scenery, soft focus, running text.
    zoom = paint.spread(1, 3)
    scenery = cv2.resize(paint.backdrop(int(HEIGHT / zoom), int(WIDTH / zoom)), (WIDTH, HEIGHT))
    text = deck(paint, 1, int(WIDTH * paint.spread(1, 2.5)))[0][:HEIGHT, :WIDTH]
    shots += [Shot(paint.compressed(plain)) for plain in (scenery, text)]
    if close_ups:
        shots += [_close_up(paint, kin, *each) for each in [*enumerate(things)] * CLOSE_UPS]
    return Episode([_example(paint, thing) for thing in things], shots)


def _street(paint: Painter, kin: Lookalikes, things: list[Thing]) -> Shot:
    picture, truth = paint.backdrop(HEIGHT, WIDTH), {}
    absent = paint.rng.permutation(THINGS).tolist()
    for x, y, side in _lots(paint):
        lot = picture[y : y + side, x : x + side]
        if paint.chance(0.5) and len(absent) > THINGS // 2:
            number = absent.pop()
            truth[number] = _show(paint, things[number], lot) + np.array([x, y])
        else:
            _show(paint, kin.of(things[absent[paint.rng.integers(THINGS // 2)]], paint), lot)
    return Shot(paint.compressed(paint.filmed(picture, 1.2)), truth)


def _close_up(paint: Painter, kin: Lookalikes, number: int, thing: Thing) -> Shot:
    side, is_true = int(paint.spread(84, 280)), paint.chance(0.5)
    lot = paint.backdrop(side, side)
    outline = _show(paint, thing if is_true else kin.of(thing, paint), lot)
    rgb = paint.compressed(paint.filmed(lot, 1.2))
    if paint.chance(0.08):  # at the frame's edge
        rgb = np.ascontiguousarray(rgb[:, : int(side * paint.between(0.58, 0.75))])
    hint = outline + paint.rng.normal(0, side / 70, (4, 2)) + paint.rng.normal(0, side / 70, 2)
    return Shot(rgb, {number: outline} if is_true else {}, [(number, hint)])


def _lots(paint: Painter) -> Iterator[tuple[int, int, int]]:
    """Squares that do not overlap: x, y and side."""
    x = 0
    while (
        side := int(paint.rng.choice([96, 144, 192, 288, 576], p=[0.1, 0.2, 0.3, 0.3, 0.1]))
    ) <= WIDTH - x:
        yield from ((x, y, side) for y in range(0, HEIGHT, side) if paint.chance(0.3 + side / 400))
        x += side


def _thing(paint: Painter) -> Thing:
    if paint.chance(0.82):
        return Thing(*paint.mark(), is_photo=False)
    side, aspect = paint.spread(80, 300), paint.spread(0.6, 1.6)
    pieces = [paint.backdrop(int(side / aspect), int(side * aspect)) for _ in range(3)]
    piece = max(pieces, key=lambda p: np.abs(np.diff(p[::4, ::4], axis=0)).mean())
    # Mirrored, since backdrops come from the same photos.
    return Thing(cv2.cvtColor(piece[:, ::-1], cv2.COLOR_RGB2RGBA), False, is_photo=True)


def _show(paint: Painter, thing: Thing, lot: Floats) -> Floats:
    """Paint `thing` into `lot`, and return its outline there."""
    side, (height, width) = len(lot), thing.layer.shape[:2]
    size = max(
        side * paint.between(0.55, 0.85) / np.hypot(width, height) * np.sqrt(width * height), 27
    )
    layer = resized(thing.layer, size / np.sqrt(width * height))
    if thing.one_colour and size > 45 and paint.chance(0.04):
        layer = hollow(layer)
    if on_a_can := paint.chance(0.15):
        layer = wrapped(layer, paint)
    height, width = layer.shape[:2]
    turn = paint.rng.choice([0, 14, 180], p=[0.3, 0.5, 0.2])
    pose = paint.pose(turn, 0, 0.45, 0.25 / side) if turn else np.eye(3)
    warp = shift(side / 2, side / 2) @ pose @ shift(-width / 2, -height / 2)
    placed = cv2.warpPerspective(layer, warp, (side, side))
    if turn and not on_a_can and paint.chance(0.35):
        placed = rippled(placed, size, paint)
    lot[:] = (
        over(placed, lot) if thing.is_photo else paint.dressed(placed, thing.one_colour, lot.copy())
    )
    if turn and not thing.is_photo and paint.chance(0.12):
        lot[:] = embossed(lot, placed[..., 3], size, paint)
    if on_a_can or paint.chance(0.1):
        lot[:] = glossy(lot, paint)
    if paint.chance(0.2):
        covered = lot.copy()
        paint.cover(covered, np.full(2, side / 2), size)
        lot[:] = covered
    if side > 150 and paint.chance(0.25):
        lot[:] = cv2.GaussianBlur(lot, (0, 0), size * paint.between(0.005, 0.02))
    return warped(corners(width, height), warp)


def _example(paint: Painter, thing: Thing) -> Picture:
    layer = thing.layer
    if thing.is_photo:
        rgb = paint.filmed(layer[..., :3].copy(), 0.6)
    elif paint.chance(0.65):
        artwork = as_bytes(resized(layer, 3))
        return np.asarray(cv2.cvtColor(artwork, cv2.COLOR_mRGBA2RGBA), np.uint8)
    else:  # cut from a photo or another video
        layer = resized(np.pad(layer, ((5, 5), (5, 5), (0, 0))), paint.spread(0.45, 2))
        size = np.sqrt(layer[..., 0].size)
        layer = rippled(layer, size * 0.6, paint) if paint.chance(0.4) else layer
        rgb = paint.dressed(layer, thing.one_colour, paint.backdrop(*layer.shape[:2]))
        rgb = embossed(rgb, layer[..., 3], size, paint) if paint.chance(0.15) else rgb
        rgb = paint.filmed(glossy(rgb, paint) if paint.chance(0.2) else rgb, 0.8)
    return np.asarray(cv2.cvtColor(paint.compressed(rgb), cv2.COLOR_RGB2RGBA), np.uint8)


def _slide_show(paint: Painter) -> Episode:
    slides, shots = deck(paint, FRAMES, WIDTH), []
    for number, slide in enumerate(slides):
        warp, shown = np.eye(3), slide.copy()
        if paint.chance(0.3):  # a speaker or a caption in front
            paint.paste(shown, resized(paint.mark()[0], 2), *paint.rng.integers(0, HEIGHT, 2))
        if paint.chance(0.5):  # on a screen in a room
            pose = paint.pose(4, 0.3, 0.2, 0.0002) @ np.diag([0.7, 0.7, 1])
            warp = shift(WIDTH / 2, HEIGHT / 2) @ pose @ shift(-WIDTH / 2, -HEIGHT / 2)
            layer = cv2.warpPerspective(
                cv2.cvtColor(shown, cv2.COLOR_RGB2RGBA), warp, (WIDTH, HEIGHT)
            )
            shown = paint.filmed(over(layer, paint.backdrop(HEIGHT, WIDTH)))
        rgb, outline = paint.compressed(shown), warped(corners(WIDTH, HEIGHT), warp)
        shots += [
            Shot(rgb, {number: outline}, h) for h in ([], [(k, outline) for k in range(FRAMES)])
        ]
    examples = [cv2.cvtColor(as_bytes(slide), cv2.COLOR_RGB2RGBA) for slide in slides]
    return Episode([np.asarray(example, np.uint8) for example in examples], shots)
