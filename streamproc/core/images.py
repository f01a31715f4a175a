"""Still images on disk, for examples and for sources."""

from collections.abc import Collection
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps, UnidentifiedImageError

from streamproc.core.errors import SourceError

IMAGE_SUFFIXES = frozenset(
    {".avif", ".bmp", ".jfif", ".jpeg", ".jpg", ".png", ".ppm", ".tif", ".tiff", ".webp"}
)
MAX_PIXELS = 80_000_000
_FORMATS = ["AVIF", "BMP", "GIF", "ICO", "JPEG", "PNG", "PPM", "TIFF", "WEBP"]


def read_image(path: Path) -> NDArray[np.uint8]:
    """RGBA (height, width, 4), upright. Raises `SourceError` with the cause."""
    try:
        with Image.open(path, formats=_FORMATS) as stored:
            if stored.width * stored.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            image = ImageOps.exif_transpose(stored)
            if image.mode.startswith("I"):  # 16-bit grey, which `convert` would clip
                image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
            return np.array(image.convert("RGBA"))
    except Image.DecompressionBombError:
        raise SourceError(f"the image has more than {MAX_PIXELS:,} pixels") from None
    except UnidentifiedImageError:
        raise SourceError(f"not an image in a known format ({', '.join(_FORMATS)})") from None
    except (OSError, SyntaxError, ValueError) as error:
        raise SourceError(getattr(error, "strerror", None) or str(error)) from None


def on_grey(rgba: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """RGB, with grey behind what is transparent: both white and black artwork stay visible."""
    if rgba[..., 3].min() == 255:
        return np.array(Image.fromarray(rgba).convert("RGB"))
    grey = Image.new("RGBA", rgba.shape[1::-1], (128, 128, 128))
    return np.array(Image.alpha_composite(grey, Image.fromarray(rgba)).convert("RGB"))


def files_in(folder: Path, suffixes: Collection[str]) -> list[Path]:
    """Files of those kinds at any depth, sorted, without hidden ones such as `._logo.png`."""
    return sorted(
        path
        for path in folder.rglob("*")
        if path.suffix.lower() in suffixes
        and not path.is_dir()
        and not any(name.startswith(".") for name in path.relative_to(folder).parts)
    )
