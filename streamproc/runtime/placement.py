"""Starts a plan's workers on this machine, as threads or processes, and ends them."""

import asyncio
import json
import logging
import subprocess
import sys
import threading
from collections.abc import Callable
from functools import partial
from itertools import count
from tempfile import TemporaryDirectory
from typing import Any

import zmq

from streamproc.core.errors import StageError
from streamproc.runtime.calls import Worker
from streamproc.runtime.plan import Group, Plan
from streamproc.runtime.worker import serve_runner
from streamproc.transport.endpoints import Address

_INPROC = Address("inproc://runner")


class Placement:
    """Used on `loop`, where `on_exit` is called with the name of each worker that ends."""

    def __init__(
        self,
        plan: Plan,
        context: zmq.Context[Any],
        loop: asyncio.AbstractEventLoop,
        on_exit: Callable[[str], None],
    ) -> None:
        self._plan, self._context, self._loop, self._on_exit = plan, context, loop, on_exit
        self._threads: dict[str, threading.Thread] = {}
        self._processes: dict[str, subprocess.Popen[bytes]] = {}
        self._greeted: set[str] = set()
        self._numbers, self._has_started = count(1), False
        self._folder: TemporaryDirectory[str] | None = None
        self.addresses = [_INPROC]
        if any(group.in_processes and group.replicas for group in plan.groups):
            # A private folder: anyone who can reach an ipc path can take it over.
            self._folder = TemporaryDirectory(prefix="streamproc-")
            self.addresses.append(Address(f"ipc://{self._folder.name}/runner"))

    def start(self) -> None:
        if not self._has_started:
            self._has_started = True
            for group in self._plan.groups:
                for _ in range(group.replicas):
                    self._start(group)

    def has_greeted(self, worker: Worker) -> None:
        if not worker.peer.host:
            self._greeted.add(worker.name)

    def is_thread(self, worker: Worker) -> bool:
        return not worker.peer.host and worker.name not in self._processes

    def kill(self, worker: Worker) -> None:
        """If it is one of ours, it is then started afresh."""
        if not worker.peer.host and worker.name in self._processes:
            self._processes[worker.name].kill()

    def close(self) -> None:
        """Workers hold nothing durable, so processes are killed. Threads finish their call."""
        for process in self._processes.values():
            process.kill()
            process.communicate()
        self._context.term()
        for thread in self._threads.values():
            thread.join()
        if self._folder:
            self._folder.cleanup()

    def _start(self, group: Group) -> None:
        name = f"{group.name}-{next(self._numbers)}"
        if group.in_processes:
            live: Callable[[], object] = self._spawn(name, group).wait
        else:
            live = partial(serve_runner, self._context, _INPROC, name, group.stages)

        def watch() -> None:
            status = None
            try:
                status = live()
            finally:
                self._loop.call_soon_threadsafe(self._ended, name, group, status)

        self._threads[name] = threading.Thread(target=watch, name=name, daemon=True)
        self._threads[name].start()

    def _ended(self, name: str, group: Group, status: object) -> None:
        self._threads.pop(name).join()
        if process := self._processes.pop(name, None):
            process.communicate()
        if not process or name not in self._greeted:
            raise StageError(f"a worker for {group.name} could not start (exit status {status})")
        self._greeted.remove(name)
        log = logging.getLogger("streamproc")
        log.warning("worker %s has died (exit status %s); starting another", name, status)
        self._start(group)
        self._on_exit(name)

    def _spawn(self, name: str, group: Group) -> subprocess.Popen[bytes]:
        process = self._processes[name] = subprocess.Popen(
            [sys.executable, "-P", "-m", "streamproc.runtime.child"],
            stdin=subprocess.PIPE,
            stdout=2,  # standard output carries events only
            bufsize=0,
            process_group=0,  # Ctrl-C is for the runner, which then closes appearances in order
        )
        orders = {
            "address": self.addresses[-1].url,
            "name": name,
            "stages": [{"name": spec.name, "options": spec.options} for spec in group.stages],
            "line": [spec.name for spec in self._plan.specs if spec not in self._plan.after],
            "path": [str(entry) for entry in sys.path],
        }
        assert process.stdin is not None
        process.stdin.write(json.dumps(orders).encode() + b"\n")
        return process
