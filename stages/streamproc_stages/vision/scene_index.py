"""Searches the examples' scene vectors with FAISS."""

from threading import Lock

import faiss
import numpy as np
import torch

from streamproc_stages.vision.geometry import Floats

_WORTH_A_GPU = 1 << 19  # numbers in the index; a smaller one is searched in under a millisecond


class SceneIndex:
    def __init__(self, vectors: Floats, alike: float, device: torch.device) -> None:
        self._alike = alike
        self._index: faiss.Index = faiss.IndexFlatIP(vectors.shape[1])
        self._lock = Lock()  # an index on a GPU takes one search at a time
        if device.type == "cuda" and vectors.size >= _WORTH_A_GPU and faiss.get_num_gpus():
            resources = faiss.StandardGpuResources()
            resources.setTempMemory(64 << 20)
            self._index = faiss.index_cpu_to_gpu(resources, device.index or 0, self._index)
        self._index.add(vectors)

    def search(self, vectors: Floats) -> dict[int, int]:
        """For each picture that is like any of `vectors`, which of them it is most like."""
        faiss.omp_set_num_threads(1)  # applies to the calling thread only
        with self._lock:
            cosines, pictures = self._index.search(vectors, self._index.ntotal)
        alike = sorted(map(tuple, np.argwhere(cosines > self._alike)), key=cosines.__getitem__)
        return {int(pictures[at]): int(at[0]) for at in alike}
