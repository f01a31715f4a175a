"""Watch the sources and queries that a pipeline file describes, and follow edits to it."""

import argparse
import re
from pathlib import Path

from streamproc.cli import flags
from streamproc.cli.follow import add_output_arguments, follow, output_fields
from streamproc.core.errors import UsageError
from streamproc.launch.pipeline import Pipeline


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("pipeline", type=Path, metavar="PIPELINE.toml")
    add_output_arguments(parser)
    add = flags.add_placement(parser).add_argument
    add(
        "--recorder",
        metavar="[KEY=]tcp://HOST:PORT",
        help="send events to this `streamproc record`",
    )
    add(
        "--only", action="append", default=[], metavar="SOURCE,...", help="watch just these sources"
    )
    add(
        "--share",
        default="0/1",
        metavar="K/N",
        help="watch every Nth source, from number K, counting from 0",
    )
    add("--ray", metavar="ADDRESS", help="run on this Ray cluster: HOST:PORT, or auto")


def run(args: argparse.Namespace) -> int:
    if not (share := re.fullmatch(r"(\d+)/(\d+)", args.share)):
        raise UsageError("--share takes K/N, such as 0/4")
    if args.recorder and args.journal:
        raise UsageError("with --recorder, it is the recorder that keeps the journal")
    network = flags.network(
        args,
        recorder=args.recorder,
        only=flags.listed(args.only),
        share=(int(share[1]), int(share[2])),
        ray=args.ray,
    )
    fields = output_fields(args) | {"workers": flags.workers(args), "network": network}
    return follow(Pipeline.from_file(args.pipeline, **fields), args)
