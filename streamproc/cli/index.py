"""Index videos and images once, so that `search` can answer any image in seconds."""

import argparse
from pathlib import Path

from streamproc.cli import flags
from streamproc.cli.follow import follow
from streamproc.cli.terminal import clock, plain
from streamproc.core.errors import UsageError
from streamproc.launch.line import INDEX_LINE, library
from streamproc.launch.pipeline import Pipeline


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("archive", type=Path, metavar="ARCHIVE", help="a folder, which is made if need be")
    add("sources", nargs="*", metavar="SOURCE", help="without any, list what the archive holds")
    add("--remove", action="store_true", help="take these files or folders out of the archive")
    add("--stats", action="store_true", help="end with each stage's rate, and the bottleneck")
    flags.add_line(parser, INDEX_LINE)
    flags.add_placement(parser)
    parser.set_defaults(json=False)


def run(args: argparse.Namespace) -> int:
    if args.remove:
        if not args.sources:
            raise UsageError("--remove needs the files or folders to remove")
        library().remove(args.archive, args.sources)
        return 0
    if not args.sources:
        for held in library().holdings(args.archive):
            state = "" if held.is_whole or not held.path else "  (in part)"
            print(plain(f"{clock(held.seconds)}  {held.path or held.name}{state}"))
        return 0
    stages, options = flags.line(args)
    pipeline = Pipeline(
        args.sources,
        workers=flags.workers(args),
        options=options,
        stages=stages,
        archive=args.archive,
        patient=False,
        network=flags.network(args),
    )
    return follow(pipeline, args)
