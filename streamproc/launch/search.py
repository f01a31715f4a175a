"""Searches an archive, and puts the answer in order and in the journal."""

import logging
import secrets
from collections.abc import Generator
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path

from streamproc.core.events import Appeared, Disappeared, Event
from streamproc.core.frame import End, Opened
from streamproc.core.library import Bounds, Holding, Library
from streamproc.core.passes import Claim
from streamproc.launch.setup import Setup
from streamproc.runtime.recorder import Recorder
from streamproc.runtime.runner import settings_of
from streamproc.runtime.tail import Tail
from streamproc.store.journal import Journal


def search_archive(
    library: Library, folder: Path, setup: Setup, bounds: Bounds | None = None
) -> Generator[Event, None, None]:
    line, settings = (
        {spec.name: spec for spec in setup.plan.specs},
        settings_of(setup.plan)(setup.queries),
    )
    found: set[str] = set()
    bounds, log = bounds or Bounds(), logging.getLogger("streamproc")
    with ExitStack() as stack:
        journal = setup.journal and stack.enter_context(
            closing(Journal(setup.journal, setup.retention))
        )
        recorder, run = Recorder(journal or None, _raise), secrets.token_hex()
        tails: dict[tuple[object, ...], Tail] = {}

        def tail(holding: Holding) -> Tail:
            if (key := (holding.path, holding.content)) not in tails:
                place = recorder.begin(
                    Claim(holding.name, f"{holding.content}/{run}", holding.path or "", settings)
                )[0]
                tails[key] = Tail(place, recorder, lambda _: settings)
                tails[key].take(Opened(holding.seconds))
            return tails[key]

        finds = stack.enter_context(closing(library.search(folder, setup.queries, line, bounds)))
        for find in finds:
            own = tail(find.holding)
            while recorder.take(0):  # what an earlier run left open is not this search's news
                pass
            own.pass_on(
                replace(item, path=find.holding.path)
                if isinstance(item, Appeared | Disappeared)
                else item
                for item in find.items
            )
            while isinstance(event := recorder.take(0), Appeared | Disappeared):
                found.add(event.query)
                yield event
        if bounds.stopped.is_set():
            log.warning("the search was stopped, so there may be more")
            return
        for holding in library.holdings(folder) if journal else ():  # finding nothing counts too
            tail(holding).take(End(holding.seconds, "ended" if holding.is_whole else "interrupted"))
    for name in setup.queries.by_name.keys() - found:
        log.warning("%s: not found", name)


def _raise(error: Exception) -> None:
    raise error
