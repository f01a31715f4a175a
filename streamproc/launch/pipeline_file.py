"""Reads `pipeline.toml`."""

import os
import re
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import quote

from streamproc.core.errors import UsageError, unknown
from streamproc.core.options import options_of
from streamproc.core.registry import stage_type
from streamproc.core.stage import Source
from streamproc.launch.line import DEFAULT_LINE
from streamproc.launch.network import Network
from streamproc.launch.queries import as_list

_KINDS: dict[str, Any] = {
    "sources": dict,
    "queries": dict,
    "threshold": int | float,
    "stages": list,
    "sinks": list,
    "journal": str | dict,
    "archive": str,
    "http": int | dict,
    "workers": dict,
    "runners": int | dict,
}
_CREDENTIALS = re.compile(r"\w+://[^/]*@")


def read_pipeline(path: Path, network: Network) -> dict[str, Any]:
    """The fields of a `Pipeline`, without what other machines take care of.

    Paths in the file are relative to its folder, and `${NAME}` is read from the environment.
    """
    with _naming(path):
        return _fields(_document(path), path, network)


def read_stages(path: Path) -> tuple[list[str], dict[str, Any]]:
    """Just the line and its options."""
    with _naming(path):
        return _line(_document(path), path.parent)


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}") from None
    except UnicodeError:
        raise UsageError(f"{path}: it is not UTF-8 text; save it as UTF-8") from None
    except (tomllib.TOMLDecodeError, UsageError) as error:
        raise UsageError(f"{path}: {error}") from None


def _document(path: Path) -> dict[str, Any]:
    document = tomllib.loads(path.read_text("utf-8-sig"))
    for key, value in document.items():
        if key not in _KINDS:
            raise unknown("key", key, _KINDS)
        if not isinstance(value, _KINDS[key]):
            raise UsageError(f"{key} cannot be a {type(value).__name__}")
    return document


def _fields(document: dict[str, Any], path: Path, network: Network) -> dict[str, Any]:
    folder = path.parent
    fields: dict[str, Any] = {
        key: document[key] for key in ("threshold", "http", "workers", "runners") if key in document
    }
    fields["stages"], fields["options"] = _line(document, folder)
    if "archive" in document:
        fields["archive"] = _table("archive", document["archive"], folder, "path")["path"][0]
    sources = document.get("sources", {})
    for name in set(network.only) - sources.keys():
        raise unknown("source", name, sources)
    fields["sources"] = {
        name: _table(f"sources.{name}", given, folder, "url") if network.owns(number, name) else []
        for number, (name, given) in enumerate(sources.items())
    }
    if network.record:
        fields["workers"] = {}
    else:
        fields["queries"] = {
            name: _table(f"queries.{name}", given, folder, "examples", "negatives")
            for name, given in document.get("queries", {}).items()
        }
    if not network.recorder:
        sinks = [_entry(entry, folder) for entry in document.get("sinks", [])]
        fields["sinks"] = [options | {"use": name} for name, options in sinks]
        if "journal" in document or sinks or network.record or "clip" in fields["stages"]:
            given = _table("journal", document.get("journal", {}), folder, "path")
            fields["journal"] = {"path": path.with_suffix(".journal")} | given
    for key in ("sources", "queries"):
        if not document.get(key) and not (key == "queries" and "archive" in document):
            raise UsageError(f"it needs [{key}], with at least one")
    return fields


def _line(document: dict[str, Any], folder: Path) -> tuple[list[str], dict[str, Any]]:
    entries = [_entry(entry, folder) for entry in document.get("stages", DEFAULT_LINE)]
    if not entries or not issubclass(stage_type(entries[0][0]), Source):
        entries.insert(0, (DEFAULT_LINE[0], {}))
    return [name for name, _ in entries], dict(entries)


def _table(label: str, given: object, folder: Path, *locations: str) -> dict[str, Any]:
    """A table whose `locations` are resolved. A bare value stands for the first of those."""
    table = given if isinstance(given, dict) else {locations[0]: given}
    try:
        found = {
            key: as_list(list(map(_expanded, as_list(table[key]))))
            for key in locations
            if key in table
        }
    except UsageError as error:
        raise UsageError(f"{label}: {error}") from None
    return table | {key: [_located(text, folder) for text in own] for key, own in found.items()}


def _located(text: str, folder: Path) -> str:
    return text if "://" in text or text == "-" else str(folder / text)


def _entry(entry: object, folder: Path) -> tuple[str, dict[str, object]]:
    options: dict[str, Any] = dict(entry) if isinstance(entry, dict) else {"use": entry}
    if not isinstance(name := options.pop("use", None), str):
        raise UsageError('each stage or sink is a name, or a table such as { use = "sample" }')
    declared = options_of(stage_type(name))
    for key in [key for key, value in options.items() if isinstance(value, str) and value]:
        options[key] = _expanded(options[key])
        if key in declared and declared[key].path:
            options[key] = str(folder / options[key])
    return name, options


def _expanded(text: str) -> str:
    """A value that stands among a URL's credentials is percent-encoded."""
    credentials = _CREDENTIALS.match(text)

    def value(reference: re.Match[str]) -> str:
        if not os.environ.get(name := reference[1]):
            raise UsageError(f"the environment variable {name} is not set")
        is_credential = credentials and reference.start() < credentials.end()
        return quote(os.environb[name.encode()], ":") if is_credential else os.environ[name]

    return re.sub(r"\$\{(\w+)\}", value, text)
