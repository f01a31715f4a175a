"""Errors whose message is meant for the user."""

from collections.abc import Iterable
from difflib import get_close_matches


class StreamprocError(Exception):
    """Base of every error that streamproc raises on purpose."""


class UsageError(StreamprocError, ValueError):
    """A wrong option, line of stages or query."""


class SourceError(StreamprocError):
    """A source could not be read to its end. The other sources are not affected."""

    def __init__(self, message: str, source: str = "") -> None:
        super().__init__(message)
        self.source = source


class StageError(StreamprocError):
    """A stage could not start, or has no worker left. The run cannot go on."""


class JournalError(StreamprocError):
    """The journal cannot be written. The run cannot go on, but what it holds is whole."""


class SinkError(StreamprocError):
    """Events could not be delivered. They stay in the journal."""


def unknown(what: str, name: str, known: Iterable[str]) -> UsageError:
    """An error for a misspelt name, which offers the nearest right one."""
    names = sorted(known)
    nearest = get_close_matches(name, names, 1)
    hint = f"did you mean {nearest[0]!r}?" if nearest else f"choose from: {', '.join(names)}"
    return UsageError(f"unknown {what} {name!r}" + (f"; {hint}" if names else ""))


def describe(error: BaseException) -> str:
    """One line for any error. Unexpected ones keep their type, which is often the only clue."""
    if isinstance(error, StreamprocError):
        return str(error)
    return f"{type(error).__name__}: {' '.join(str(error).split())}"
