"""Checks a line of stages, their options and their placement, before anything starts."""

import os
from collections.abc import Mapping, Sequence
from itertools import takewhile

from streamproc.core.errors import UsageError, unknown
from streamproc.core.frame import Part
from streamproc.core.options import Value, options_of
from streamproc.core.queries import Queries
from streamproc.core.registry import StageSpec, stage_type
from streamproc.core.stage import BatchStage, Source, StreamStage
from streamproc.runtime.plan import Group, Plan

DEFAULT_LINE = ("decode", "sample", "embed", "match", "verify", "track")
MOST_THREADS = 8  # beyond this, replicas in one process mostly wait for the GIL
MOST_PROCESSES = 256

Options = Mapping[str, Mapping[str, object]]


def make_plan(names: Sequence[str], options: Options, workers: Mapping[str, int]) -> Plan:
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
        for key, given in settings.items():
            if key not in declared[name]:
                raise unknown(f"{name} option", key, declared[name])
            value = declared[name][key].checked(f"{name}.{key}", given)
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
    batch: Sequence[StageSpec], after: Sequence[StageSpec], workers: Mapping[str, int]
) -> tuple[Group, ...]:
    for name, count in workers.items():
        if name not in (names := [spec.name for spec in batch]):
            raise unknown("batch stage", name, names)
        if not isinstance(count, int) or not 1 <= count <= MOST_PROCESSES:
            raise UsageError(f"workers for {name} must be 1 to {MOST_PROCESSES}, not {count!r}")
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
            replicas=workers.get(batch[start].name, later if start else first),
            in_processes=batch[start].name in workers,
            wanted=frozenset(k for spec in [*batch[stop:], *after] for k in spec.type.needs),
        )
        for start, stop in zip(starts, [*starts[1:], len(batch)], strict=False)
    )
