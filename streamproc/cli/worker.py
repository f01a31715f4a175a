"""Host a batch stage for runners on any machines."""

import argparse
import os
import signal
from pathlib import Path

import zmq

from streamproc.cli import flags
from streamproc.launch.line import hosted_by_worker
from streamproc.launch.network import Network
from streamproc.launch.pipeline_file import read_stages
from streamproc.runtime.worker import Server, worker_name


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("stage", metavar="STAGE", help="embed, match or verify; or several, such as embed,verify")
    add(
        "--connect",
        action="append",
        required=True,
        metavar="[KEY=]tcp://HOST:PORT",
        help="a runner, and the name of its key if that is not `runner`; or several, with commas",
    )
    flags.add_key(parser)
    add(
        "--pipeline",
        type=Path,
        metavar="PIPELINE.toml",
        help="take stages and options from this file",
    )
    flags.add_line(parser)


def run(args: argparse.Namespace) -> int:
    network = Network(key=args.key)
    addresses = [network.address(text, "runner") for text in flags.listed(args.connect)]
    stages, options = flags.line(args)
    if args.pipeline:
        filed, given = read_stages(args.pipeline)
        stages = stages if args.stages else filed
        options = {name: given.get(name, {}) | options.get(name, {}) for name in {*given, *options}}
    asked = flags.listed([args.stage])
    specs = hosted_by_worker(asked, stages, options)
    # A worker holds nothing that its runners would miss.
    signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
    Server(zmq.Context(), worker_name(), specs, asked, addresses).run()
    return 0
