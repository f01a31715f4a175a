"""What the engine knows of an archive. The stage that implements it is found by name."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from streamproc.core.passes import Store
from streamproc.core.queries import Queries
from streamproc.core.registry import StageSpec
from streamproc.core.stage import Item, Stage


@dataclass(frozen=True)
class Holding:
    """A video, an image or a stream in an archive."""

    name: str
    path: str | None
    seconds: float
    is_whole: bool
    content: str
    """What `Source.identify` said of it."""


@dataclass(frozen=True)
class Find:
    """One appearance: its records and its two events, in order."""

    holding: Holding
    items: Sequence[Item]


@dataclass(frozen=True)
class Bounds:
    may_read: Callable[[str], object] = bool
    """Asked with the path of each file. Hits in the others stay unverified."""
    stopped: threading.Event = field(default_factory=threading.Event)
    best_first: bool = True
    """Or else each find is given as soon as it is made."""


class Library(Stage, ABC):
    @abstractmethod
    def writer(self, folder: Path, line: Mapping[str, StageSpec]) -> Store:
        """Takes the records of `line`. Raises `UsageError` if its model is not the archive's."""

    @abstractmethod
    def holdings(self, folder: Path) -> Sequence[Holding]: ...

    @abstractmethod
    def remove(self, folder: Path, names: Sequence[str]) -> None:
        """Each is a name, a path, or a folder."""

    @abstractmethod
    def search(
        self, folder: Path, queries: Queries, line: Mapping[str, StageSpec], bounds: Bounds
    ) -> Generator[Find, None, None]:
        """Verify with `line`, and log whatever limits the answer."""
