"""Says which of an archive's videos can still be read as they were indexed."""

import logging
import sqlite3
from collections.abc import Callable

from streamproc import Holding, Input, Source
from streamproc_stages.archive import catalogue

log = logging.getLogger("streamproc")


class Videos:
    def __init__(self, reader: Source, may_read: Callable[[str], object]) -> None:
        self._reader, self._may_read = reader, may_read
        self._known: dict[int, tuple[Holding, bool]] = {}
        self._told: set[Holding] = set()

    def of(self, keyframe: sqlite3.Row) -> tuple[Holding, bool]:
        """Its video, and whether that is at hand."""
        if (number := keyframe["video"]) not in self._known:
            holding = catalogue.holding(dict(keyframe) | {"time": keyframe["length"]})
            if problem := self._problem(holding):
                self.tell(holding, problem)
            self._known[number] = holding, not problem
        return self._known[number]

    def tell(self, holding: Holding, problem: str) -> None:
        if holding not in self._told:
            self._told.add(holding)
            log.warning("%s %s, so any hits in it are unverified", holding.name, problem)

    def _problem(self, holding: Holding) -> str | None:
        if not holding.path:
            return "was a stream, which is not kept"
        if not self._may_read(holding.path):
            return "is not in the folders that are served"
        if not (now := self._reader.identify(Input(holding.name, holding.path))):
            return f"is no longer at {holding.path}"
        if now[1] != holding.content:
            return "has changed since it was indexed, or was read with another decode.video"
        return None
