"""Report when and where example images appear in videos, images and streams."""

import argparse
from typing import Any

from streamproc.cli import flags
from streamproc.cli.follow import add_output_arguments, follow, output_fields
from streamproc.launch.pipeline import Pipeline


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "sources",
        nargs="+",
        metavar="SOURCE",
        help="a video, an image, a folder, a URL, a camera device or -",
    )
    flags.add_queries(parser)
    kind = parser.add_mutually_exclusive_group().add_argument
    kind(
        "--live",
        action="store_const",
        const=True,
        help="take streams as live: skip rather than lag, and reconnect",
    )
    kind(
        "--finite",
        dest="live",
        action="store_const",
        const=False,
        help="take streams as finite: skip nothing, and end with them",
    )
    flags.add_line(parser)
    flags.add_placement(parser)
    add_output_arguments(parser)


def run(args: argparse.Namespace) -> int:
    stages, options = flags.line(args)
    fields: dict[str, Any] = output_fields(args) | {"live": args.live, "patient": False}
    queries, workers = flags.queries(args), flags.workers(args)
    pipeline = Pipeline(
        args.sources,
        queries,
        args.threshold,
        workers,
        options,
        stages,
        network=flags.network(args),
        **fields,
    )
    return follow(pipeline, args)
