"""Starts the actors, and keeps telling them what to watch and whom to work for."""

import logging
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from streamproc.core.errors import SourceError, StageError, UsageError, describe
from streamproc.core.queries import Queries
from streamproc.core.stage import Input
from streamproc.runtime.meter import Meter
from streamproc.runtime.plan import Plan
from streamproc.runtime.recorder import Recorder
from streamproc.runtime.runner import Terms
from streamproc.transport.endpoints import Address
from streamproc.transport.keys import Keys

try:
    import ray
except ImportError:
    raise UsageError("--ray needs Ray, which the `ray` extra installs") from None

from streamproc.cluster.actors import Report, RunnerActor, WorkerActor, on_this_node

_ROUND = 0.25  # seconds
_LONG_WAIT = 60.0
_FAREWELL = 10.0

log = logging.getLogger("streamproc")


@dataclass(frozen=True)
class Needs:
    replicas: int
    cpus: float = 1
    gpus: float = 0


@dataclass(eq=False)
class _Member:
    name: str
    actor: Any
    inputs: list[Input] = field(default_factory=list)
    asked: tuple[Any, list[Input]] | None = None
    """The call under way, and the inputs that it gave."""
    asked_at: float = 0
    report: Report | None = None
    finished: list[Input] | None = None
    """The inputs that it has been through."""


class RayCrew:
    def __init__(
        self,
        address: str,
        plan: Plan,
        terms: Terms,
        runners: Needs | None,
        serve_runners: Callable[[Address], int],
        recorder: Recorder,
        on_failure: Callable[[Exception], None],
    ) -> None:
        self._plan, self._terms, self._recorder, self._on_failure = (
            plan,
            terms,
            recorder,
            on_failure,
        )
        self._has_connected = not ray.is_initialized() and _connect(address)
        keyed = Address("", Keys.shared())
        self._recorder_address = on_this_node(keyed, serve_runners(on_this_node(keyed, 0)))
        self._needs = runners
        self._runners: list[_Member] = []
        self._workers: list[_Member] = []
        self.meters = {spec.name: Meter(1) for spec in plan.specs}
        self._queries: tuple[str, Any] = "", None
        self._failed: set[tuple[str, str]] = set()
        self._lock, self._stopped = threading.Lock(), threading.Event()

    def update(self, inputs: Sequence[Input], queries: Queries) -> None:
        with self._lock:
            if not self._runners:
                self._hire(len(inputs))
            if queries.key != self._queries[0]:
                self._queries = queries.key, ray.put(queries)
            wanted = {source.name: source for source in inputs}
            for runner in self._runners:
                runner.inputs = [wanted.pop(s.name) for s in runner.inputs if s.name in wanted]
            for source in wanted.values():
                runner = min(self._runners, key=lambda own: len(own.inputs))
                runner.inputs = [*runner.inputs, source]

    def workers(self) -> dict[str, int]:
        reports = [runner.report.workers for runner in self._runners if runner.report]
        return {g.name: min((r[g.name] for r in reports), default=0) for g in self._plan.groups}

    def wait(self) -> None:
        try:
            while not self._stopped.wait(_ROUND):
                with self._lock:
                    self._sync()
                    has_work = any(runner.inputs for runner in self._runners)
                    if has_work and all(r.finished == r.inputs for r in self._runners if r.inputs):
                        break
            stops = [runner.actor.stop.remote() for runner in self._runners if runner.report]
            ray.wait(stops, num_returns=len(stops), timeout=_FAREWELL)
        except Exception as error:
            self._on_failure(StageError(f"Ray: {describe(error)}"))

    def stop(self) -> None:
        self._stopped.set()

    def close(self) -> None:
        for member in [*self._runners, *self._workers]:
            ray.kill(member.actor)
        if self._has_connected:
            ray.shutdown()

    def _hire(self, inputs: int) -> None:
        nodes = sum(node["Alive"] and "CPU" in node["Resources"] for node in ray.nodes())
        needs = self._needs or Needs(max(min(nodes, inputs), 1), cpus=0)
        self._runners = _start(
            "runner", needs, RunnerActor, self._plan, self._terms, self._recorder_address
        )
        for group in self._plan.groups:
            # What is not placed by the user gets one replica, which must not wait for a free core.
            own = (
                Needs(group.replicas, group.cpus, group.gpus) if group.in_processes else Needs(1, 0)
            )
            self._workers += _start(group.name, own, WorkerActor, self._plan, group)
            self.meters |= {spec.name: Meter(own.replicas) for spec in group.stages}

    def _sync(self) -> None:
        addresses = [r.report.address for r in self._runners if r.report and r.report.address]
        for runner in self._runners:
            self._ask(runner, runner.inputs, [self._queries[1]])
        for worker in self._workers:
            self._ask(worker, addresses)
        reports = [runner.report.meters for runner in self._runners if runner.report]
        for name, meter in self.meters.items():
            meter.frames = sum(own[name][0] for own in reports)
            meter.seconds = sum(own[name][1] for own in reports)

    def _ask(self, member: _Member, *arguments: object) -> None:
        if member.asked and ray.wait([member.asked[0]], timeout=0)[0]:
            (answer, inputs), member.asked = member.asked, None
            try:
                self._take(member, ray.get(answer), inputs)
            except ray.exceptions.RayActorError as error:
                if getattr(error, "actor_init_failed", False):
                    raise
                if member.report:
                    log.warning("%s has died; Ray is restarting it", member.name)
                member.report = None
        if not member.asked:
            member.asked, member.asked_at = (
                (member.actor.sync.remote(*arguments), member.inputs),
                time.monotonic(),
            )
        elif time.monotonic() - member.asked_at > _LONG_WAIT:
            member.asked_at = time.monotonic()
            log.warning(
                "%s is still waiting for a node with the CPUs and GPUs that it needs", member.name
            )

    def _take(self, member: _Member, report: Report, inputs: list[Input]) -> None:
        member.report = report
        member.finished = inputs if report.is_finished else None
        for warning in report.warnings:
            log.warning("%s: %s", member.name, warning)
        for source, message in report.failed:
            if (source, message) not in self._failed:
                self._failed.add((source, message))
                self._recorder.fail(SourceError(message, source))
        if report.failure:
            self._on_failure(report.failure)


def _connect(address: str) -> bool:
    if address == "local" or "://" in address:
        raise UsageError(
            "--ray takes `auto` or HOST:PORT of a running cluster, on one of its nodes"
        )
    try:
        ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
    except (ConnectionError, ValueError, RuntimeError) as error:
        raise UsageError(f"cannot join Ray at {address}: {describe(error)}") from None
    return True


def _start(name: str, needs: Needs, kind: type, *arguments: object) -> list[_Member]:
    remote = ray.remote(kind).options(
        num_cpus=needs.cpus, num_gpus=needs.gpus, max_restarts=-1, scheduling_strategy="SPREAD"
    )
    return [_Member(f"{name}-{k}", remote.remote(*arguments)) for k in range(needs.replicas)]
