"""What the stages that run the network have in common."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from threading import Lock
from typing import TYPE_CHECKING, Generic, Literal, TypeVar
from weakref import WeakValueDictionary

from streamproc import BatchStage, Queries, UsageError, option

if TYPE_CHECKING:
    from streamproc_stages.models.describer import Describer

T = TypeVar("T")
_loading = Lock()


@dataclass(kw_only=True)
class NeuralStage(BatchStage):
    """Imports torch in `open`, so that checking a line, or being its runner, does not."""

    device: str = option("auto", "auto, cpu, cuda or cuda:N.", shared=True)
    precision: Literal["auto", "float32", "bfloat16", "float16"] = option(
        "auto", "auto is float16 on CUDA, and bfloat16 on a CPU that has it.", shared=True
    )
    threads: int = option(1, "CPU threads for each replica.", least=1, most=1024, shared=True)

    def __post_init__(self) -> None:
        if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", self.device):
            raise ValueError(f"device must be auto, cpu, cuda or cuda:N, not {self.device!r}")

    def open(self) -> None:
        with _loading:
            import torch

            torch.set_num_threads(self.threads)
            self.model = _load(self.device, self.precision)


@cache
def _load(device_name: str, precision: str) -> "Describer":
    from streamproc_stages.models.describer import Describer
    from streamproc_stages.models.devices import choose_device, choose_dtype

    try:
        device = choose_device(device_name)
    except ValueError as error:
        raise UsageError(str(error)) from None
    return Describer(device, choose_dtype(precision, device))


class Prepared(Generic[T]):
    """What a stage makes of a set of queries, made once for all the replicas in a process."""

    def __init__(self, prepare: Callable[["Describer", Queries], T]) -> None:
        self._prepare = prepare
        self._lock = Lock()
        self._made: WeakValueDictionary[tuple[int, str], T] = WeakValueDictionary()

    def get(self, model: "Describer", queries: Queries) -> T:
        """It is forgotten once no caller holds it."""
        with self._lock:
            made = self._made.get((id(model), queries.key))
            if made is None:
                made = self._made[id(model), queries.key] = self._prepare(model, queries)
            return made
