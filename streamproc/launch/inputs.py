"""From the user's sources to named inputs."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, Required, TypedDict

from streamproc.core.errors import UsageError, unknown
from streamproc.core.stage import Input, Source
from streamproc.launch.queries import Location, Locations, as_list


class SourceSpec(TypedDict, total=False):
    url: Required[Location]
    live: bool
    """For a stream that does not show whether it is live or finite."""


Sources = Locations | Mapping[str, Locations | SourceSpec]
Inputs = dict[str, list[Input]]
"""By the name of the source, which may be a folder."""


def find_inputs(sources: Sources, reader: Source, live: bool | None, patient: bool) -> Inputs:
    if isinstance(sources, Mapping):
        found = {name: list(_named(name, given, reader)) for name, given in sources.items()}
    else:
        found = {}
        for source in (own for given in as_list(sources) for own in reader.inputs(given)):
            found.setdefault(source.name, []).append(source)
    # URLs that differ only in a secret are masked to one name, so number them.
    taken: set[str] = set()
    inputs: Inputs = {key: [] for key in found}
    for key, own in found.items():
        for source in dict.fromkeys(own):
            name, count = source.name, 1
            while name in taken:
                count += 1
                name = f"{source.name} ({count})"
            taken.add(name)
            marked = live if source.live is None else source.live
            inputs[key].append(replace(source, name=name, live=marked, patient=patient))
    return inputs


def _named(name: str, given: Any, reader: Source) -> Iterator[Input]:
    spec = given if isinstance(given, Mapping) else {"url": given}
    try:
        for key in spec.keys() - SourceSpec.__annotations__:
            raise unknown("key", key, SourceSpec.__annotations__)
        if "url" not in spec or not isinstance(spec.get("live", False), bool):
            raise UsageError("it needs a url, and live must be true or false")
        for location in as_list(spec["url"]):
            for found in reader.inputs(location):
                is_within = found.location != location
                rest = found.name.removeprefix(location.rstrip("/")) if is_within else ""
                yield replace(found, name=name + rest, live=spec.get("live"))
    except UsageError as error:
        raise UsageError(f"source {name!r}: {error}") from None
