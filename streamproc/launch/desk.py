"""The dashboard's searches, and its way to the monitor."""

import logging
import threading
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from streamproc.core.errors import describe
from streamproc.core.events import Event
from streamproc.core.library import Bounds
from streamproc.core.secrets import masked
from streamproc.core.stage import Source
from streamproc.launch.extras import Extras, Pictures
from streamproc.launch.line import DEFAULT_LINE, Options, library, source_of
from streamproc.launch.pipeline import Pipeline
from streamproc.launch.run import Run
from streamproc.launch.search import search_archive
from streamproc.store.journal import Journal
from streamproc.store.retention import Retention
from streamproc.web.guard import within


class _Search(logging.Handler):
    """Runs on a thread of its own, and keeps what that thread has to say."""

    def __init__(
        self, title: str, kind: str, run: Run | None, events: Iterator[Event], bounds: Bounds
    ) -> None:
        super().__init__(logging.WARNING)
        self.title, self.kind, self.run, self._events = title, kind, run, events
        self.notes: list[str] = []
        self.error: str | None = None
        self._bounds = bounds
        self.thread = threading.Thread(target=self._follow, name="search", daemon=True)
        self.thread.start()

    def emit(self, record: logging.LogRecord) -> None:
        if record.thread == self.thread.ident:
            self.notes.append(record.getMessage())

    def stop(self) -> None:
        self._bounds.stopped.set()
        if self.run:
            self.run.stop()
        self.thread.join()

    def _follow(self) -> None:
        logging.getLogger("streamproc").addHandler(self)
        try:
            with closing(self.run or self._events):  # type: ignore[type-var]
                deque(self._events, 0)
        except Exception as error:
            self.error = describe(error)
        finally:
            logging.getLogger("streamproc").removeHandler(self)


class Desk:
    def __init__(self, folders: Sequence[Path], options: Options, run: Run | None = None) -> None:
        """`options` are for the searches' stages."""
        self._folders, self._run = folders, run
        self._options = {name: own for name, own in options.items() if name in DEFAULT_LINE}
        self.reader: Source = source_of(DEFAULT_LINE, self._options)
        self._temporary = TemporaryDirectory(prefix="streamproc-")
        self.scratch = Path(self._temporary.name)
        self._journals: dict[str, Path] = {}
        self._search: _Search | None = None
        self._lock = threading.Lock()

    def close(self) -> None:
        self.stop_search()
        self._temporary.cleanup()

    @property
    def folders(self) -> Sequence[Path]:
        if not self._run:
            return self._folders
        setup = self._run.setup
        own = [Path(source.location) for source in setup.inputs if not source.maybe_live]
        return [*self._folders, *own, *filter(None, [setup.archive])]

    @property
    def monitor(self) -> Run | None:
        search = self._search
        is_live = search and search.kind == "stream" and search.thread.is_alive()
        return self._run or (search.run if search and is_live else None)

    def journals(self) -> dict[str, Path]:
        own = {"Monitor": self._run.setup.journal} if self._run and self._run.setup.journal else {}
        return dict(reversed(self._journals.items())) | own

    def start_search(self, kind: str, where: str, queries: Mapping[str, Pictures]) -> None:
        with self._lock:
            name = masked(where) if kind == "stream" else Path(where).name
            number = len(self._journals) + 1
            journal, sought = self.scratch / f"{number}.journal", dict[str, Any](queries)
            sources = {} if kind == "archive" else {name: where}
            run = Pipeline(
                sources, sought, options=self._options, journal=journal, patient=False
            ).prepare()
            self.stop_search()
            Journal(journal, Retention()).close()  # so that it can be read at once
            bounds = Bounds(lambda path: within(self.folders, path), best_first=False)
            title = f"Search {number}: {name}"
            if kind == "archive":
                self._search = _Search(
                    title,
                    kind,
                    None,
                    search_archive(library(), Path(where), run.setup, bounds),
                    bounds,
                )
            else:
                self._search = _Search(title, kind, run.start(), run.events(), bounds)
            self._journals[title] = journal

    def stop_search(self) -> None:
        if self._search:
            self._search.stop()

    def search_state(self) -> dict[str, Any]:
        if not (search := self._search):
            return {"is_running": False}
        reached = search.run.sources[0].reached if search.run else None
        return {
            "journal": search.title,
            "is_running": search.thread.is_alive(),
            "progress": reached.time / reached.duration if reached and reached.duration else None,
            "order": "time" if search.run else "best",
            "error": search.error,
            "notes": search.notes,
        }

    def extend_query(self, name: str, pictures: Pictures) -> None:
        if run := self.monitor:
            run.extend_query(name, **pictures)
            if run.setup.journal:
                Extras(run.setup.journal).add(name, pictures)

    def remove_query(self, name: str) -> None:
        if run := self.monitor:
            run.remove_query(name)
            if run.setup.journal:
                Extras(run.setup.journal).remove(name)
