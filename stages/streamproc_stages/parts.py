"""The parts that the built-in stages pass to each other."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from streamproc import Box, Frame, Part

if TYPE_CHECKING:
    from streamproc_stages.vision.grids import Grids


@dataclass(frozen=True)
class Focus(Part):
    """What is worth examining in a keyframe."""

    regions: tuple[Box, ...]
    """In working pixels. Outside them, the picture is as it was when last examined."""
    thorough: bool = False
    """True for a still image, which gets one chance."""
    number: int = 0
    """Counts the source's keyframes."""


@dataclass(frozen=True, eq=False)
class Skipped(Part):
    """Frames since the previous keyframe, oldest first, with `Decoded`. Stays in the runner."""

    frames: tuple[Frame, ...]

    @property
    def nbytes(self) -> int:
        return sum(frame.nbytes for frame in self.frames)


@dataclass(frozen=True, eq=False)
class Embedding(Part):
    """A keyframe's descriptors. `cells` to `scene` are as in `vision.grids.Grids`."""

    model: str
    """Fingerprint of the weights."""
    cells: Any
    """(cells, width): a tensor on the worker's device, or an array after crossing the wire."""
    salience: Any
    layout: NDArray[np.float64]
    scene: int
    vectors: NDArray[np.float32]
    """(n, width): one vector for each of `tiles`."""
    tiles: NDArray[np.float64]
    """(n, 4): boxes in working pixels, the whole frame first. None if little has changed."""

    def grids(self) -> "Grids":
        import torch

        from streamproc_stages.vision.grids import Grids

        return Grids(
            torch.as_tensor(self.cells), torch.as_tensor(self.salience), self.layout, self.scene
        )

    def for_wire(self) -> "Embedding":
        if isinstance(self.cells, np.ndarray):
            return self
        cells, salience = (tensor.float().cpu().numpy() for tensor in (self.cells, self.salience))
        return replace(self, cells=cells, salience=salience)


@dataclass(frozen=True, eq=False)
class Candidate(Part):
    """A place where a query may be. The fields are as in `Sighting`."""

    query: str
    example: int
    outline: NDArray[np.float64]


@dataclass(frozen=True)
class Candidates(Part):
    items: tuple[Candidate, ...]
    hold: float = 1.0
    """The share of its query's threshold from which a sighting is of use."""


@dataclass(frozen=True)
class Hints(Part):
    """Candidates that are known beforehand. Their frame is a keyframe, whatever has changed."""

    items: tuple[Candidate, ...]
