"""Loads the user's queries, with their controls."""

import hashlib
import math
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, TypedDict, cast

import numpy as np
from numpy.typing import NDArray

from streamproc.core.errors import SourceError, UsageError, unknown
from streamproc.core.images import IMAGE_SUFFIXES, files_in, read_image
from streamproc.core.options import Option
from streamproc.core.queries import DEFAULT_THRESHOLD, Example, Queries, Query
from streamproc.core.stage import Source
from streamproc.launch.examples import make_example
from streamproc.launch.fragments import Cut, parse_area
from streamproc.transport import wire

MOST_PICTURES = 2000  # examples and negatives of all queries together
_TINY = 64  # pixels across

Location = str | os.PathLike[str]
Locations = Location | Iterable[Location]


class QuerySpec(TypedDict, total=False):
    """A query with controls. Areas are `X,Y,WIDTH,HEIGHT`, in pixels or after `percent:`."""

    examples: Locations
    negatives: Locations
    threshold: float
    region: str | Iterable[str]
    ignore: str | Iterable[str]
    colour: bool
    face: bool
    absent: float
    absent_on: str | Iterable[str]


QueryArguments = Locations | Mapping[str, Locations | QuerySpec]
REPEATABLE = ("examples", "negatives", "region", "ignore", "absent_on")
_THRESHOLD = Option(float, DEFAULT_THRESHOLD, least=0, most=1)
_SECONDS = Option(float, 0, least=0)
_SWITCH = Option(bool, False)


def as_list(given: Any) -> list[str]:
    several = [given] if isinstance(given, str) or not isinstance(given, Iterable) else list(given)
    for odd in (item for item in several if not isinstance(item, str | os.PathLike)):
        raise UsageError(f"expected text or a list of texts, not a {type(odd).__name__}")
    texts = [os.fspath(item) for item in several]
    if "" in texts:  # as a path, it would stand for the whole current folder
        raise UsageError("a path or a value is empty")
    return texts


def default_name(location: str) -> str:
    if "://" in location:
        return "URL"  # which is refused later, and whose text may hold a password
    path = Path(os.path.abspath(Cut.parse(location).path))  # noqa: PTH100 (a link keeps its name)
    return path.name if path.is_dir() else path.stem


def load_queries(arguments: QueryArguments, threshold: float, reader: Source) -> Queries:
    """`reader` opens the videos that examples are cut from."""
    specs: dict[str, Any] = {}
    if isinstance(arguments, Mapping):
        specs = {n: s if isinstance(s, Mapping) else {"examples": s} for n, s in arguments.items()}
    else:
        for location in as_list(arguments):
            specs.setdefault(default_name(location), {"examples": []})["examples"].append(location)
    defaults = {"threshold": _THRESHOLD.checked("the threshold", threshold)}
    loader, queries = _Loader(reader), []
    for name, spec in specs.items():
        try:
            queries.append(_keyed(loader.query(name, defaults | dict(spec))))
        except UsageError as error:
            raise UsageError(f"query {name!r}: {error}") from None
    return Queries.of(queries)


def extended(
    queries: Queries, name: str, pictures: Mapping[str, Locations], threshold: float, reader: Source
) -> Queries:
    """With more examples or negatives for `name`, which need not be there yet."""
    if not (known := queries.by_name.get(name)):
        return Queries.of(
            [*queries, *load_queries({name: cast(QuerySpec, pictures)}, threshold, reader)]
        )
    loader = _Loader(reader)
    examples, negatives = (
        tuple(loader.examples(as_list(pictures.get(k, ())))) for k in ("examples", "negatives")
    )
    query = _keyed(
        replace(known, examples=known.examples + examples, negatives=known.negatives + negatives)
    )
    return Queries.of((queries.by_name | {name: query}).values())


def _keyed(query: Query) -> Query:
    digest = hashlib.blake2b(digest_size=16)
    for buffer in wire.encode({"query": query}):
        digest.update(buffer)
    return replace(query, key=digest.hexdigest())


def check_count(pictures: int) -> None:
    if pictures > MOST_PICTURES:
        raise UsageError(f"all queries together may have {MOST_PICTURES:,} images at most")


class _Loader:
    def __init__(self, reader: Source) -> None:
        self._reader = reader
        self._count = 0
        self._surroundings: list[Example] = []

    def query(self, name: str, spec: Mapping[str, Any]) -> Query:
        for key in spec.keys() - QuerySpec.__annotations__:
            raise unknown("control", key, QuerySpec.__annotations__)
        lists = {key: as_list(spec.get(key, ())) for key in REPEATABLE}
        if not lists["examples"]:
            raise UsageError("it has no example")
        if lists["absent_on"] and not spec.get("absent"):
            raise UsageError("absent_on needs absent, the seconds after which to report it")
        self._surroundings = []
        return Query(
            name,
            examples=tuple(self.examples(lists["examples"])),
            surroundings=tuple(self._surroundings),
            threshold=float(_THRESHOLD.checked("threshold", spec["threshold"])),
            negatives=tuple(self.examples(lists["negatives"])),
            region=tuple(map(parse_area, lists["region"])),
            ignore=tuple(map(parse_area, lists["ignore"])),
            colour=bool(_SWITCH.checked("colour", spec.get("colour", False))),
            face=bool(_SWITCH.checked("face", spec.get("face", False))),
            absent=float(_SECONDS.checked("absent", spec.get("absent", 0))),
            absent_on=tuple(lists["absent_on"]),
        )

    def examples(self, locations: list[str]) -> Iterator[Example]:
        if any("://" in location for location in locations):  # not echoed: it may hold a password
            raise UsageError("an example must be a file, not a URL")
        for cut in map(Cut.parse, locations):
            is_folder = cut.path.is_dir()
            paths = files_in(cut.path, IMAGE_SUFFIXES | {".gif"}) if is_folder else [cut.path]
            if not paths:
                raise UsageError(f"{cut.path}: the folder holds no images")
            self._count += len(paths)
            check_count(self._count)
            for path in paths:
                try:
                    yield make_example(self._picture(path, cut))
                except (SourceError, UsageError) as error:
                    raise UsageError(f"{path}: {error}") from None

    def _picture(self, path: Path, cut: Cut) -> NDArray[np.uint8]:
        if cut.time is None:
            rgba = read_image(path)
        else:
            rgb = self._reader.grab(str(path), cut.time)
            rgba = np.pad(rgb, ((0, 0), (0, 0), (0, 1)), constant_values=255)
        if cut.area is None:
            return rgba
        height, width = rgba.shape[:2]
        x0, y0, x1, y1 = map(round, cut.area.box(width, height))
        if x1 > width or y1 > height:
            raise UsageError(f"the crop reaches outside the picture, which is {width}x{height}")
        if (size := round(math.sqrt((x1 - x0) * (y1 - y0)))) < _TINY:
            with suppress(UsageError):
                around = rgba[max(y0 - size, 0) : y1 + size, max(x0 - size, 0) : x1 + size]
                self._surroundings.append(make_example(around))
        return rgba[y0:y1, x0:x1]
