"""Fit the archive's visual words and its codes, on the salient cells of painted frames.

python -m training.vocabulary ASSETS.npz

Archives that were made with another vocabulary cannot be searched with this one.
"""

import argparse
from pathlib import Path

import faiss
import torch
from safetensors.torch import save_file
from torch.nn import functional as F

from streamproc_stages.models.describer import Describer
from streamproc_stages.models.vocabulary import CODE_BYTES, WEIGHTS, WORDS, nearest
from streamproc_stages.vision.grids import describe
from streamproc_stages.vision.patches import salient
from training.assets import Assets
from training.lookalikes import Lookalikes
from training.painter import Painter
from training.staging import episode

EPISODES, ROUNDS = 110, 8


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("assets", type=Path)
    assets = Assets.load(parser.parse_args().assets)
    model, kin, found = Describer(torch.device("cpu"), "auto"), Lookalikes(assets), []
    for number in range(EPISODES):
        paint = Painter(assets, 7, number)
        for shot in episode(paint, paint, kin, close_ups=False).shots:
            whole = [[(0, 0, *shot.rgb.shape[1::-1])]]
            (grids,) = describe(model, [shot.rgb], whole, thorough=False)  # type: ignore[arg-type]
            found.append(torch.from_numpy(salient(grids, 1024)[0]).float())
    torch.manual_seed(0)
    cells = torch.cat(found)
    cells = cells[torch.randperm(len(cells))]
    words = cells[:WORDS]
    for _ in range(ROUNDS):
        owners = nearest(cells.to(model.dtype), words.to(model.dtype))[:, 0]
        words = F.normalize((words * 1e-3).index_add(0, owners, cells), dim=1)
    coder = faiss.ProductQuantizer(cells.shape[1], CODE_BYTES, 8)
    coder.train(cells[:60_000].numpy())
    book = torch.from_numpy(faiss.vector_to_array(coder.centroids))
    print(
        f"{len(cells)} cells, at cosine {(cells * words[owners]).sum(1).mean():.2f} to their words"
    )
    save_file({"words": words.half(), "book": book}, WEIGHTS)


if __name__ == "__main__":
    main()
