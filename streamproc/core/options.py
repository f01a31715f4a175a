"""A stage's options: dataclass fields with help, a type and limits."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, TypeVar, get_args, get_origin, get_type_hints

from streamproc.core.errors import UsageError

T = TypeVar("T")
Value = bool | int | float | str
_WORDS = {bool: "true or false", int: "a whole number", float: "a number", str: "text"}


def option(
    default: T,
    help: str,
    *,
    least: float | None = None,
    most: float | None = None,
    shared: bool = False,
) -> T:
    """Declare a field, annotated `bool`, `int`, `float`, `str` or a `Literal`, as an option.

    A `shared` option that is set on one stage is set on every stage that shares its name.
    """
    metadata = {"help": help, "least": least, "most": most, "shared": shared}
    return dataclasses.field(default=default, metadata=metadata)


@dataclass(frozen=True)
class Option:
    kind: Any
    default: Value
    help: str
    least: float | None
    most: float | None
    shared: bool

    @property
    def accepts(self) -> str:
        if get_origin(self.kind) is Literal:
            return "one of " + ", ".join(get_args(self.kind))
        limits = {"at least": self.least, "at most": self.most}
        stated = [f"{word} {limit:g}" for word, limit in limits.items() if limit is not None]
        return ", ".join([_WORDS[self.kind], *stated])

    def checked(self, label: str, given: object) -> Value:
        """`given` as the option's type. Text is parsed, since that is all a shell can pass."""
        try:
            return self._parse(str(given))
        except (KeyError, ValueError):
            raise UsageError(f"{label} must be {self.accepts}, not {given!r}") from None

    def _parse(self, text: str) -> Value:
        if get_origin(self.kind) is Literal:
            return {str(choice): str(choice) for choice in get_args(self.kind)}[text]
        if self.kind is bool:
            return {"true": True, "false": False}[text.lower()]
        if self.kind is str:
            return text
        number: float = self.kind(text)
        least = float("-inf") if self.least is None else self.least
        if not least <= number <= (float("inf") if self.most is None else self.most):
            raise ValueError
        return number


def options_of(stage: type) -> Mapping[str, Option]:
    declared = dataclasses.fields(stage) if dataclasses.is_dataclass(stage) else ()
    kinds = get_type_hints(stage)
    return {
        field.name: Option(kinds[field.name], field.default, **field.metadata)  # type: ignore[arg-type]
        for field in declared
        if "help" in field.metadata
    }
