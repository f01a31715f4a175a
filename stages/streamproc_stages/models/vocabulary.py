"""Visual words, and the code book that shrinks a descriptor to a few bytes."""

from functools import cache
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor

from streamproc_stages.models.bank import sortable

WEIGHTS = Path(__file__).parent / "weights" / "vocabulary.safetensors"
WORDS = 16384
CODE_BYTES = 16


@cache
def vocabulary() -> dict[str, Tensor]:
    """`words` (WORDS, 64), and `book`: a product quantiser's centroids, as FAISS lays them out."""
    return load_file(WEIGHTS)


@torch.inference_mode()
def nearest(cells: Tensor, words: Tensor, count: int = 1) -> Tensor:
    """(cells, count): the words that each is most like, best first."""
    pieces = (piece @ words.T for piece in torch.split(cells, 64))
    if count > 1:
        return torch.cat([alike.float().topk(count).indices for alike in pieces])
    # NumPy's argmax is several times faster than torch's. The best scores are positive.
    ranks = (sortable(alike).numpy().argmax(1) for alike in pieces)
    return torch.cat([torch.from_numpy(best) for best in ranks])[:, None]
