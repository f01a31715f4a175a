"""Write one vector for each image, as the rows of a NumPy file."""

import argparse
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from streamproc.cli import flags
from streamproc.core.errors import SourceError, UsageError
from streamproc.core.images import on_grey, read_image
from streamproc.launch.line import configure, cores


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("images", nargs="+", type=Path, metavar="IMAGE")
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="VECTORS.npy")
    flags.add_model(parser)


def run(args: argparse.Namespace) -> int:
    if args.output.suffix != ".npy" or not args.output.parent.is_dir():
        raise UsageError(f"{args.output}: -o must name a .npy file in a folder that exists")
    options = flags.model(args) | {"threads": cores()}
    embedder = configure(["embed"], {"embed": options})[0].build()
    embedder.open()
    step = embedder.batch_limit()
    groups = (args.images[k : k + step] for k in range(0, len(args.images), step))
    vectors = np.concatenate([embedder.vectors([_rgb(path) for path in group]) for group in groups])
    try:
        np.save(args.output, vectors)
    except OSError as error:
        raise UsageError(f"{args.output}: {error.strerror}") from None
    return 0


def _rgb(path: Path) -> NDArray[np.uint8]:
    try:
        return on_grey(read_image(path))
    except SourceError as error:  # a missing row would shift every later one
        raise SourceError(f"{path}: {error}") from None
