"""Everything that describes a run, from the API, the command line or a pipeline file."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from streamproc.core.errors import UsageError
from streamproc.core.queries import DEFAULT_THRESHOLD
from streamproc.core.stage import Input, Source
from streamproc.launch.line import DEFAULT_LINE, Options, make_plan, source_of
from streamproc.launch.queries import Location, Locations, QueryArguments, as_list, load_queries
from streamproc.runtime.run import Run

Sources = Locations | Mapping[str, Location]


@dataclass(frozen=True)
class Job:
    sources: Sources
    queries: QueryArguments
    threshold: float = DEFAULT_THRESHOLD
    workers: Mapping[str, int] = field(default_factory=dict)
    options: Options = field(default_factory=dict)
    stages: Sequence[str] = DEFAULT_LINE

    def prepare(self) -> Run:
        """Check everything that can be checked without starting."""
        stages = list(self.stages)
        reader = source_of(stages, self.options)
        queries = load_queries(self.queries, self.threshold, reader)
        if any(query.face for query in queries) and "faces" not in stages:
            if "verify" not in stages:
                raise UsageError("a query sets face: put the faces stage in the line")
            stages.insert(stages.index("verify") + 1, "faces")
        return Run(make_plan(stages, self.options, self.workers), self._inputs(reader), queries)

    def _inputs(self, reader: Source) -> list[Input]:
        if isinstance(self.sources, Mapping):
            inputs = [
                replace(found, name=name + found.name.removeprefix(location.rstrip("/")))
                if found.location != location
                else replace(found, name=name)
                for name, given in self.sources.items()
                for location in as_list(given)
                for found in reader.inputs(location)
            ]
        else:
            inputs = [found for given in as_list(self.sources) for found in reader.inputs(given)]
        if not inputs:
            raise UsageError("give at least one source")
        # URLs that differ only in a secret are masked to one name, so number them.
        named: dict[str, Input] = {}
        for found in dict.fromkeys(inputs):
            name, count = found.name, 1
            while name in named:
                count += 1
                name = f"{found.name} ({count})"
            named[name] = replace(found, name=name)
        return list(named.values())
