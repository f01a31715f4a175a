"""Render the fetched packages into one file of marks and photos.

python -m training.assets PACKAGES OUT.npz [--leave-out NAMES.txt]
"""

import argparse
import io
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import resvg_py
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

Picture = NDArray[np.uint8]
MARK_SIZE = 96  # square root of a stored mark's area
WORDS = 7000
HELD_OUT = 10  # one mark in this many is kept from the network, for fitting the verifier


@dataclass
class Assets:
    """Marks are RGBA and trimmed; photos are RGB."""

    icons: list[Picture]  # one colour
    emblems: list[Picture]  # several colours
    words: list[Picture]
    things: list[Picture]  # cut-out photos
    photos: list[Picture]

    @classmethod
    def load(cls, path: Path, *, held_out: bool = False) -> "Assets":
        kinds: dict[str, list[Picture]] = {}
        with np.load(path) as stored:
            for key in stored.files:
                kind, number = key.split("_")
                if kind == "photos" or (int(number) % HELD_OUT == 0) == held_out:
                    kinds.setdefault(kind, []).append(stored[key])
        return cls(**kinds)


def trimmed(image: Image.Image) -> Picture:
    image = image.convert("RGBA")
    image = image.crop(image.getchannel("A").getbbox())
    scale = MARK_SIZE / np.sqrt(image.width * image.height)
    size = max(round(image.width * scale), 1), max(round(image.height * scale), 1)
    return np.asarray(image.resize(size, Image.Resampling.LANCZOS))


def rendered(svg: str) -> Picture:
    png = resvg_py.svg_to_bytes(svg_string=svg, width=256, skip_system_fonts=True)
    return trimmed(Image.open(io.BytesIO(bytes(png))))


def iconify(path: Path) -> Iterator[tuple[str, str]]:
    collection = json.loads(path.read_text())
    for name, icon in collection["icons"].items():
        width, height = (icon.get(k, collection.get(k, 16)) for k in ("width", "height"))
        root = f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}">'
        repeat = re.search("-(light|medium|dark)$", name)  # skin tones of one drawing
        if not repeat and "xlink:" not in icon["body"]:
            yield name, f"{root}{icon['body']}</svg>"


def word(rng: np.random.Generator, families: list[list[Path]]) -> Picture:
    def nonsense() -> str:
        letters = ("bcdfghjklmnpqrstvwxyzlnrst", "aeiou")
        turn = np.cumsum(rng.random(rng.integers(2, 10)) < 0.8) + rng.integers(2)
        return "".join(rng.choice(list(letters[k % 2])) for k in turn)

    text = "\n".join(nonsense() for _ in range(rng.choice([1, 1, 1, 1, 2, 3])))
    text = (text.upper(), text.title(), text)[rng.choice(3, p=[0.45, 0.35, 0.2])]
    family = families[rng.integers(len(families))]
    font = ImageFont.truetype(family[rng.integers(len(family))], 56)
    image = Image.new("RGBA", (720, 300))
    bolder = int(rng.choice([0, 0, 1, 2]))
    ImageDraw.Draw(image).text((20, 10), text, "black", font, align="center", stroke_width=bolder)
    return trimmed(image)


def photos(packages: Path) -> Iterator[Picture]:
    seen = set()
    for path in sorted([*packages.glob("*wallpapers*/**/*.jpg"), *packages.glob("mate*/**/*.jpg")]):
        subject = str(path).split("/contents/")[0].split("_")[0]
        if subject not in seen and "screenshot" not in path.name and not path.is_symlink():
            seen.add(subject)
            image = Image.open(path).convert("RGB")
            image.thumbnail((1600, 1600))
            if cv2.Laplacian(np.asarray(image.reduce(4)), cv2.CV_32F).std() > 6:
                yield np.asarray(image)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("packages", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--leave-out", type=Path, help="brands to keep for evaluation")
    args = parser.parse_args()
    root: Path = args.packages
    reserved = re.split(r"[\s-]+", args.leave_out.read_text().strip()) if args.leave_out else []

    def allowed(name: str) -> bool:
        plain = re.sub("[^a-z]", "", name.lower())
        return not any(b in plain if len(b) > 2 else plain.startswith(b) for b in reserved)

    files = [
        *sorted(root.glob("simple-icons*/*/icons/*.svg")),
        *sorted(root.glob("mdi*/*/svg/*"))[::3],
    ]
    drawings = [d for path in sorted(root.glob("iconify*/*/icons.json")) for d in iconify(path)]
    families = [sorted(folder.glob("**/*.[ot]tf")) for folder in sorted(root.glob("fonts-*"))]
    families = [[font for font in family if font.exists()] for family in families]
    stamps = sorted(root.glob("tuxpaint*/**/stamps/**/*.png"))
    rng = np.random.default_rng(0)
    assets = Assets(
        icons=[rendered(path.read_text()) for path in files if allowed(path.stem)],
        emblems=[rendered(svg) for name, svg in drawings if allowed(name)],
        words=[word(rng, families) for _ in range(WORDS)],
        things=[trimmed(Image.open(path)) for path in stamps if allowed(path.stem)],
        photos=list(photos(root)),
    )
    arrays = {
        f"{kind}_{number}": picture
        for kind, pictures in vars(assets).items()
        for number, picture in enumerate(pictures)
        if min(picture.shape[:2]) >= 28
    }
    np.savez(args.out, allow_pickle=False, **arrays)
    print({kind: sum(key.startswith(kind) for key in arrays) for kind in vars(assets)})


if __name__ == "__main__":
    main()
