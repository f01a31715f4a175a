"""What the engine knows of an archive. The stage that implements it is found by name."""

from abc import ABC, abstractmethod
from collections.abc import Generator, Mapping, Sequence
from dataclasses import dataclass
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


@dataclass(frozen=True)
class Find:
    """One appearance: its records and its two events, in order."""

    holding: Holding
    items: Sequence[Item]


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
        self, folder: Path, queries: Queries, line: Mapping[str, StageSpec]
    ) -> Generator[Find, None, None]:
        """Verify with `line`, and log whatever limits the answer."""
