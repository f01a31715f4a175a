"""What the stages that run the network have in common."""

import hashlib
import re
from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING, Generic, Literal, TypeVar
from weakref import WeakValueDictionary

from streamproc import BatchStage, Frame, Part, Queries, UsageError, content_id, option

if TYPE_CHECKING:
    from streamproc_stages.models.describer import Describer
    from streamproc_stages.vision.scenes import SceneModel

T = TypeVar("T")
_WEIGHTS = Path(__file__).parent / "models" / "weights"
_HELD = 4  # sets of queries
_loading = Lock()


@dataclass(kw_only=True)
class NeuralStage(BatchStage):
    """Imports torch in `open`, so that checking a line, or being its runner, does not."""

    device: str = option("auto", "auto, cpu, cuda or cuda:N.", shared=True, local=True)
    precision: Literal["auto", "float32", "bfloat16", "float16", "int8"] = option(
        "auto",
        "auto is float16 on CUDA, and the fastest that the CPU has otherwise.",
        shared=True,
        local=True,
    )
    threads: int = option(
        1, "CPU threads for each replica.", least=1, most=1024, shared=True, local=True
    )
    batch_size: int = option(
        0,
        "Most frames at once. 0 is 16 on CUDA and 1 on a CPU.",
        least=0,
        most=256,
        shared=True,
        local=True,
    )

    def __post_init__(self) -> None:
        if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", self.device):
            raise ValueError(f"device must be auto, cpu, cuda or cuda:N, not {self.device!r}")

    def weights_id(self) -> str | None:
        return f"solar-compact:{_digest(*sorted(_WEIGHTS.glob('*.safetensors')))}"

    def open(self) -> None:
        with _loading:
            import torch

            torch.set_num_threads(self.threads)
            self.network = _load(self.device, self.precision)

    def batch_limit(self) -> int:
        return self.batch_size or (16 if self.network.device.type == "cuda" else 1)

    def process(self, frames: Sequence[Frame]) -> Sequence[Part]:
        import torch

        try:
            return self.infer(frames)
        except torch.OutOfMemoryError as error:
            raise MemoryError(f"{self.network.device} is out of memory") from error

    @abstractmethod
    def infer(self, frames: Sequence[Frame]) -> Sequence[Part]: ...


@dataclass(kw_only=True)
class SceneStage(NeuralStage):
    """A stage that also needs the model that gives a whole picture one vector."""

    model: Literal["solar-compact", "solar"] = option(
        "solar-compact",
        "What gives a scene its vector. Grids are always solar-compact's.",
        shared=True,
    )
    weights: str = option("", "For solar: a file, a URL, or `download`.", shared=True, local=True)
    solar_lines: int = option(
        576, "The shorter side at which solar sees a picture.", least=64, most=2160, shared=True
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.weights and self.model != "solar":
            raise ValueError("weights are for the solar model: choose that too")

    def weights_id(self) -> str | None:
        solar = self._solar_id()
        return None if solar is None else f"{super().weights_id()}{solar}"

    def descriptors_id(self) -> str | None:
        """Names all that an archive's descriptors depend on."""
        own = _digest(_WEIGHTS / "solar-compact.safetensors", _WEIGHTS / "vocabulary.safetensors")
        if (solar := self._solar_id()) is None:
            return None
        return f"solar-compact:{own}" + (f"{solar}@{self.solar_lines}" if solar else "")

    def _solar_id(self) -> str | None:
        if self.model != "solar":
            return ""
        if self.weights == "download" or "://" in self.weights:
            return f"+solar:{content_id(self.weights.partition('?')[0])}"
        return f"+solar:{_digest(Path(self.weights))}" if Path(self.weights).is_file() else None

    def open(self) -> None:
        super().open()
        with _loading:
            self.scenes = _load_scenes(self.network, self.model, self.weights, self.solar_lines)
        self.fingerprint = f"{self.network.fingerprint}/{self.scenes.fingerprint}"


@cache
def _digest(*files: Path) -> str:
    digest = hashlib.sha256()
    for file in files:
        digest.update(file.read_bytes())
    return digest.hexdigest()[:16]


@cache
def _load_scenes(network: "Describer", model: str, weights: str, lines: int) -> "SceneModel":
    if model == "solar-compact":
        from streamproc_stages.vision.scenes import CompactScenes

        return CompactScenes(network)
    from streamproc_stages.models.checkpoint import load_solar
    from streamproc_stages.vision.solar_scenes import SolarScenes

    try:
        return SolarScenes(load_solar(weights), network.device, network.dtype, lines)
    except ValueError as error:
        raise UsageError(str(error)) from None


@cache
def _load(device_name: str, precision: str) -> "Describer":
    from streamproc_stages.models.describer import Describer
    from streamproc_stages.models.devices import choose_device

    try:
        return Describer(choose_device(device_name), precision)
    except ValueError as error:
        raise UsageError(str(error)) from None


class Prepared(Generic[T]):
    """What a stage makes of a set of queries, made once for all the replicas in a process."""

    def __init__(self, prepare: Callable[..., T]) -> None:
        self._prepare = prepare
        self._lock = Lock()
        self._made: WeakValueDictionary[tuple[object, ...], T] = WeakValueDictionary()

    def get(self, queries: Queries, held: list[T], *models: object) -> T:
        """`prepare(queries, *models)`. It is forgotten once it is in no caller's `held`.

        That keeps the last few, since sources and runners change their queries at different times.
        """
        with self._lock:
            made = self._made.get((queries.key, *models))
            if made is None:
                made = self._made[queries.key, *models] = self._prepare(queries, *models)
        held[:] = [made, *(other for other in held if other is not made)][:_HELD]
        return made
