"""Watch the sources and queries that a pipeline file describes."""

import argparse
from pathlib import Path

from streamproc.cli.follow import add_output_arguments, follow
from streamproc.launch.pipeline_file import read_pipeline


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("pipeline", type=Path, metavar="PIPELINE.toml")
    add_output_arguments(parser)


def run(args: argparse.Namespace) -> int:
    return follow(read_pipeline(args.pipeline), args)
