"""Feeds an archive, beside a journal or without one."""

import logging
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
        if not self._journal:
            return own if self._leads else (Place(claim.source), ())
        place, events = self._journal.begin(claim)
        is_ahead = place.finished or (place.after or 0) > (own[0].after or 0)
        if claim.path and is_ahead and not own[0].finished:
            log = logging.getLogger("streamproc")
            log.warning(
                "%s is in the archive only in part: `streamproc index` adds the rest", claim.source
            )
        return place, events

    def write(self, place: Place, entries: Sequence[Entry], reached: Reached) -> Sequence[Event]:
        events = self._archive.write(place, entries, reached)
        others = [entry for entry in entries if not isinstance(entry, Note)]
        return self._journal.write(place, others, reached) if self._journal else events

    def close(self) -> None:
        """Whoever opened the two closes them."""
