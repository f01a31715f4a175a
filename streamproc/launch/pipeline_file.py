"""Reads `pipeline.toml`."""

import os
import re
import tomllib
from pathlib import Path
from typing import Any

from streamproc.core.errors import UsageError, unknown
from streamproc.core.queries import DEFAULT_THRESHOLD
from streamproc.core.registry import stage_type
from streamproc.core.stage import Source
from streamproc.launch.job import Job
from streamproc.launch.line import DEFAULT_LINE
from streamproc.launch.queries import as_list

_KINDS: dict[str, Any] = {
    "sources": dict,
    "queries": dict,
    "threshold": int | float,
    "stages": list,
    "workers": dict,
}


def read_pipeline(path: Path) -> Job:
    """Paths in the file are relative to its folder, and `${NAME}` is read from the environment."""
    try:
        return _job(tomllib.loads(path.read_text("utf-8-sig")), path.parent)
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}") from None
    except UnicodeError:
        raise UsageError(f"{path}: it is not UTF-8 text; save it as UTF-8") from None
    except (tomllib.TOMLDecodeError, UsageError) as error:
        raise UsageError(f"{path}: {error}") from None


def _job(document: dict[str, Any], folder: Path) -> Job:
    for key, value in document.items():
        if key not in _KINDS:
            raise unknown("key", key, _KINDS)
        if not isinstance(value, _KINDS[key]):
            raise UsageError(f"{key} cannot be a {type(value).__name__}")

    def located(given: object) -> list[str]:
        expanded = [re.sub(r"\$\{(\w+)\}", _variable, text) for text in as_list(given)]
        return [text if "://" in text else str(folder / text) for text in as_list(expanded)]

    queries = {}
    for name, given in document.get("queries", {}).items():
        spec = given if isinstance(given, dict) else {"examples": given}
        queries[name] = spec | {k: located(spec[k]) for k in ("examples", "negatives") if k in spec}
    sources: Any = {name: located(given) for name, given in document.get("sources", {}).items()}
    workers = {name: _replicas(name, given) for name, given in document.get("workers", {}).items()}
    entries = [_stage(entry) for entry in document.get("stages", DEFAULT_LINE)]
    if not entries or not issubclass(stage_type(entries[0][0]), Source):
        entries.insert(0, (DEFAULT_LINE[0], {}))
    threshold = document.get("threshold", DEFAULT_THRESHOLD)
    return Job(sources, queries, threshold, workers, dict(entries), [name for name, _ in entries])


def _variable(reference: re.Match[str]) -> str:
    if reference[1] not in os.environ:
        raise UsageError(f"the environment variable {reference[1]} is not set")
    return os.environ[reference[1]]


def _stage(entry: object) -> tuple[str, dict[str, object]]:
    options = dict(entry) if isinstance(entry, dict) else {"use": entry}
    if not isinstance(name := options.pop("use", None), str):
        raise UsageError('each of stages is a name, or a table such as { use = "sample" }')
    return name, options


def _replicas(name: str, given: Any) -> Any:
    if not isinstance(given, dict):
        return given
    for key in given.keys() - {"replicas"}:
        raise unknown(f"key in workers.{name}", key, ["replicas"])
    return given.get("replicas", 1)
