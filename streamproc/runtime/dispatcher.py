"""The runner's end of the star: one ROUTER socket on uvloop, and a table of pending calls."""

import asyncio
import threading
from collections import deque
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import count
from typing import Any

import uvloop
import zmq

from streamproc.core.errors import SourceError, StageError, UsageError, describe
from streamproc.core.frame import Frame, Part
from streamproc.runtime.meter import Meter
from streamproc.runtime.placement import Placement
from streamproc.runtime.plan import Group, Plan
from streamproc.transport import wire
from streamproc.transport.protocol import VERSION, CallCodec


class Stopped(Exception):
    """The run ended before a call was answered."""


@dataclass(frozen=True)
class _Step:
    pool: "_Pool"
    group: Group
    """The stages to run: the pool's, or just some of them for a probe."""


@dataclass
class _Call:
    frame: Frame
    steps: deque[_Step]
    is_probe: bool
    future: Future[Frame] = field(default_factory=Future)


@dataclass
class _Worker:
    credits: int = 0
    held: dict[int, _Call] = field(default_factory=dict)
    codec: CallCodec = field(default_factory=CallCodec)


@dataclass
class _Pool:
    group: Group
    waiting: deque[_Call] = field(default_factory=deque)
    workers: dict[bytes, _Worker] = field(default_factory=dict)


class Dispatcher:
    """Takes frames from any thread through the batch stages.

    A worker holds no more calls than it gave credits, so no socket ever queues much. Callers
    bound the number of waiting calls.
    """

    def __init__(
        self, plan: Plan, meters: Mapping[str, Meter], on_failure: Callable[[Exception], None]
    ) -> None:
        self._meters, self._on_failure = meters, on_failure
        self._pools = [_Pool(group) for group in plan.groups]
        self._pool_of: dict[bytes, _Pool] = {}
        self._ids = count()
        self._lock = threading.Lock()
        self._unanswered: set[Future[Frame]] = set()
        self._stopped = False

        context: zmq.Context[Any] = zmq.Context()
        self._placement = Placement(plan, context)
        self._socket: zmq.Socket[Any] = context.socket(zmq.ROUTER)
        self._socket.linger = 0
        for address in self._placement.addresses:
            self._socket.bind(address)
        self._loop = uvloop.new_event_loop()
        self._loop.set_exception_handler(self._on_loop_error)
        self._loop.add_reader(self._socket.fileno(), self._pump)
        self._thread = threading.Thread(target=self._loop.run_forever, name="router", daemon=True)
        self._thread.start()

    def submit(self, frame: Frame) -> Future[Frame]:
        """The frame with what every batch stage adds to it."""
        return self._call(_Call(frame, deque(_Step(p, p.group) for p in self._pools), False))

    def probe(self, frame: Frame, kind: type[Part]) -> Frame:
        steps: deque[_Step] = deque()
        for pool in self._pools:
            if givers := tuple(spec for spec in pool.group.stages if kind in spec.type.gives):
                steps.append(
                    _Step(pool, replace(pool.group, stages=givers, wanted=frozenset([kind])))
                )
        if not steps:
            raise StageError(f"no batch stage in the line gives {kind.__name__}")
        return self._call(_Call(frame, steps, True)).result()

    def stop(self) -> None:
        """Fail every call, now and later, with `Stopped`."""
        with self._lock:
            self._stopped = True
            futures = list(self._unanswered)
        for future in futures:
            self._settle(future, Stopped())

    def close(self) -> None:
        self.stop()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.remove_reader(self._socket.fileno())
        self._socket.close()
        self._placement.close()
        self._loop.close()

    def _call(self, call: _Call) -> Future[Frame]:
        with self._lock:
            if self._stopped:
                raise Stopped
            self._unanswered.add(call.future)
            self._loop.call_soon_threadsafe(self._accept, call)
        return call.future

    def _settle(self, future: Future[Frame], outcome: Frame | Exception) -> None:
        with self._lock:
            if future not in self._unanswered:
                return
            self._unanswered.remove(future)
        if isinstance(outcome, Frame):
            future.set_result(outcome)
        else:
            future.set_exception(outcome)

    # Everything below runs on the event loop.

    def _on_loop_error(self, _: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
        self._on_failure(context.get("exception") or StageError(context["message"]))

    def _accept(self, call: _Call) -> None:
        # Started by the first frame, so that a mistyped path is reported without loading a model.
        if not self._pool_of:
            for pool in self._pools:
                for replica in range(pool.group.replicas):
                    name = f"{pool.group.name}-{replica}"
                    pool.workers[name.encode()], self._pool_of[name.encode()] = _Worker(), pool
                    on_exit = partial(self._loop.call_soon_threadsafe, self._lose, name.encode())
                    self._placement.start(name, pool.group, on_exit)
        self._advance(call)
        self._pump()

    def _advance(self, call: _Call) -> None:
        if not call.steps:
            self._settle(call.future, call.frame)
        elif call.is_probe:
            call.steps[0].pool.waiting.appendleft(call)
        else:
            call.steps[0].pool.waiting.append(call)

    def _pump(self) -> None:
        # ZeroMQ's descriptor is edge-triggered, and a send can swallow the edge: look last.
        while True:
            for pool in self._pools:
                self._send_waiting(pool)
            if not int(self._socket.get(zmq.EVENTS)) & zmq.POLLIN:
                return
            name, *frames = self._socket.recv_multipart(copy=False)
            self._receive(name.bytes, wire.decode([frame.buffer for frame in frames]))

    def _send_waiting(self, pool: _Pool) -> None:
        while pool.waiting:
            free = [(n, w) for n, w in pool.workers.items() if len(w.held) < w.credits]
            if not free:
                return
            name, worker = min(free, key=lambda entry: len(entry[1].held))
            call, number = pool.waiting.popleft(), next(self._ids)
            group = call.steps[0].group
            message = worker.codec.fields(call.frame.only(group.needs)) | {
                "type": "call",
                "id": number,
                "stages": [spec.name for spec in group.stages],
                "wanted": [
                    k.__name__ for s in group.stages for k in s.type.gives if k in group.wanted
                ],
            }
            try:
                frames = wire.encode(message)
            except TypeError as error:
                raise StageError(f"cannot call {group.name}: {describe(error)}") from error
            worker.codec.remember(message)
            worker.held[number] = call
            self._socket.send_multipart([name, *frames], copy=False)

    def _receive(self, name: bytes, message: dict[str, Any]) -> None:
        worker = self._pool_of[name].workers.get(name)
        if worker is None:  # it died after sending this, and its calls have gone to others
            return
        if message["type"] == "unable":
            raise (UsageError if message["usage"] else StageError)(message["error"])
        if message["type"] == "ready":
            if message["version"] != VERSION:
                raise StageError(f"worker {name.decode()} runs another version of streamproc")
            worker.credits = message["credits"]
            return
        call = worker.held.pop(message["id"])
        if "error" in message:
            self._settle(call.future, SourceError(message["error"]))
        else:
            for stage, seconds in message["seconds"].items():
                self._meters[stage].add(1, seconds)
            call.frame = call.frame.add(*message["parts"])
            call.steps.popleft()
            self._advance(call)

    def _lose(self, name: bytes, how: str) -> None:
        pool = self._pool_of[name]
        pool.waiting.extendleft(reversed(pool.workers.pop(name).held.values()))
        if not pool.workers:
            raise StageError(f"the last worker for {pool.group.name} has died ({how})")
        self._pump()
