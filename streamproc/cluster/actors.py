"""The actors. They keep nothing that matters, so each call tells them all that they must be."""

import logging
import threading
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import ray
import zmq

from streamproc.core.errors import SourceError, StageError, StreamprocError, describe
from streamproc.core.stage import Input
from streamproc.runtime.plan import Group, Plan
from streamproc.runtime.recorder import Recorder
from streamproc.runtime.remote import RemoteStore
from streamproc.runtime.runner import Runner, Terms
from streamproc.runtime.worker import Server, worker_name
from streamproc.transport.endpoints import Address


@dataclass
class Report:
    warnings: list[str]
    failure: Exception | None
    address: Address | None = None
    is_finished: bool = False
    failed: list[tuple[str, str]] = field(default_factory=list)
    """Sources, with their errors."""
    meters: dict[str, tuple[int, float]] = field(default_factory=dict)
    workers: dict[str, int] = field(default_factory=dict)


def on_this_node(like: Address, port: int) -> Address:
    host = ray.util.get_node_ip_address()
    return replace(like, url=f"tcp://[{host}]:{port}" if ":" in host else f"tcp://{host}:{port}")


class _Actor(logging.Handler):
    """Hands its warnings to the driver, whose standard output must carry events only."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self._warnings: deque[str] = deque(maxlen=100)
        self._failure: Exception | None = None
        logging.getLogger("streamproc").addHandler(self)

    def emit(self, record: logging.LogRecord) -> None:
        self._warnings.append(record.getMessage())

    def _fail(self, error: Exception) -> None:
        self._failure = error if isinstance(error, StreamprocError) else StageError(describe(error))

    def _report(self) -> Report:
        return Report([self._warnings.popleft() for _ in range(len(self._warnings))], self._failure)


class RunnerActor(_Actor):
    def __init__(self, plan: Plan, terms: Terms, recorder: Address) -> None:
        super().__init__()
        groups = tuple(replace(group, replicas=0) for group in plan.groups)
        plan = replace(plan, groups=groups, listen=on_this_node(recorder, 0))
        self._store = RemoteStore(recorder, self._fail)
        self._recorder = Recorder(self._store, self._fail)
        self._runner = Runner(plan, terms, self._recorder, self._fail)
        self._address = on_this_node(recorder, self._runner.port)
        self._queries: tuple[Any, Any] = None, None

    def sync(self, inputs: Sequence[Input], queries: list[Any]) -> Report:
        """`queries` holds a reference, which is fetched only when it is a new one."""
        if queries[0] != self._queries[0]:
            self._queries = queries[0], ray.get(queries[0])
        self._runner.update(inputs, self._queries[1])
        report = self._report()
        report.address, report.workers = self._address, self._runner.workers()
        report.is_finished = self._runner.is_finished or not inputs
        report.meters = {name: (m.frames, m.seconds) for name, m in self._runner.meters.items()}
        while result := self._recorder.take(0):
            if isinstance(result, SourceError):
                report.failed.append((result.source, str(result)))
        return report

    def stop(self) -> None:
        self._store.stop()
        self._runner.close()


class WorkerActor(_Actor):
    def __init__(self, plan: Plan, group: Group) -> None:
        """Unpickling `plan` defines the parts that other stages may send."""
        super().__init__()
        self._server: Server | None = None
        threading.Thread(target=self._serve, args=[group], daemon=True).start()

    def sync(self, runners: Sequence[Address]) -> Report:
        if self._server:
            self._server.addresses = runners
        return self._report()

    def _serve(self, group: Group) -> None:
        try:
            self._server = Server(
                zmq.Context(), worker_name(), group.stages, [group.stages[0].name], []
            )
            self._server.run()
        except Exception as error:
            self._fail(error)
