"""Feeds an archive, beside a journal or without one."""

from collections.abc import Sequence

from streamproc.core.events import Event
from streamproc.core.passes import Claim, Entry, Place, Reached, Store
from streamproc.core.records import Note


class Archived:
    def __init__(self, archive: Store, journal: Store | None, leads: bool) -> None:
        """If the archive `leads`, what it holds already is not read again."""
        self._archive, self._journal, self._leads = archive, journal, leads

    def begin(self, claim: Claim) -> tuple[Place, Sequence[Event]]:
        own = self._archive.begin(claim)
        if self._journal:
            return self._journal.begin(claim)
        return own if self._leads else (Place(claim.source), ())

    def write(self, place: Place, entries: Sequence[Entry], reached: Reached) -> Sequence[Event]:
        events = self._archive.write(place, entries, reached)
        others = [entry for entry in entries if not isinstance(entry, Note)]
        return self._journal.write(place, others, reached) if self._journal else events

    def close(self) -> None:
        """Whoever opened the two closes them."""
