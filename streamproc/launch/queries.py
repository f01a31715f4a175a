"""Loads the user's queries."""

import hashlib
import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from streamproc.core.errors import SourceError, UsageError
from streamproc.core.images import IMAGE_SUFFIXES, files_in, read_image
from streamproc.core.queries import Example, Queries, Query
from streamproc.launch.examples import make_example
from streamproc.transport import wire

Location = str | os.PathLike[str]
Locations = Location | Iterable[Location]
QueryArguments = Locations | Mapping[str, Locations]


def as_list(locations: Locations) -> list[str]:
    several = [locations] if isinstance(locations, str | os.PathLike) else locations
    return [os.fspath(location) for location in several]


def default_name(location: str) -> str:
    path = Path(os.path.abspath(location))  # noqa: PTH100 (a link keeps its own name)
    return path.name if path.is_dir() else path.stem


def load_queries(arguments: QueryArguments, threshold: float) -> Queries:
    if not 0 <= threshold <= 1:
        raise UsageError(f"the threshold must be from 0 to 1, not {threshold}")
    locations: dict[str, list[str]] = {}
    if isinstance(arguments, Mapping):
        locations = {name: as_list(given) for name, given in arguments.items()}
    else:
        for location in as_list(arguments):
            locations.setdefault(default_name(location), []).append(location)
    if not locations:
        raise UsageError("give at least one query")
    by_name = {name: Query(name, _examples(name, at), threshold) for name, at in locations.items()}
    digest = hashlib.blake2b(digest_size=16)
    for buffer in wire.encode(by_name):
        digest.update(buffer)
    return Queries(digest.hexdigest(), by_name)


def _examples(name: str, locations: list[str]) -> tuple[Example, ...]:
    if not locations:
        raise UsageError(f"query {name!r} has no example")
    examples = []
    for location in map(Path, locations):
        paths = files_in(location, IMAGE_SUFFIXES | {".gif"}) if location.is_dir() else [location]
        if not paths:
            raise UsageError(f"query {name!r}: {location}: the folder holds no images")
        for path in paths:
            try:
                examples.append(make_example(read_image(path)))
            except (SourceError, UsageError) as error:
                raise UsageError(f"query {name!r}: {path}: {error}") from None
    return tuple(examples)
