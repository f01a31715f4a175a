"""Cut a pretrained ResNet-18 for the verifier's second opinion, and whiten its descriptors.

python -m training.resnet ASSETS.npz
"""

import argparse
import re
from pathlib import Path

import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file, save_file

from streamproc_stages.models.compact import GREY
from streamproc_stages.models.resnet import WEIGHTS, ResNet
from training.assets import Assets
from training.pairs import Pairs

SOURCE = "timm/resnet18.a1_in1k"
_MEAN, _STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
_BATCHES = 16
_NAMES = {
    r"^conv1": "stem.conv",
    r"^bn1": "stem.norm",
    r"conv1": "first.conv",
    r"bn1": "first.norm",
    r"conv2": "second.conv",
    r"bn2": "second.norm",
    r"downsample\.0": "skip.conv",
    r"downsample\.1": "skip.norm",
} | {f"layer{k + 1}": f"stages.{k}" for k in range(3)}


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("assets", type=Path)
    args = parser.parse_args()
    network, theirs = ResNet().eval(), {}
    for name, tensor in load_file(hf_hub_download(SOURCE, "model.safetensors")).items():
        for old, new in _NAMES.items():
            name = re.sub(old, new, name)
        theirs[name] = tensor
    network.load_state_dict(
        {n: x if "whiten" in n else theirs[n] for n, x in network.state_dict().items()}
    )

    # It takes bytes less GREY, so fold its own normalisation into the first layer.
    mean, spread = (torch.tensor(v)[:, None, None] * 255 for v in (_MEAN, _STD))
    kernel = network.stem.conv.weight.div_(spread)
    network.get_buffer("stem.norm.running_mean").sub_((kernel * (GREY - mean)).sum((1, 2, 3)))

    pairs = Pairs(Assets.load(args.assets), seed=1)
    grids = [network.raw(pairs[step].sightings) for step in range(_BATCHES)]
    for layer, own in zip(network.whiten, zip(*grids, strict=True), strict=True):
        cells = torch.cat(own).flatten(0, 2)
        variances, axes = torch.linalg.eigh(torch.cov(cells.T))
        weight = (axes / (variances + 0.1 * variances.mean()).sqrt()).T
        layer.load_state_dict({"weight": weight, "bias": -weight @ cells.mean(0)})
    state = network.state_dict()
    save_file(
        {n: x.half() if "stages" in n and x.ndim == 4 else x for n, x in state.items()}, WEIGHTS
    )


if __name__ == "__main__":
    main()
