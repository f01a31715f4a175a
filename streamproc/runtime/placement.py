"""Starts a plan's workers on this machine, as threads or processes, and ends them."""

import json
import subprocess
import sys
import threading
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from tempfile import TemporaryDirectory
from typing import Any

import zmq

from streamproc.runtime.plan import Group, Plan
from streamproc.runtime.worker import connect, serve

_INPROC = "inproc://runner"


class Placement:
    def __init__(self, plan: Plan, context: zmq.Context[Any]) -> None:
        self._plan, self._context = plan, context
        self._threads: list[threading.Thread] = []
        self._processes: list[subprocess.Popen[bytes]] = []
        self._folder: TemporaryDirectory[str] | None = None
        self.addresses = [_INPROC]
        if any(group.in_processes for group in plan.groups):
            # A private folder: anyone who can reach an ipc path can take it over.
            self._folder = TemporaryDirectory(prefix="streamproc-")
            self.addresses.append(f"ipc://{self._folder.name}/runner")

    def start(self, name: str, group: Group, on_exit: Callable[[str], object]) -> None:
        """Start one worker. `on_exit` is called, from another thread, with how it ended."""
        if group.in_processes:
            live: Callable[[], object] = self._spawn(name, group).wait
        else:
            live = partial(serve, connect(self._context, _INPROC, name), group.stages)

        def watch() -> None:
            status = None
            try:
                status = live()
            finally:
                on_exit(f"exit status {status}" if group.in_processes else "its thread ended")

        self._threads.append(threading.Thread(target=watch, name=name, daemon=True))
        self._threads[-1].start()

    def _spawn(self, name: str, group: Group) -> subprocess.Popen[bytes]:
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", "streamproc.runtime.child"],
            stdin=subprocess.PIPE,
            stdout=2,  # standard output carries events only
            bufsize=0,
            process_group=0,  # Ctrl-C is for the runner, which then closes appearances in order
        )
        self._processes.append(process)
        earlier = [*self._plan.before, *(spec for g in self._plan.groups for spec in g.stages)]
        orders = {
            "address": self.addresses[-1],
            "name": name,
            "stages": [asdict(spec) for spec in group.stages],
            "line": [spec.name for spec in earlier],
            "path": [str(entry) for entry in sys.path],
        }
        assert process.stdin is not None
        process.stdin.write(json.dumps(orders).encode() + b"\n")
        return process

    def close(self) -> None:
        """Workers hold nothing durable, so processes are killed. Threads finish their call."""
        for process in self._processes:
            process.kill()
            process.communicate()
        self._context.term()
        for thread in self._threads:
            thread.join()
        if self._folder:
            self._folder.cleanup()
