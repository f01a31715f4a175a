"""A worker's batch stages, and how it answers calls with them."""

from collections.abc import Sequence
from time import perf_counter
from typing import Any

from streamproc.core.errors import StageError, UsageError, describe
from streamproc.core.frame import Frame
from streamproc.core.registry import StageSpec
from streamproc.core.stage import BatchStage
from streamproc.transport import wire
from streamproc.transport.protocol import Message


class Host:
    def __init__(self, specs: Sequence[StageSpec]) -> None:
        self._stages: dict[str, BatchStage] = {}
        for spec in specs:
            try:
                self._stages[spec.name] = spec.build()
                self._stages[spec.name].open()
            except Exception as error:
                kind = UsageError if isinstance(error, UsageError) else StageError
                raise kind(f"{spec.name}: {describe(error)}") from error
        self.limit = max(stage.batch_limit() for stage in self._stages.values())

    def answer(self, calls: list[Message], frames: list[Frame]) -> list[list[Any]]:
        """An encoded reply to each call."""
        try:
            return [wire.encode(reply) for reply in self._process(calls, frames)]
        except Exception as error:
            if len(calls) == 1:
                return [
                    wire.encode({"type": "reply", "id": calls[0]["id"], "error": describe(error)})
                ]
            if isinstance(error.__cause__, MemoryError):
                self.limit = len(calls) // 2
        # One bad frame must not fail the others. Outside the handler, whose traceback holds memory.
        half = len(calls) // 2
        return self.answer(calls[:half], frames[:half]) + self.answer(calls[half:], frames[half:])

    def _process(self, calls: list[Message], frames: list[Frame]) -> list[Message]:
        begun = perf_counter()
        frames = [
            frame.add(*(part.unpacked() for part in frame.parts.values())) for frame in frames
        ]
        replies = [{"type": "reply", "id": call["id"], "seconds": {}} for call in calls]
        for name, stage in self._stages.items():
            chosen = [
                k
                for k, frame in enumerate(frames)
                if name in calls[k]["stages"] and all(kind in frame for kind in stage.needs)
            ]
            started = perf_counter()
            try:
                results = stage.process([frames[k] for k in chosen]) if chosen else []
                for k, part in zip(chosen, results, strict=True):
                    frames[k] = frames[k].add(part)
                    replies[k]["seconds"][name] = (perf_counter() - started) / len(chosen)
            except Exception as error:
                raise StageError(f"stage {name} failed: {describe(error)}") from error
        for call, frame, reply in zip(calls, frames, replies, strict=True):
            reply["parts"] = [p for k, p in frame.parts.items() if k.__name__ in call["wanted"]]
            reply["took"] = perf_counter() - begun
        return replies
