"""Parses the command line, runs a command and turns its outcome into an exit status."""

import argparse
import gc
import logging
import os
import sys
from typing import NoReturn

from streamproc.cli import (
    embed,
    evaluate,
    index,
    inspect,
    keys,
    record,
    report,
    run,
    search,
    serve,
    watch,
    worker,
)
from streamproc.cli.terminal import Complaints, complain
from streamproc.core.errors import StreamprocError, UsageError


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        from importlib.metadata import version

        print("streamproc", version("streamproc"))
        parser.exit()


def parse(arguments: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="streamproc", description="Find when and where an example image appears in video."
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    commands = parser.add_subparsers(
        title="commands", metavar="COMMAND", dest="name", required=True
    )
    for module in (
        watch,
        run,
        index,
        search,
        report,
        serve,
        worker,
        record,
        keys,
        evaluate,
        embed,
        inspect,
    ):
        command = commands.add_parser(
            module.__name__.rpartition(".")[2], help=module.__doc__, description=module.__doc__
        )
        module.add_arguments(command)
        command.set_defaults(command=module.run)
    if arguments and arguments[0] in commands.choices:  # lets sources come after options too
        return commands.choices[arguments[0]].parse_intermixed_args(arguments[1:])
    return parser.parse_args(arguments)


def _execute(arguments: list[str]) -> int:
    args = parse(arguments)
    try:
        status: int = args.command(args)
        sys.stdout.flush()
        return status
    except StreamprocError as error:
        complain(error)
        return 2 if isinstance(error, UsageError) else 1
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # the reader, such as `head`, has had enough
        return 141
    except OSError as error:  # such as a full disk under standard output
        complain(
            f"{error.filename}: {error.strerror}" if error.filename else error.strerror or error
        )
        return 1


def main() -> NoReturn:
    # Replicas already fill the cores; a thread pool inside each would only fight them.
    os.environ.setdefault("OPENCV_FOR_THREADS_NUM", "1")
    gc.set_threshold(100_000)  # importing torch would otherwise set off many full collections
    log = logging.getLogger("streamproc")
    log.addHandler(Complaints())
    log.setLevel(logging.INFO)
    status = _execute(sys.argv[1:])
    sys.stderr.flush()
    os._exit(status)  # everything is closed, and unloading torch takes half a second
