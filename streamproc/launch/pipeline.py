"""Everything that describes a run, from the API, the command line or a pipeline file."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from streamproc.core.errors import UsageError
from streamproc.core.options import checked_options
from streamproc.core.queries import DEFAULT_THRESHOLD
from streamproc.launch.extras import Extras
from streamproc.launch.inputs import Sources, find_inputs
from streamproc.launch.line import (
    DEFAULT_LINE,
    Options,
    Replicas,
    Workers,
    make_plan,
    source_of,
    with_archive,
    with_faces,
)
from streamproc.launch.network import Network
from streamproc.launch.pipeline_file import read_pipeline
from streamproc.launch.queries import Location, QueryArguments, as_list, extended, load_queries
from streamproc.launch.run import Changes, Run
from streamproc.launch.setup import Http, Setup, check_expectations, sink_specs
from streamproc.store.retention import Retention


@dataclass(frozen=True)
class Pipeline:
    """The fields are the keys of a pipeline file, but for those that are explained here."""

    sources: Sources = field(default=(), repr=False)
    queries: QueryArguments = ()
    threshold: float = DEFAULT_THRESHOLD
    workers: Workers = field(default_factory=dict)
    options: Options = field(default_factory=dict, repr=False)
    """By stage."""
    stages: Sequence[str] = DEFAULT_LINE
    sinks: Sequence[Mapping[str, object]] = field(default=(), repr=False)
    journal: Location | Mapping[str, Any] | None = None
    archive: Location | None = None
    http: int | Mapping[str, object] | None = None
    runners: int | Mapping[str, float] | None = None
    live: bool | None = None
    """For every stream that is not marked itself."""
    patient: bool = True
    """Wait for a stream that is not there at the start, in place of failing."""
    network: Network = field(default_factory=Network)
    origin: tuple[Path, dict[str, Any]] | None = field(default=None, repr=False)
    """The file that it is from, and what was put over that."""

    @classmethod
    def from_file(cls, path: Location, **overrides: Any) -> "Pipeline":
        """`overrides` replace fields, but `workers` and a `journal` path are merged in."""
        fields = read_pipeline(Path(path), overrides.get("network", Network()))
        workers = fields.get("workers", {}) | overrides.get("workers", {})
        merged = {"workers": workers}
        if "journal" in fields and isinstance(overrides.get("journal"), str | Path):
            merged["journal"] = fields["journal"] | {"path": overrides["journal"]}
        return cls(**fields | overrides | merged, origin=(Path(path), overrides))

    def start(self) -> Run:
        """Check everything that can be checked, and start. Use the run as a context manager."""
        return self.prepare().start()

    def prepare(self) -> Run:
        """Check it, without starting."""
        return Run(self._load(), self.network, self._change(), self._dashboard)

    def _dashboard(self, run: Run, http: Http, stack: ExitStack) -> tuple[int, str]:
        from streamproc.launch.desk import Desk
        from streamproc.web.server import Server

        desk = stack.enter_context(closing(Desk([], self.options, run)))
        server = stack.enter_context(closing(Server(desk, http.host, http.port)))
        return server.port, server.link

    def _change(self) -> Changes:
        return Changes(
            self.threshold, self.live, self.patient, self._reread if self.origin else None
        )

    def _reread(self) -> Setup:
        assert self.origin
        return Pipeline.from_file(self.origin[0], **self.origin[1])._load()

    def _load(self) -> Setup:
        try:
            return self._setup()
        except (OSError, UsageError) as error:
            cause = f"{error.filename}: {error.strerror}" if isinstance(error, OSError) else error
            raise UsageError(f"{self.origin[0]}: {cause}" if self.origin else str(cause)) from None

    def _setup(self) -> Setup:
        stages = list(self.stages)
        reader = source_of(stages, self.options)
        queries = load_queries(self.queries, self.threshold, reader)
        if any(query.face for query in queries) and "faces" not in stages and "verify" in stages:
            stages = with_faces(stages)
        if self.archive and "embed" in stages and "patches" not in stages:
            stages = with_archive(stages)
        plan = self.network.applied_to(make_plan(stages, self.options, self.workers))
        sources = find_inputs(self.sources, reader, self.live, self.patient)
        check_expectations(queries, sources)
        journal, retention = _journal(self.journal)
        for name, pictures in Extras(journal) if journal and self.patient else ():
            if name in queries.by_name or pictures["examples"]:
                queries = extended(queries, name, pictures, self.threshold, reader)
        if not journal and not self.network.recorder and (self.sinks or "clip" in stages):
            raise UsageError("sinks and clips come from a journal: name one")
        http = None if self.http is None else Http.of(self.http)
        runners = None if self.runners is None else Replicas.of("runners", self.runners)
        if runners and not runners.replicas:
            raise UsageError("runners.replicas must be at least 1")
        return Setup(
            plan,
            reader,
            sources,
            queries,
            sink_specs(self.sinks),
            journal,
            retention,
            http,
            runners,
            Path(as_list(self.archive)[0]) if self.archive is not None else None,
        )


def _journal(given: Location | Mapping[str, Any] | None) -> tuple[Path | None, Retention]:
    if given is None:
        return None, Retention()
    table = dict(given) if isinstance(given, Mapping) else {"path": given}
    paths = as_list(table.pop("path", ()))
    retention = Retention(**checked_options("journal", Retention, table))
    if len(paths) != 1:
        raise UsageError("journal needs one path")
    return Path(paths[0]), retention
