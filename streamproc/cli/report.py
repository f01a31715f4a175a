"""Write an exposure report from a journal: a page, CSV, WebVTT, JSON, and clips if wanted."""

import argparse
import logging
from pathlib import Path

from streamproc import api

_FILTERS = {
    "threshold": ("P", "leave out appearances whose best score is lower"),
    "bridge": ("SECONDS", "join appearances with no more than this between them"),
    "shortest": ("SECONDS", "then leave out those that are shorter"),
}
_EXTRAS = {
    "stills": "a picture of each appearance",
    "clips": "a video of each appearance",
    "annotated": "each whole video with outlines",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("journal", type=Path, metavar="JOURNAL")
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="FOLDER")
    for name, (metavar, help) in _FILTERS.items():
        parser.add_argument(f"--{name}", type=float, default=0, metavar=metavar, help=help)
    for name, help in _EXTRAS.items():
        parser.add_argument(f"--{name}", action="store_true", help=f"add {help}")


def run(args: argparse.Namespace) -> int:
    api.report(
        args.journal, args.output, **{name: getattr(args, name) for name in (*_FILTERS, *_EXTRAS)}
    )
    logging.getLogger("streamproc").info("the report is %s", args.output / "index.html")
    return 0
