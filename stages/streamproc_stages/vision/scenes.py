"""Finds examples that are a whole scene, such as a slide or a view, by their one vector."""

from collections.abc import Sequence

import faiss
import numpy as np

from streamproc_stages.models.describer import Describer
from streamproc_stages.vision.artwork import Artwork
from streamproc_stages.vision.geometry import Floats
from streamproc_stages.vision.grids import SCENE_SIZE


class SceneIndex:
    def __init__(self, model: Describer, artworks: Sequence[Artwork]) -> None:
        pictures = [artwork.draw(SCENE_SIZE, 0).rgb for artwork in artworks]
        vectors = np.stack([model.vector(cells) for cells, _ in model.grids(pictures)])
        self._index = faiss.IndexFlatIP(vectors.shape[1])
        self._index.add(vectors)

    def search(self, vector: Floats, least: float) -> list[int]:
        """The examples whose vectors have a cosine above `least` with `vector`."""
        faiss.omp_set_num_threads(1)  # applies to the calling thread only
        return sorted(self._index.range_search(vector[None], least)[2].tolist())
