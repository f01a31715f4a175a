"""Made-up logos, scenery and videos in which every appearance is known to the frame."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFilter, ImageFont

Picture = NDArray[np.uint8]
Colour = tuple[int, int, int]
RATE = 30


def word_mark(text: str, colour: Colour = (200, 30, 40)) -> Image.Image:
    image = Image.new("RGBA", (130 * len(text), 220))
    font = ImageFont.load_default(140)
    ImageDraw.Draw(image).text((10, 10), text, colour, font, stroke_width=4)
    return image.crop(image.getbbox())


def emblem(seed: int, colour: Colour = (20, 70, 170)) -> Image.Image:
    """A one-colour figure of overlapping shapes, a different one for each seed."""
    rng = np.random.default_rng(seed)
    ink = np.zeros((256, 256), bool)
    for number in range(6):
        shape = Image.new("1", (256, 256))
        (x, y), radius = rng.integers(70, 186, 2).tolist(), int(rng.integers(36, 70))
        if number % 3 == 0:
            ImageDraw.Draw(shape).circle((x, y), radius, 1)
        else:
            sides, turn = int(rng.integers(3, 5)), int(rng.integers(360))
            ImageDraw.Draw(shape).regular_polygon((x, y, radius), sides, turn, 1)
        ink ^= np.asarray(shape)
    image = Image.new("RGBA", (256, 256), colour)
    image.putalpha(Image.fromarray(ink))
    return image.crop(image.getbbox())


def scenery(seed: int, size: tuple[int, int]) -> Image.Image:
    """Soft colours, strewn with blocks and lines."""
    rng = np.random.default_rng(seed)
    wash = Image.fromarray(rng.integers(90, 240, (4, 6, 3), np.uint8))
    image = wash.resize(size, Image.Resampling.BICUBIC)
    draw, unit = ImageDraw.Draw(image), min(size) / 360
    for number in range(round(40 * size[0] / size[1])):
        x, y = rng.random(2) * size
        box = (x, y, x + rng.uniform(8, 70) * unit, y + rng.uniform(8, 70) * unit)
        (draw.rectangle, draw.ellipse, draw.line)[number % 3](box, tuple(rng.integers(60, 240, 3)))
    return image.filter(ImageFilter.GaussianBlur(unit))


@dataclass(frozen=True)
class Showing:
    art: Image.Image
    start: float
    end: float
    centre: tuple[int, int]
    width: int
    velocity: tuple[float, float] = (0, 0)
    """Pixels a second."""
    turn: float = 0
    panel: Colour | None = (245, 245, 240)

    def box(self, time: float) -> list[float]:
        """Where the artwork is, if it is not turned."""
        centre = np.add(self.centre, np.multiply(self.velocity, time - self.start))
        half = np.array([1, self.art.height / self.art.width]) * self.width / 2
        return [*(centre - half), *(centre + half)]

    def layer(self) -> Image.Image:
        height = round(self.width * self.art.height / self.art.width)
        art = self.art.convert("RGBA").resize((self.width, height), Image.Resampling.LANCZOS)
        margin = min(art.size) // 5
        size = art.width + 2 * margin, art.height + 2 * margin
        layer = Image.new("RGBA", size, self.panel or (0, 0, 0, 0))
        layer.alpha_composite(art, (margin, margin))
        return layer.rotate(self.turn, Image.Resampling.BICUBIC, expand=True)


def frames(
    seconds: float,
    showings: Sequence[Showing] = (),
    size: tuple[int, int] = (640, 360),
    pan: float = 40,
    seed: int = 0,
) -> Iterator[Picture]:
    """A camera that sweeps to and fro at `pan` pixels a second."""
    world, layers = scenery(seed, (2 * size[0], size[1])), [s.layer() for s in showings]
    for number in range(round(seconds * RATE)):
        time = number / RATE
        left = round(abs((time * pan + size[0]) % (2 * size[0]) - size[0]))
        picture = world.crop((left, 0, left + size[0], size[1]))
        for showing, layer in zip(showings, layers, strict=True):
            if showing.start <= time + 1e-6 < showing.end:
                x0, y0, x1, y1 = showing.box(time)
                corner = round((x0 + x1 - layer.width) / 2), round((y0 + y1 - layer.height) / 2)
                picture.paste(layer, corner, layer)
        yield np.asarray(picture)
