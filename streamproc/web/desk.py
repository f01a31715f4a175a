"""What the dashboard asks of the rest of the engine."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol

from streamproc.core.stage import Source
from streamproc.web.view import View

Pictures = Mapping[str, Sequence[Path]]
"""A query's `examples` and `negatives`."""


class Desk(Protocol):
    reader: Source
    scratch: Path
    """A private folder, which goes when the server does."""

    @property
    def folders(self) -> Sequence[Path]:
        """Nothing outside these is served."""

    @property
    def monitor(self) -> View | None: ...

    def journals(self) -> dict[str, Path]:
        """Those of the monitor and of the searches, by title."""

    def start_search(self, kind: str, where: str, queries: Mapping[str, Pictures]) -> None:
        """`kind` is video, stream or archive. It ends the search before it."""

    def stop_search(self) -> None: ...

    def search_state(self) -> dict[str, Any]: ...

    def extend_query(self, name: str, pictures: Pictures) -> None: ...

    def remove_query(self, name: str) -> None: ...
