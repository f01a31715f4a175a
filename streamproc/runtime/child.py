"""A worker process. Its orders come as one line on standard input, which then stays open."""

import json
import os
import sys
import threading

import zmq

from streamproc.core.registry import StageSpec, stage_type
from streamproc.runtime.worker import serve_runner
from streamproc.transport.endpoints import Address


def _exit_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)  # returns when the runner ends, even by SIGKILL
    os._exit(0)


def main() -> None:
    orders = json.loads(sys.stdin.readline())
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    sys.path[:] = orders["path"]
    for name in orders["line"]:
        stage_type(name)  # defines the parts that other stages may send
    specs = [StageSpec(**spec) for spec in orders["stages"]]
    serve_runner(zmq.Context(), Address(orders["address"]), orders["name"], specs)


if __name__ == "__main__":
    main()
