"""Write the shipped weights: the trunk, the head, and descriptors of ordinary clutter.

python -m training.export ASSETS.npz TRUNK.pt HEAD.pt
"""

import argparse
from pathlib import Path

import torch
from safetensors.torch import save_file

from streamproc_stages.models.compact import SolarCompact
from streamproc_stages.models.describer import WEIGHTS
from streamproc_stages.models.int8 import measure_ranges
from training.assets import Assets
from training.pairs import Pairs

BACKGROUND_CELLS = 4096
_BATCHES = 32


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("assets", "trunk", "head"):
        parser.add_argument(name, type=Path)
    args = parser.parse_args()
    torch.manual_seed(0)
    network = SolarCompact().eval()
    network.trunk.load_state_dict(torch.load(args.trunk)["model"])
    network.head.load_state_dict(torch.load(args.head)["model"])

    pairs, background = Pairs(Assets.load(args.assets, held_out=True), seed=1), []
    for step in range(_BATCHES):
        cells, salience = network.trunk(pairs[step].sightings)
        chosen = salience.flatten().sigmoid().sqrt().multinomial(BACKGROUND_CELLS // _BATCHES)
        background.append(cells.flatten(0, 2)[chosen])
    shuffled = torch.cat(background)[torch.randperm(BACKGROUND_CELLS)]
    state = {name: tensor.contiguous() for name, tensor in network.state_dict().items()}
    ranges = measure_ranges(network.trunk, torch.cat([*pairs[0][:2], *pairs[1][:2]]))
    save_file(state | {"background": shuffled.half(), "ranges": ranges}, WEIGHTS)


if __name__ == "__main__":
    main()
