"""Checks a line of stages, their options and their placement, before anything starts."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from itertools import takewhile

from streamproc.core.errors import UsageError, unknown
from streamproc.core.frame import Part
from streamproc.core.library import Library
from streamproc.core.options import Value, checked_options, option, options_of
from streamproc.core.queries import Queries
from streamproc.core.registry import StageSpec, stage_type
from streamproc.core.stage import BatchStage, Source, StreamStage
from streamproc.runtime.plan import Group, Plan

DEFAULT_LINE = ("decode", "sample", "embed", "match", "verify", "track")
INDEX_LINE = ("decode", "sample", "embed", "patches", "shard")
MOST_THREADS = 8  # beyond this, replicas in one process mostly wait for the GIL
MOST_PROCESSES = 256

Options = Mapping[str, Mapping[str, object]]
Workers = Mapping[str, int | Mapping[str, float]]


@dataclass(frozen=True, kw_only=True)
class Replicas:
    replicas: int = option(1, "How many processes, or actors on Ray.", least=0, most=MOST_PROCESSES)
    cpus: float = option(1.0, "Cores for each, on Ray.", least=0)
    gpus: float = option(0.0, "GPUs for each, on Ray.", least=0)

    @classmethod
    def of(cls, label: str, given: object) -> "Replicas":
        table = given if isinstance(given, Mapping) else {"replicas": given}
        return cls(**checked_options(label, cls, table))


def make_plan(names: Sequence[str], options: Options, workers: Workers) -> Plan:
    source_of(names, options)
    specs = configure(names, options)
    before = tuple(takewhile(lambda spec: issubclass(spec.type, StreamStage), specs[1:]))
    rest = specs[1 + len(before) :]
    batch = tuple(takewhile(lambda spec: issubclass(spec.type, BatchStage), rest))
    after = tuple(rest[len(batch) :])
    for spec in after:
        if not issubclass(spec.type, StreamStage):
            raise UsageError(
                f"stage {spec.name!r} is out of place: a line is one source, then stream stages, "
                "then batch stages, then stream stages"
            )
    _check_parts(specs)
    return Plan(specs[0], before, _groups(batch, after, workers), after)


def hosted_by_worker(
    asked: Sequence[str], names: Sequence[str], options: Options
) -> list[StageSpec]:
    """The stages `asked` for, each with those that stay with it."""
    if "verify" in names and "faces" not in names and find_spec("skimage"):
        names = with_faces(names)  # a runner's queries may call for it
    if "embed" in names and "patches" not in names:
        names = with_archive(names)  # and its file for this
    groups = make_plan(names, options, dict.fromkeys(asked, 1)).groups
    return [spec for group in groups if group.stages[0].name in asked for spec in group.stages]


def with_faces(names: Sequence[str]) -> list[str]:
    after = list(names).index("verify") + 1
    return [*names[:after], "faces", *names[after:]]


def with_archive(names: Sequence[str]) -> list[str]:
    after = list(names).index("embed") + 1
    return [*names[:after], "patches", *names[after:], "shard"]


def library(**options: object) -> Library:
    found: Library = configure(["archive"], {"archive": options})[0].build()
    return found


def source_of(names: Sequence[str], options: Options) -> Source:
    if not names or not issubclass(stage_type(names[0]), Source):
        raise UsageError("a line of stages starts with a source, such as decode")
    source: Source = configure(names[:1], {names[0]: options.get(names[0], {})})[0].build()
    return source


def cores() -> int:
    """How many this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def configure(names: Sequence[str], options: Options) -> list[StageSpec]:
    """Each stage with its checked options, its own and those shared by other stages."""
    if len(set(names)) < len(names):
        raise UsageError("a stage can be in the line only once")
    declared = {name: options_of(stage_type(name)) for name in names}
    values: dict[str, dict[str, Value]] = {name: {} for name in names}
    for name, settings in options.items():
        if name not in declared:
            raise unknown("stage", name, names)
        for key, value in checked_options(name, stage_type(name), settings).items():
            sharing = [n for n in names if key in declared[n] and declared[n][key].shared]
            for target in sharing if name in sharing else [name]:
                if values[target].setdefault(key, value) != value:
                    raise UsageError(f"{', '.join(sharing)} share {key}: give it one value")
    specs = [StageSpec(name, values[name]) for name in names]
    for spec in specs:
        spec.build()  # runs the stage's own checks
    return specs


def _check_parts(specs: Sequence[StageSpec]) -> None:
    given: set[type[Part]] = {Queries}
    for spec in specs:
        if missing := [kind.__name__ for kind in spec.type.needs if kind not in given]:
            raise UsageError(
                f"stage {spec.name!r} needs {' and '.join(missing)}, which no stage before it gives"
            )
        given.update(spec.type.gives)


def _groups(
    batch: Sequence[StageSpec], after: Sequence[StageSpec], workers: Workers
) -> tuple[Group, ...]:
    for name in workers.keys() - (names := [spec.name for spec in batch]):
        raise unknown("batch stage", name, names)
    placed = {name: Replicas.of(f"workers.{name}", given) for name, given in workers.items()}
    # Later groups do many small steps, and more threads of those would only fight over the GIL.
    first, later = min(cores(), MOST_THREADS), max(min(cores(), MOST_THREADS) // 2, 1)
    starts = [
        k
        for k, spec in enumerate(batch)
        if k == 0 or spec.name in workers or not spec.build().stays_with_previous
    ]
    return tuple(
        Group(
            stages=tuple(batch[start:stop]),
            in_processes=batch[start].name in workers,
            # On two cores, a second thread that is awake takes time from the decoder.
            fills_up=batch[start].name not in workers and cores() <= 2,
            wanted=frozenset(k for spec in [*batch[stop:], *after] for k in spec.type.needs),
            **vars(placed.get(batch[start].name, Replicas(replicas=later if start else first))),
        )
        for start, stop in zip(starts, [*starts[1:], len(batch)], strict=False)
    )
