"""The two stages that end a line which feeds an archive."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamproc import BatchStage, End, Frame, Item, Note, Part, Pixels, StreamStage, option
from streamproc_stages.parts import Embedding, Focus

MOST_KEYFRAMES = 256  # in a shard; a patch's span must fit in a byte


@dataclass(frozen=True, eq=False)
class Patches(Part):
    cells: NDArray[np.float16]
    places: NDArray[np.int16]
    vector: NDArray[np.float32]
    """Of the whole frame. Empty if little has changed."""


@dataclass(frozen=True, eq=False)
class Shard(Note):
    """A stretch of one source, ready to be stored."""

    end: float
    keyframes: tuple[tuple[float, int, int, int, int], ...]
    """Each one's time, and its working and displayed sizes."""
    words: NDArray[np.uint16]
    ids: NDArray[np.int64]
    """As in `codes`, with keyframes counted from the shard's first."""
    codes: NDArray[np.uint8]
    scenes: NDArray[np.int64]
    """The keyframes that have one of `vectors`."""
    vectors: NDArray[np.float16]


@dataclass(kw_only=True)
class PatchPicker(BatchStage):
    """Keep a keyframe's most salient cells, and its vector, for an archive."""

    needs = (Embedding, Focus)
    gives = (Patches,)
    stays_with_previous = True

    most: int = option(
        1536, "Cells for each keyframe; twice that for a still.", least=16, most=16384
    )

    def process(self, frames: Sequence[Frame]) -> list[Patches]:
        from streamproc_stages.vision.patches import salient

        results = []
        for frame in frames:
            embedding, most = frame[Embedding], self.most * (2 if frame[Focus].thorough else 1)
            results.append(
                Patches(*salient(embedding.grids(), most), embedding.vectors[:1].ravel())
            )
        return results


@dataclass(kw_only=True)
class Sharder(StreamStage):
    """Follow patches through time, and code each once, as a visual word with a time span."""

    needs = (Patches, Pixels, Focus)

    seconds: float = option(60.0, "Video in a shard: what a crash can cost.", least=0)
    follow: bool = option(True, "False stores every patch of every keyframe.")

    _keyframes: list[Any] = field(default_factory=list, init=False)
    _vectors: dict[int, NDArray[np.float32]] = field(default_factory=dict, init=False)
    _follower: Any = field(default=None, init=False)

    def on_frame(self, frame: Frame) -> Iterator[Item]:
        from streamproc_stages.vision.patches import PatchFollower

        patches, pixels, number = frame[Patches], frame[Pixels], len(self._keyframes)
        if self._follower is None:
            self._follower = PatchFollower(self.follow)
        size = pixels.rgb.shape[1::-1]
        self._follower.add(number, patches.cells, patches.places, frame[Focus].regions)
        self._keyframes.append((frame.time, *size, *pixels.displayed))
        if len(patches.vector):
            self._vectors[number] = patches.vector
        if frame.time - self._keyframes[0][0] >= self.seconds or number + 1 == MOST_KEYFRAMES:
            yield from self._close(frame.time)
        yield frame

    def on_end(self, end: End) -> Iterator[Item]:
        return self._close(self._keyframes[-1][0]) if self._keyframes else iter(())

    def _close(self, end: float) -> Iterator[Shard]:
        from streamproc_stages.archive.codes import encode

        scenes = np.array(list(self._vectors), np.int64)
        vectors = np.array(list(self._vectors.values()), np.float16)
        yield Shard(
            end, tuple(self._keyframes), *encode(self._follower.followed()), scenes, vectors
        )
        self._keyframes, self._vectors, self._follower = [], {}, None
