"""A stage's options: dataclass fields with help, a type and limits."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, TypeVar, get_args, get_origin, get_type_hints

from streamproc.core.errors import UsageError, unknown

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
    local: bool = False,
    secret: bool = False,
    path: bool = False,
) -> T:
    """Declare a field, annotated `bool`, `int`, `float`, `str` or a `Literal`, as an option.

    A `shared` option that is set on one stage is set on every stage that shares its name.
    A `local` one does not decide results, so machines may differ in it. A `secret` one is never
    shown or stored. A `path` in a pipeline file is relative to that file.
    """
    metadata = {"declared": Option(None, default, help, least, most, shared, local, secret, path)}
    return dataclasses.field(default=default, metadata=metadata)


@dataclass(frozen=True)
class Option:
    kind: Any
    default: Any
    help: str = ""
    least: float | None = None
    most: float | None = None
    shared: bool = False
    local: bool = False
    secret: bool = False
    path: bool = False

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
            return self._parse(",".join(map(str, given)) if isinstance(given, list) else str(given))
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
        field.name: dataclasses.replace(field.metadata["declared"], kind=kinds[field.name])
        for field in declared
        if "declared" in field.metadata
    }


def checked_options(label: str, owner: type, given: Mapping[str, object]) -> dict[str, Any]:
    """`given` as `owner`'s options. Errors name the key, after `label`."""
    declared = options_of(owner)
    for key in given.keys() - declared.keys():
        raise unknown(f"{label} option", key, declared)
    return {key: declared[key].checked(f"{label}.{key}", value) for key, value in given.items()}
