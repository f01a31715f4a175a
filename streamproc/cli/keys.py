"""Make the keys that machines need to talk to each other."""

import argparse
import re
from pathlib import Path

from streamproc.core.errors import UsageError
from streamproc.transport.keys import PUBLIC, SECRET, make_keys


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    parser.add_argument("names", nargs="*", metavar="NAME", help="default: runner worker recorder")


def run(args: argparse.Namespace) -> int:
    names = args.names or ["runner", "worker", "recorder"]
    for name in names:
        if not re.fullmatch(r"\w[\w.-]*", name):
            raise UsageError(f"a key's name is made of letters, digits, . and -, unlike {name!r}")
    try:
        for name in names:
            if any((args.folder / f"{name}{suffix}").exists() for suffix in (PUBLIC, SECRET)):
                print(f"{args.folder / name} is there already, and is left as it is")
            else:
                make_keys(args.folder, name)
                print(f"made {args.folder / name}{PUBLIC} and {SECRET}")
    except OSError as error:
        raise UsageError(f"{args.folder}: {error.strerror}") from None
    print(f"Give each machine its own {SECRET}, and the {PUBLIC} of those that it talks to.")
    return 0
