"""A checked line of stages, and where each runs."""

from dataclasses import dataclass, replace
from functools import cached_property

from streamproc.core.frame import Box, Frame, Part
from streamproc.core.registry import StageSpec
from streamproc.core.stage import BatchStage
from streamproc.transport.endpoints import Address

Kinds = frozenset[type[Part]]


@dataclass(frozen=True)
class Group:
    """Adjacent batch stages that one kind of worker hosts."""

    stages: tuple[StageSpec, ...]
    replicas: int
    """How many the runner starts itself. Others may join."""
    in_processes: bool
    wanted: Kinds
    """Parts that later stages need. Nothing else comes back from the worker."""
    fills_up: bool = False
    """Whether the busiest thread with room is preferred, while no other machine helps."""
    gpus: float = 0
    cpus: float = 1
    """What each replica needs, for Ray."""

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

    @cached_property
    def orders(self) -> dict[str, list[str]]:
        """The fields of a call that say what to do."""
        wanted = [k.__name__ for spec in self.stages for k in spec.type.gives if k in self.wanted]
        return {"stages": [spec.name for spec in self.stages], "wanted": wanted}

    def giving(self, kind: type[Part]) -> "Group | None":
        """Only those of its stages that give `kind`."""
        givers = tuple(spec for spec in self.stages if kind in spec.type.gives)
        return replace(self, stages=givers, wanted=frozenset([kind])) if givers else None

    def applies_to(self, frame: Frame) -> bool:
        return any(all(kind in frame for kind in spec.type.needs) for spec in self.stages)

    def reads(self, frame: Frame) -> list[Box] | None:
        """The boxes of the picture that its stages would look at, or None for all."""
        boxes = self._only_stage.reads(frame) if self._only_stage else None
        return None if boxes is None else list(boxes)

    def foregone(self, frame: Frame) -> Part | None:
        """What a worker would add to the frame, if that is known without asking one."""
        return self._only_stage.foregone(frame) if self._only_stage else None

    @cached_property
    def _only_stage(self) -> BatchStage | None:
        """The runner's own copy, which is never opened."""
        return self.stages[0].build() if len(self.stages) == 1 else None


@dataclass(frozen=True)
class Plan:
    source: StageSpec
    before: tuple[StageSpec, ...]
    """Stream stages ahead of the batch stages."""
    groups: tuple[Group, ...]
    after: tuple[StageSpec, ...]
    listen: Address | None = None
    """Where other workers may join."""
    jpeg: int = 0
    """The quality at which pictures are sent to those, or 0 for no loss."""

    @property
    def specs(self) -> list[StageSpec]:
        """The whole line, in order."""
        batch = [spec for group in self.groups for spec in group.stages]
        return [self.source, *self.before, *batch, *self.after]

    @property
    def needs(self) -> Kinds:
        return frozenset(kind for spec in self.specs for kind in spec.type.needs)
