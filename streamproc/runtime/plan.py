"""A checked line of stages, and where each runs."""

from dataclasses import dataclass
from functools import cached_property

from streamproc.core.frame import Part
from streamproc.core.registry import StageSpec

Kinds = frozenset[type[Part]]


@dataclass(frozen=True)
class Group:
    """Adjacent batch stages that one kind of worker hosts."""

    stages: tuple[StageSpec, ...]
    replicas: int
    in_processes: bool
    wanted: Kinds
    """Parts that later stages need. Nothing else comes back from the worker."""

    @property
    def name(self) -> str:
        return "+".join(spec.name for spec in self.stages)

    @cached_property
    def needs(self) -> Kinds:
        """Parts that must be sent to the worker."""
        needs: Kinds = frozenset()
        for spec in reversed(self.stages):
            needs = needs.difference(spec.type.gives).union(spec.type.needs)
        return needs


@dataclass(frozen=True)
class Plan:
    source: StageSpec
    before: tuple[StageSpec, ...]
    """Stream stages ahead of the batch stages."""
    groups: tuple[Group, ...]
    after: tuple[StageSpec, ...]

    @property
    def names(self) -> list[str]:
        """Of the whole line, in order."""
        batch = [spec for group in self.groups for spec in group.stages]
        return [spec.name for spec in (self.source, *self.before, *batch, *self.after)]
