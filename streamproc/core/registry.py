"""Stages by name. Built-in ones and outside ones come through the same entry point."""

from dataclasses import dataclass, field
from functools import cache, cached_property
from importlib.metadata import EntryPoint, entry_points
from typing import Any

from streamproc.core.errors import UsageError, describe, unknown
from streamproc.core.options import Value, options_of
from streamproc.core.stage import Stage

GROUP = "streamproc.stages"


@cache
def installed() -> dict[str, EntryPoint]:
    return {entry.name: entry for entry in entry_points(group=GROUP)}


def stage_type(name: str) -> type[Stage]:
    if name not in installed():
        raise unknown("stage", name, installed())
    try:
        found = installed()[name].load()
    except Exception as error:
        raise UsageError(f"stage {name!r} could not be loaded: {describe(error)}") from error
    if not (isinstance(found, type) and issubclass(found, Stage)):
        raise UsageError(f"stage {name!r} is not a subclass of one of the kinds of stage")
    return found


@dataclass(frozen=True)
class StageSpec:
    """A stage's name and checked options: all that a worker needs to build it."""

    name: str
    options: dict[str, Value] = field(default_factory=dict, repr=False)

    @cached_property
    def type(self) -> type[Stage]:
        return stage_type(self.name)

    def fingerprint(self) -> dict[str, Any]:
        """All that decides its results: its weights, and its options but for local ones."""
        shown = {
            key: "***" if option.secret else self.options.get(key, option.default)
            for key, option in options_of(self.type).items()
            if not option.local
        }
        return {"options": shown, "weights": self.build().weights_id()}

    def build(self) -> Any:
        try:
            return self.type(**self.options)
        except ValueError as error:
            raise UsageError(f"{self.name}: {error}") from None
