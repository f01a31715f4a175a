"""Draws an SVG file, which can reach nothing outside itself."""

import io
from pathlib import Path
from xml.etree import ElementTree

import resvg_py
from PIL import UnidentifiedImageError

SIDE = 1024  # pixels along its longer side
MOST_BYTES = 32 << 20
_SVG = "{http://www.w3.org/2000/svg}"


def render_svg(path: Path) -> io.BytesIO:
    """As PNG. Raises `UnidentifiedImageError` for no SVG, and `ValueError` for a bad one."""
    try:
        with path.open("rb") as file:
            content = file.read(MOST_BYTES + 1)
        if len(content) > MOST_BYTES and b"<svg" in content[:4096]:
            raise ValueError(f"the SVG has more than {MOST_BYTES >> 20} MB")
        if b"xmlns:xlink" not in content:  # a web page need not declare it
            content = content.replace(b" xlink:href=", b" href=")
        root = ElementTree.fromstring(content)
    except (ElementTree.ParseError, LookupError) as error:
        if b"<svg" in content[:4096]:
            raise ValueError(f"the SVG is malformed: {error}") from None
        raise UnidentifiedImageError from None
    if root.tag == "svg":  # as copied out of a web page
        root.set("xmlns", _SVG[1:-1])
    elif root.tag != f"{_SVG}svg":
        raise UnidentifiedImageError
    for element in root.iter():
        for name, value in list(element.items()):
            if name.rpartition("}")[2] == "href" and not value.startswith(("#", "data:")):
                del element.attrib[name]
    text = ElementTree.tostring(root, "unicode")
    return io.BytesIO(
        bytes(resvg_py.svg_to_bytes(svg_string=text, width=SIDE, height=SIDE, dpi=96))
    )
