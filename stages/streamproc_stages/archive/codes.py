"""A stored patch is a word, 16 bytes of code, and an id that says when and where it was.

From its high bits down, an id holds the keyframe's number (28 bits), the level (4), the row (11),
the column (12), and for how many keyframes more the patch was followed (8).
"""

from functools import cache
from typing import Any

import faiss
import numpy as np
import torch
from numpy.typing import NDArray

from streamproc_stages.models.compact import CELL_WIDTH
from streamproc_stages.models.devices import choose_precision
from streamproc_stages.models.vocabulary import CODE_BYTES, WORDS, nearest, vocabulary
from streamproc_stages.vision.geometry import Floats
from streamproc_stages.vision.patches import Followed

Ids = NDArray[np.int64]

KEYFRAME, LEVEL, ROW, COLUMN = 35, 31, 20, 8  # each field's lowest bit
SHRINKAGE = 0.92  # of a high cosine, when one side has been coded


def fields(ids: Ids) -> tuple[Ids, Ids, Ids, Ids, Ids]:
    """Keyframes, levels, rows, columns and spans."""
    return ids >> KEYFRAME, ids >> LEVEL & 15, ids >> ROW & 2047, ids >> COLUMN & 4095, ids & 255


def empty_index() -> Any:
    """An inverted file. Words are assigned outside it, so that no file need hold them."""
    index = faiss.IndexIVFPQ(
        faiss.IndexFlatIP(CELL_WIDTH), CELL_WIDTH, WORDS, CODE_BYTES, 8, faiss.METRIC_INNER_PRODUCT
    )
    faiss.copy_array_to_vector(vocabulary()["book"].numpy(), index.pq.centroids)
    index.by_residual, index.is_trained = False, True
    return index


@cache
def _coder() -> Any:
    coder = faiss.ProductQuantizer(CELL_WIDTH, CODE_BYTES, 8)
    faiss.copy_array_to_vector(vocabulary()["book"].numpy(), coder.centroids)
    return coder


@cache
def _words() -> torch.Tensor:
    return vocabulary()["words"].to(choose_precision("auto", torch.device("cpu"))[1])


def words_near(cells: Floats, count: int) -> Ids:
    if not len(cells):
        return np.empty((0, count), np.int64)
    return nearest(torch.from_numpy(cells).to(_words().dtype), _words(), count).numpy()


def encode(patches: Followed) -> tuple[NDArray[np.uint16], Ids, NDArray[np.uint8]]:
    faiss.omp_set_num_threads(1)
    columns, rows, levels = patches.places.T.astype(np.int64)
    ids = (
        patches.first.astype(np.int64) << KEYFRAME
        | levels << LEVEL
        | rows << ROW
        | columns << COLUMN
    )
    words = words_near(patches.cells, 1)[:, 0].astype(np.uint16)
    return words, ids | patches.last - patches.first, _coder().compute_codes(patches.cells)


def decode(codes: NDArray[np.uint8]) -> torch.Tensor:
    return torch.from_numpy(_coder().decode(codes)).to(_words().dtype)
