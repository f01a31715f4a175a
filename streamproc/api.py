"""The Python API."""

from collections import deque
from collections.abc import Generator, Sequence
from dataclasses import asdict
from itertools import compress
from pathlib import Path
from typing import Any

from streamproc.core.errors import UsageError
from streamproc.core.events import Event
from streamproc.core.options import checked_options
from streamproc.core.queries import DEFAULT_THRESHOLD
from streamproc.launch.inputs import Sources
from streamproc.launch.line import DEFAULT_LINE, INDEX_LINE, Options, Workers, library, source_of
from streamproc.launch.pipeline import Pipeline
from streamproc.launch.queries import Location, QueryArguments
from streamproc.launch.run import Run
from streamproc.launch.search import search_archive


def watch(
    sources: Sources,
    queries: QueryArguments,
    *,
    threshold: float = DEFAULT_THRESHOLD,
    workers: Workers | None = None,
    options: Options | None = None,
    stages: Sequence[str] = DEFAULT_LINE,
    journal: Location | None = None,
    live: bool | None = None,
) -> Generator[Event, None, None]:
    """Yield events as `queries` come and go in `sources`.

    Args:
        sources: Videos, images, folders or URLs; or a mapping from names to those.
        queries: Images or folders of images, or a mapping from names to those or to
            a `QuerySpec`.
        threshold: The lowest score, 0 to 1, that starts an appearance.
        workers: Batch stages to move into processes, and how many: `{"embed": 2}`.
        options: Options by stage: `{"sample": {"max_gap": 2}}`.
        stages: The line of stages, by name.
        journal: A file to keep events, sightings and stills in, and to resume from.
        live: Whether streams are live or finite, for those that do not show it.

    Work starts with the first `next`, and ends when the iterator does or is closed. On Ctrl-C,
    the events that close open appearances come before the `KeyboardInterrupt`.

    Raises:
        UsageError: At once, for a wrong option or an unusable query.
        SourceError: After the other sources have finished, if any could not be read.
        StageError: If a stage cannot start.
        JournalError: If the journal cannot be written.
    """
    pipeline = Pipeline(
        sources,
        queries,
        threshold,
        workers or {},
        options or {},
        stages,
        journal=journal,
        live=live,
        patient=False,
    )
    run = pipeline.prepare()
    if not run.queries or not run.setup.inputs:
        raise UsageError(f"give at least one {'source' if run.queries else 'query'}")
    return _events(run)


def _events(run: Run) -> Generator[Event, None, None]:
    with run.start():
        yield from run.events()


def index(
    archive: Location,
    sources: Sources,
    *,
    workers: Workers | None = None,
    options: Options | None = None,
) -> None:
    """Add `sources` to the folder `archive`, skipping what it holds already.

    Raises `SourceError`, after the others have finished, if any could not be read.
    """
    pipeline = Pipeline(
        sources,
        workers=workers or {},
        options=options or {},
        stages=INDEX_LINE,
        archive=archive,
        patient=False,
    )
    run = pipeline.prepare()
    if not run.setup.inputs:
        raise UsageError("give at least one source")
    deque(_events(run), 0)


def search(
    archive: Location,
    queries: QueryArguments,
    *,
    threshold: float = DEFAULT_THRESHOLD,
    options: Options | None = None,
    stages: Sequence[str] = DEFAULT_LINE,
    journal: Location | None = None,
    patience: int | None = None,
) -> Generator[Event, None, None]:
    """Yield the two events of each appearance in `archive`, query by query, best first.

    A query is given up after `patience` shortlisted moments in a row without it, or more if it has
    been found often. That, and whatever else limits the answer, is logged as a warning by the
    logger `streamproc`. The other arguments are as in `watch`.
    """
    setup = (
        Pipeline((), queries, threshold, {}, options or {}, stages, journal=journal).prepare().setup
    )
    if not setup.queries.by_name:
        raise UsageError("give at least one query")
    for query in setup.queries:
        if query.absent:
            raise UsageError(f"query {query.name!r}: absent needs every moment seen: use watch")
    return search_archive(
        library(**{} if patience is None else {"patience": patience}), Path(archive), setup
    )


def report(
    journal: Location,
    folder: Location,
    *,
    threshold: float = 0,
    bridge: float = 0,
    shortest: float = 0,
    stills: bool = False,
    clips: bool = False,
    annotated: bool = False,
) -> list[dict[str, Any]]:
    """Write an exposure report of `journal` into `folder`, and return the rows of its summary."""
    from streamproc.reports.book import open_book
    from streamproc.reports.exposure import Filter
    from streamproc.reports.writer import Report

    given = {"threshold": threshold, "bridge": bridge, "shortest": shortest}
    rules = Filter(**checked_options("report", Filter, given))
    extras = compress(("stills", "clips", "annotated"), (stills, clips, annotated))
    with open_book(Path(journal)) as book:
        made = Report(book, rules)
        made.write(Path(folder), Path(journal).stem, source_of(DEFAULT_LINE, {}), set(extras))
    return [asdict(figures) for _, figures, _ in made.measured]
