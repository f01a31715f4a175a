"""Still images on disk, for examples and for sources."""

import io
import warnings
from collections.abc import Collection
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageCms, ImageOps, UnidentifiedImageError

from streamproc.core.errors import SourceError

IMAGE_SUFFIXES = frozenset(
    f".{suffix}"
    for suffix in "avif bmp heic heif jfif jpeg jpg png ppm svg tif tiff webp".split()  # noqa: SIM905
)
MAX_PIXELS = 80_000_000
_FORMATS = ["AVIF", "BMP", "GIF", "HEIF", "ICO", "JPEG", "PNG", "PPM", "TIFF", "WEBP"]


def read_image(path: Path) -> NDArray[np.uint8]:
    """RGBA (height, width, 4), upright, in sRGB. Raises `SourceError` with the cause."""
    _register_heif()
    try:
        try:
            opened = Image.open(path, formats=_FORMATS)
        except UnidentifiedImageError:
            from streamproc.core.svg import render_svg

            opened = Image.open(render_svg(path))
        with opened as stored:
            if stored.width * stored.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            return np.array(_in_srgb(ImageOps.exif_transpose(stored)))
    except Image.DecompressionBombError:
        raise SourceError(f"the image has more than {MAX_PIXELS:,} pixels") from None
    except UnidentifiedImageError:
        raise SourceError(f"not an image in a known format ({', '.join(_FORMATS)}, SVG)") from None
    except (OSError, EOFError, RuntimeError, SyntaxError, ValueError) as error:
        raise SourceError(getattr(error, "strerror", None) or str(error)) from None


@cache
def _register_heif() -> None:
    import pi_heif

    pi_heif.register_heif_opener()
    warnings.simplefilter("ignore", Image.DecompressionBombWarning)  # our own limit is lower


def _in_srgb(image: Image.Image) -> Image.Image:
    if image.mode[0] in "IF":  # deep grey, which `convert` would clip
        levels = np.asarray(image)
        grey = (levels.clip(0, 1) * 255 if image.mode == "F" else levels >> 8).astype(np.uint8)
        alpha = np.where(levels == image.info.get("transparency"), 0, 255).astype(np.uint8)
        image = Image.fromarray(np.dstack([grey, alpha]))
    if (profile := image.info.get("icc_profile")) and image.mode in ("CMYK", "RGB", "RGBA"):
        with suppress(ImageCms.PyCMSError):  # a broken profile is no reason to refuse the picture
            mode = "RGB" if image.mode == "CMYK" else image.mode
            srgb = ImageCms.createProfile("sRGB")
            image = (
                ImageCms.profileToProfile(image, io.BytesIO(profile), srgb, outputMode=mode)
                or image
            )
    return image.convert("RGBA")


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
