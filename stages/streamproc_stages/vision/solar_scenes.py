"""The published SOLAR as the model of scenes."""

import hashlib
from collections.abc import Sequence

import numpy as np
import torch

from streamproc_stages.models.batches import batches
from streamproc_stages.models.solar import SCALES, Solar
from streamproc_stages.vision.geometry import Bytes, Floats
from streamproc_stages.vision.grids import Grids
from streamproc_stages.vision.scenes import Tiles, resized

# The four corners and the middle, as shares of the frame's sides.
_TILES = np.array(
    [[x, y, x + 0.6, y + 0.6] for x, y in [(0, 0), (0.4, 0), (0, 0.4), (0.4, 0.4), (0.2, 0.2)]]
)
_MOST_ELONGATED = 3


class SolarScenes:
    alike = 0.3

    def __init__(
        self, network: Solar, device: torch.device, dtype: torch.dtype, lines: int
    ) -> None:
        digest = hashlib.blake2b(network.whiten.weight.numpy().tobytes(), digest_size=8)
        self.fingerprint = f"{digest.hexdigest()}-{lines}"
        network.to(device).features.to(dtype, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._network, self._device, self._lines = network, device, lines

    def vectors(self, pictures: Sequence[Bytes]) -> Floats:
        return self._run([self._at_size(picture) for picture in pictures], SCALES)

    def tiles(self, frames: Sequence[Bytes], grids: Sequence[Grids]) -> list[Tiles]:
        crops = []
        for frame in map(self._at_size, frames):
            for x0, y0, x1, y1 in _TILES * np.tile(frame.shape[1::-1], 2):
                crops.append(frame[int(y0) :, int(x0) :][: round(y1 - y0), : round(x1 - x0)])
        tiles = self._run(crops, (1,)).reshape(len(frames), len(_TILES), -1)
        vectors = np.concatenate([self.vectors(frames)[:, None], tiles], axis=1)
        boxes = [np.vstack([[0, 0, 1, 1], _TILES]) * np.tile(f.shape[1::-1], 2) for f in frames]
        return list(map(Tiles, vectors, boxes))

    def _at_size(self, rgb: Bytes) -> Bytes:
        sides = rgb.shape[:2]
        return resized(rgb, self._lines / max(min(sides), max(sides) / _MOST_ELONGATED))

    @torch.inference_mode()
    def _run(self, pictures: Sequence[Bytes], scales: tuple[float, ...]) -> Floats:
        vectors = np.empty((len(pictures), self._network.whiten.out_features), np.float32)
        for members, batch in batches(pictures, self._device):
            vectors[members] = self._network(batch, scales).cpu().numpy()
        return vectors
