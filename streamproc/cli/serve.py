"""Open the dashboard: search the videos and archives in some folders, and review the results."""

import argparse
import logging
import signal
import threading
from contextlib import closing, suppress
from pathlib import Path

from streamproc.cli import flags
from streamproc.cli.follow import http_table
from streamproc.core.errors import UsageError
from streamproc.launch.line import DEFAULT_LINE, configure
from streamproc.launch.setup import Http


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "folders",
        nargs="*",
        type=Path,
        default=[Path()],
        metavar="FOLDER",
        help="default: the current one",
    )
    add("--http", default="0", metavar="[HOST:]PORT", help="default: any free port on localhost")
    flags.add_options(parser)


def run(args: argparse.Namespace) -> int:
    from streamproc.launch.desk import Desk
    from streamproc.web.server import Server

    for folder in args.folders:
        if not folder.exists():
            raise UsageError(f"{folder}: No such file or directory")
    options, http = flags.options(args), Http.of(http_table(args.http))
    configure(DEFAULT_LINE, options)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    folders = [folder.resolve() for folder in args.folders]
    with (
        suppress(KeyboardInterrupt),
        closing(Desk(folders, options)) as desk,
        closing(Server(desk, http.host, http.port)) as server,
    ):
        logging.getLogger("streamproc").info("the dashboard is at %s", server.link)
        threading.Event().wait()
    return 0
