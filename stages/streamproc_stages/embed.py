"""Describes keyframes with the network."""

from collections.abc import Sequence
from dataclasses import dataclass

from streamproc import Frame, Pixels, option
from streamproc_stages.neural import NeuralStage
from streamproc_stages.parts import Embedding, Focus


@dataclass(kw_only=True)
class Embedder(NeuralStage):
    """Describe each keyframe: a grid of descriptors at every scale, and one vector for it all."""

    needs = (Pixels, Focus)
    gives = (Embedding,)

    batch_size: int = option(
        0, "Most frames at once. 0 is 8 on CUDA and 1 on a CPU.", least=0, most=256
    )

    def batch_limit(self) -> int:
        return self.batch_size or (8 if self.model.device.type == "cuda" else 1)

    def process(self, frames: Sequence[Frame]) -> list[Embedding]:
        from streamproc_stages.vision.grids import describe, patches_of

        patches = [patches_of(f[Pixels].rgb, f[Focus].regions, f[Focus].thorough) for f in frames]
        sizes = [frame[Pixels].rgb.shape[1::-1] for frame in frames]
        return [
            Embedding(self.model.fingerprint, size, vector=vector, **vars(grids))
            for size, (grids, vector) in zip(sizes, describe(self.model, patches), strict=True)
        ]
