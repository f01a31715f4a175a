"""The Python API."""

from collections.abc import Generator, Mapping, Sequence

from streamproc.core.errors import SourceError
from streamproc.core.events import Event
from streamproc.core.queries import DEFAULT_THRESHOLD
from streamproc.launch.job import Job, Sources
from streamproc.launch.line import DEFAULT_LINE, Options
from streamproc.launch.queries import QueryArguments
from streamproc.runtime.run import Run


def watch(
    sources: Sources,
    queries: QueryArguments,
    *,
    threshold: float = DEFAULT_THRESHOLD,
    workers: Mapping[str, int] | None = None,
    options: Options | None = None,
    stages: Sequence[str] = DEFAULT_LINE,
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

    Work starts with the first `next`, and ends when the iterator does or is closed. On Ctrl-C,
    the events that close open appearances come before the `KeyboardInterrupt`.

    Raises:
        UsageError: At once, for a wrong option or an unusable query.
        SourceError: After the other sources have finished, if any could not be read.
        StageError: If a stage cannot start or has lost all its workers.
    """
    job = Job(sources, queries, threshold, workers or {}, options or {}, stages)
    return _events(job.prepare())


def _events(run: Run) -> Generator[Event, None, None]:
    failures: list[SourceError] = []

    def remaining() -> Generator[Event, None, None]:
        for result in run.results():
            if isinstance(result, SourceError):
                failures.append(result)
            elif result:
                yield result

    with run:
        try:
            yield from remaining()
        except KeyboardInterrupt:
            run.stop()
            yield from remaining()
            raise
    if failures:
        raise SourceError("\n".join(map(str, failures))) from failures[0].__cause__
