"""A pipeline that has been checked and loaded."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from streamproc.core.errors import UsageError, unknown
from streamproc.core.options import checked_options, option
from streamproc.core.queries import Queries
from streamproc.core.registry import StageSpec, stage_type
from streamproc.core.stage import Input, Sink, Source
from streamproc.launch.inputs import Inputs
from streamproc.launch.line import Replicas
from streamproc.launch.queries import check_count
from streamproc.runtime.courier import sink_name
from streamproc.runtime.plan import Plan
from streamproc.store.retention import Retention


@dataclass(frozen=True, kw_only=True)
class Http:
    port: int = option(0, "0 for any that is free.", least=0, most=65535)
    host: str = option("127.0.0.1", "0.0.0.0 for every interface.")

    @classmethod
    def of(cls, given: object) -> "Http":
        return cls(
            **checked_options("http", cls, given if isinstance(given, Mapping) else {"port": given})
        )


@dataclass(frozen=True)
class Setup:
    plan: Plan
    reader: Source
    sources: Inputs
    queries: Queries
    sinks: Sequence[StageSpec]
    journal: Path | None
    retention: Retention
    http: Http | None
    runners: Replicas | None
    archive: Path | None

    def __post_init__(self) -> None:
        check_count(sum(len(query.pictures) for query in self.queries))
        names = [source.name for source in self.inputs]
        if len(set(names)) < len(names):
            raise UsageError("two sources have the same name")
        if any(q.face for q in self.queries) and "faces" not in [s.name for s in self.plan.specs]:
            raise UsageError("a query sets face: put the faces stage in the line")

    @property
    def inputs(self) -> list[Input]:
        return [source for own in self.sources.values() for source in own]

    def needs_a_restart(self, other: "Setup") -> str | None:
        """The key under which they differ in something that cannot change while running."""
        pairs = {
            "stages": (self.plan.specs, other.plan.specs),
            "workers": (self.plan.groups, other.plan.groups),
            "journal (which the first sink needs)": (self.journal, other.journal or self.journal),
            "archive": (self.archive, other.archive),
            "http": (self.http, other.http),
            "runners": (self.runners, other.runners),
        }
        return next((key for key, (ours, theirs) in pairs.items() if ours != theirs), None)


def check_expectations(queries: Queries, sources: Inputs) -> None:
    names = {*sources, *(source.name for own in sources.values() for source in own)}
    for query in queries:
        for name in set(query.absent_on) - names:
            raise UsageError(f"query {query.name!r}: absent_on: {unknown('source', name, names)}")


def sink_specs(entries: Sequence[Mapping[str, object]]) -> list[StageSpec]:
    specs: dict[str, StageSpec] = {}
    for entry in entries:
        options = dict(entry)
        if not isinstance(use := options.pop("use", None), str) or not issubclass(
            stage_type(use), Sink
        ):
            raise UsageError('each of sinks is a table such as { use = "webhook", url = "..." }')
        spec = StageSpec(use, checked_options(use, stage_type(use), options))
        spec.build()
        if specs.setdefault(sink_name(spec), spec) is not spec:
            raise UsageError(f"two sinks are called {sink_name(spec)!r}: give each a name")
    return list(specs.values())
