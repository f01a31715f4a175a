"""Report when and where example images appear in videos, images and streams."""

import argparse
import logging
from functools import partial
from pathlib import Path
from typing import Any

from streamproc.cli import flags
from streamproc.cli.follow import add_output_arguments, follow, output_fields
from streamproc.launch.pipeline import Pipeline
from streamproc.launch.run import Run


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
    add("--report", type=Path, metavar="FOLDER", help="end by writing an exposure report there")


def run(args: argparse.Namespace) -> int:
    stages, options = flags.line(args)
    fields: dict[str, Any] = output_fields(args) | {"live": args.live, "patient": False}
    if args.report:
        from streamproc.reports.writer import JOURNAL, check_folder

        check_folder(args.report)
        fields.setdefault("journal", args.report / JOURNAL)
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
    return follow(pipeline, args, partial(_report, args.report) if args.report else None)


def _report(folder: Path, run: Run) -> None:
    from streamproc.reports.book import open_book
    from streamproc.reports.exposure import Filter
    from streamproc.reports.writer import Report

    setup = run.setup
    assert setup.journal
    with open_book(setup.journal) as book:
        only = [source.name for source in setup.inputs], run.queries
        Report(book, Filter(), only).write(folder, folder.resolve().name, setup.reader, ())
    logging.getLogger("streamproc").info("the report is %s", folder / "index.html")
