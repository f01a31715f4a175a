"""Find when and where example images appear in an archive, best first."""

import argparse
import json
import sys
from pathlib import Path

from streamproc import api
from streamproc.cli import flags
from streamproc.cli.terminal import readable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("archive", type=Path, metavar="ARCHIVE")
    flags.add_queries(parser)
    add(
        "--patience",
        type=int,
        metavar="N",
        help="give a query up after N moments in a row without it, or more if it is common",
    )
    add("--json", action="store_true", help="print JSON Lines on a terminal too")
    add("--journal", type=Path, metavar="FILE", help="keep events, sightings and stills in FILE")
    flags.add_line(parser)


def run(args: argparse.Namespace) -> int:
    (stages, options), queries = flags.line(args), flags.queries(args)
    as_json, width = args.json or not sys.stdout.isatty(), max(map(len, queries))
    for event in api.search(
        args.archive,
        queries,
        threshold=args.threshold,
        options=options,
        stages=stages,
        journal=args.journal,
        patience=args.patience,
    ):
        print(json.dumps(event.to_dict()) if as_json else readable(event, width), flush=True)
    return 0
