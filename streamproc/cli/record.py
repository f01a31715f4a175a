"""Keep the journal and feed the sinks of a pipeline file, for runners on any machines."""

import argparse
from pathlib import Path

from streamproc.cli import flags
from streamproc.cli.follow import add_output_arguments, follow, output_fields
from streamproc.launch.network import Network
from streamproc.launch.pipeline import Pipeline


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("pipeline", type=Path, metavar="PIPELINE.toml")
    parser.add_argument("--listen", required=True, metavar="tcp://HOST:PORT", help="for runners")
    flags.add_key(parser)
    add_output_arguments(parser)


def run(args: argparse.Namespace) -> int:
    network = Network(record=args.listen, key=args.key)
    return follow(Pipeline.from_file(args.pipeline, network=network, **output_fields(args)), args)
