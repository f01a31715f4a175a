"""Whole frames with known things in them, and the examples that a user might give for those."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from streamproc_stages.vision.geometry import corners, warped
from training.assets import Picture
from training.painter import Floats, Painter, as_bytes, mean_colour, over, resized, shift
from training.slides import deck

WIDTH, HEIGHT = 1024, 576
THINGS = 12  # sought in each episode; as many again are decoys
FRAMES = 5


@dataclass(frozen=True)
class Thing:
    layer: Floats
    one_colour: bool
    is_photo: bool


@dataclass(frozen=True)
class Episode:
    examples: list[Picture]
    """RGBA, as a user's files would be."""
    frames: list[tuple[Picture, dict[int, Floats]]]
    """Each frame, and the outline of each example's thing that is in it."""


def episode(paint: Painter, sought: Painter) -> Episode:
    """`sought` has marks of its own, so that none of them turns up unlabelled in the clutter."""
    return _slide_show(paint) if paint.chance(0.12) else _street(paint, sought)


def _street(paint: Painter, sought: Painter) -> Episode:
    things = [_thing(sought) for _ in range(THINGS)]
    frames = []
    for _ in range(FRAMES):
        picture, truth = paint.backdrop(HEIGHT, WIDTH), {}
        absent = paint.rng.permutation(THINGS).tolist()
        for x, y, side in _lots(paint):
            lot = picture[y : y + side, x : x + side]
            if paint.chance(0.5) and len(absent) > THINGS // 2:
                number = absent.pop()
                truth[number] = _show(paint, things[number], lot) + np.array([x, y])
            else:
                _show(
                    paint, _look_alike(paint, things[absent[paint.rng.integers(THINGS // 2)]]), lot
                )
        frames.append((paint.compressed(paint.filmed(picture, 1.2)), truth))
    # Most of any video shows nothing that is sought: plain scenery, soft focus, running text.
    zoom = paint.spread(1, 3)
    scenery = cv2.resize(paint.backdrop(int(HEIGHT / zoom), int(WIDTH / zoom)), (WIDTH, HEIGHT))
    frames += [(paint.compressed(plain), {}) for plain in (scenery, deck(paint, 1, WIDTH)[0])]
    return Episode([_example(paint, thing) for thing in things], frames)


def _lots(paint: Painter) -> Iterator[tuple[int, int, int]]:
    """Squares that do not overlap: x, y and side."""
    x = 0
    while (
        side := int(paint.rng.choice([96, 144, 192, 288, 576], p=[0.1, 0.2, 0.3, 0.3, 0.1]))
    ) <= WIDTH - x:
        yield from ((x, y, side) for y in range(0, HEIGHT, side) if paint.chance(0.3 + side / 400))
        x += side


def _thing(paint: Painter) -> Thing:
    if paint.chance(0.8):
        return Thing(*paint.mark(), is_photo=False)
    side, aspect = paint.spread(80, 300), paint.spread(0.6, 1.6)
    pieces = [paint.backdrop(int(side / aspect), int(side * aspect)) for _ in range(3)]
    piece = max(pieces, key=lambda p: np.abs(np.diff(p[::4, ::4], axis=0)).mean())
    # Mirrored, since backdrops come from the same photos.
    return Thing(cv2.cvtColor(piece[:, ::-1], cv2.COLOR_RGB2RGBA), False, is_photo=True)


def _look_alike(paint: Painter, thing: Thing) -> Thing:
    """Another thing; at times one that shares a rim or some letters with `thing`."""
    other = Thing(*paint.mark(), is_photo=False)
    if thing.is_photo or paint.chance(0.7):
        return other
    layer, (height, width) = thing.layer.copy(), thing.layer.shape[:2]
    if width > 2 * height:
        word = paint.pick(paint.assets.words)[..., 3].astype(np.float32) / 255
        kept = int(width * paint.between(0.25, 0.5))
        swapped = cv2.resize(word, (width - kept, height))[..., None] * np.append(
            mean_colour(layer), 1
        )
        layer[:, slice(kept, None) if paint.chance(0.5) else slice(width - kept)] = swapped
    else:
        core = np.zeros((height, width, 1), np.float32)
        cv2.ellipse(core, ((width / 2, height / 2), (width * 0.85, height * 0.85), 0), 1, -1)
        if (
            np.abs(np.diff(layer * core, axis=0))[core[1:, :, 0] * core[:-1, :, 0] > 0].sum()
            < 0.5 * np.abs(np.diff(layer, axis=0)).sum()
        ):
            return other  # its outline is what it is known by
        layer = layer * (1 - core) + cv2.resize(other.layer, (width, height)) * core
    return Thing(layer, thing.one_colour, is_photo=False)


def _show(paint: Painter, thing: Thing, lot: Floats) -> Floats:
    """Paint `thing` into `lot`, and return its outline there."""
    side, (height, width) = len(lot), thing.layer.shape[:2]
    size = max(
        side * paint.between(0.55, 0.85) / np.hypot(width, height) * np.sqrt(width * height), 27
    )
    layer = resized(thing.layer, size / np.sqrt(width * height))
    height, width = layer.shape[:2]
    turn = paint.rng.choice([0, 14, 180], p=[0.3, 0.5, 0.2])
    pose = paint.pose(turn, 0, 0.45, 0.25 / side) if turn else np.eye(3)
    warp = shift(side / 2, side / 2) @ pose @ shift(-width / 2, -height / 2)
    placed = cv2.warpPerspective(layer, warp, (side, side))
    if turn and paint.chance(0.45):  # on cloth, a can or a box
        bends = paint.rng.normal(0, size * paint.between(0.01, 0.05), (4, 4, 2)).astype(np.float32)
        flow = cv2.resize(bends, (side, side), interpolation=cv2.INTER_CUBIC)
        placed = cv2.remap(
            placed,
            flow + np.indices((side, side), np.float32)[::-1].transpose(1, 2, 0),
            None,
            cv2.INTER_LINEAR,
        )
    lot[:] = (
        over(placed, lot) if thing.is_photo else paint.dressed(placed, thing.one_colour, lot.copy())
    )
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
        rgb = paint.filmed(
            paint.dressed(layer, thing.one_colour, paint.backdrop(*layer.shape[:2])), 0.8
        )
    return np.asarray(cv2.cvtColor(paint.compressed(rgb), cv2.COLOR_RGB2RGBA), np.uint8)


def _slide_show(paint: Painter) -> Episode:
    slides, frames = deck(paint, FRAMES, WIDTH), []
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
        frames.append((paint.compressed(shown), {number: warped(corners(WIDTH, HEIGHT), warp)}))
    examples = [cv2.cvtColor(as_bytes(slide), cv2.COLOR_RGB2RGBA) for slide in slides]
    return Episode([np.asarray(example, np.uint8) for example in examples], frames)
