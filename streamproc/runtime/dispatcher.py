"""The runner's end of the star: takes frames through the workers, on uvloop."""

import threading
from collections import deque
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from dataclasses import replace
from itertools import count
from time import monotonic, perf_counter
from typing import Any

import zmq

from streamproc.core.errors import StageError, UsageError, describe
from streamproc.core.frame import Frame, Part
from streamproc.runtime.calls import (
    MOST_STRIKES,
    Call,
    Held,
    Pool,
    Step,
    Stopped,
    Worker,
    WorkerError,
)
from streamproc.runtime.meter import Meter
from streamproc.runtime.placement import Placement
from streamproc.runtime.plan import Plan
from streamproc.runtime.roster import Refusal, Roster
from streamproc.transport.endpoints import Listener, Peer
from streamproc.transport.loop import LoopThread
from streamproc.transport.protocol import BEAT, Message, check
from streamproc.transport.wire import WireError


class Dispatcher:
    """A worker holds no more calls than it has room for, so no socket ever queues much.

    Callers, on any thread, bound the number of waiting calls.
    """

    def __init__(
        self, plan: Plan, meters: Mapping[str, Meter], on_failure: Callable[[Exception], None]
    ) -> None:
        self._plan, self._meters = plan, meters
        self._pools = [Pool(group) for group in plan.groups]
        self._roster = Roster(self._pools, self._reissue)
        self._ids = count()
        self._lock = threading.Lock()
        self._unanswered: set[Future[Frame]] = set()
        self._stopped = False
        self.depth = 0
        """Calls that the workers can hold, beyond what threads on a CPU need."""

        self._thread = LoopThread("router", on_failure)
        self._loop = self._thread.loop
        context: zmq.Context[Any] = zmq.Context()
        self._placement = Placement(plan, context, self._loop, self._on_exit)
        addresses = [*self._placement.addresses, *filter(None, [plan.listen])]
        try:
            self._listener = Listener(context, addresses, self._loop, self._pump)
        except UsageError:
            self._placement.close()
            self._loop.close()
            raise
        self.port = self._listener.port
        self._thread.every(BEAT, self._review)
        self._thread.start()

    def workers(self) -> dict[str, int]:
        """How many are at work, by what they host."""
        return {p.group.name: sum(not w.doubt for w in list(p.workers)) for p in self._pools}

    def warm_up(self) -> None:
        """Start this machine's workers. Otherwise the first frame does, so that a mistyped path
        is reported without loading a model."""
        self._loop.call_soon_threadsafe(self._placement.start)

    def submit(self, frame: Frame) -> Future[Frame]:
        """The frame with what every batch stage adds to it."""
        return self._call(Call(frame, deque(Step(p, p.group) for p in self._pools), False))

    def probe(self, frame: Frame, kind: type[Part]) -> Frame:
        steps = deque(Step(p, own) for p in self._pools if (own := p.group.giving(kind)))
        if not steps:
            raise StageError(f"no batch stage in the line gives {kind.__name__}")
        return self._call(Call(frame, steps, True)).result()

    def stop(self) -> None:
        """Fail every call, now and later, with `Stopped`."""
        with self._lock:
            self._stopped = True
            futures = list(self._unanswered)
        for future in futures:
            self._settle(future, Stopped())

    def close(self) -> None:
        self.stop()
        self._thread.stop()
        self._listener.close()
        self._placement.close()
        self._loop.close()

    def _call(self, call: Call) -> Future[Frame]:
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

    def _accept(self, call: Call) -> None:
        self._placement.start()
        self._advance(call)
        self._pump()

    def _advance(self, call: Call) -> None:
        while call.steps:
            if (group := call.steps[0].group).applies_to(call.frame):
                started = perf_counter()
                try:
                    part = group.foregone(call.frame.only(group.needs))
                except Exception as error:
                    cause = f"stage {group.name} failed: {describe(error)}"
                    self._settle(call.future, WorkerError(cause))
                    return
                if part is None:
                    call.steps[0].pool.add(call, is_urgent=call.is_probe)
                    return
                self._meters[group.name].add(1, perf_counter() - started)
                call.frame = call.frame.add(part)
            call.steps.popleft()
        self._settle(call.future, call.frame)

    def _pump(self) -> None:
        # ZeroMQ's descriptor is edge-triggered, and a send can swallow the edge: look last.
        while True:
            for pool in self._pools:
                while taken := pool.take():
                    self._send(*taken)
            if not (messages := list(self._listener.messages())):
                return
            for peer, message in messages:
                self._receive(peer, message)

    def _send(self, call: Call, worker: Worker) -> None:
        step, number = call.steps[0], next(self._ids)
        frame = call.frame.only(step.group.needs)
        if worker.peer.host:
            boxes = step.group.reads(frame)
            parts = {kind: p.packed(boxes, self._plan.jpeg) for kind, p in frame.parts.items()}
            frame = replace(frame, parts=parts)
        message = worker.codec.fields(frame) | step.group.orders | {"type": "call", "id": number}
        try:
            worker.peer.send(message)
        except TypeError as error:
            raise StageError(f"cannot call {step.group.name}: {describe(error)}") from error
        worker.codec.remember(message)
        worker.held[number] = Held(call, step)

    def _receive(self, peer: Peer, message: Message | WireError) -> None:
        worker = self._roster.workers.get(peer)
        try:
            if isinstance(message, WireError):
                raise message
            if message.get("type") == "unable" and not peer.host:
                raise (UsageError if message["usage"] else StageError)(message["error"])
            if message.get("type") == "hello":
                self._placement.has_greeted(self._roster.admit(peer, message))
                peer.send({"type": "welcome"})
            elif message.get("type") not in ("beat", "reply"):
                raise WireError("malformed message: its type is unknown")
            elif worker:
                self._hear(worker, message)
            else:
                peer.send({"type": "again"})
        except (Refusal, WireError) as reason:
            self._listener.refuse(f"a worker at {peer.host}", reason)
            peer.send({"type": "refused", "reason": str(reason)})
            if worker:
                self._roster.drop(worker, "it was refused")

    def _hear(self, worker: Worker, message: Message) -> None:
        worker.heard_at = monotonic()
        if message["type"] == "beat":
            worker.doubt = "stuck" if worker.doubt and worker.held else None
            worker.peer.send({"type": "beat"})
            return
        check(message, id=int)
        if not (held := worker.held.get(message["id"])):
            raise WireError("malformed message: it answers no call")
        outcome = self._outcome(worker, held, message)
        del worker.held[message["id"]]
        worker.doubt = None
        if not held.call.is_at(held.step):
            return
        if isinstance(outcome, WorkerError):
            self._settle(held.call.future, outcome)
        else:
            held.call.frame = held.call.frame.add(*outcome)
            held.call.steps.popleft()
            self._advance(held.call)

    def _outcome(
        self, worker: Worker, held: Held, reply: Message
    ) -> tuple[Part, ...] | WorkerError:
        if "error" in reply:
            return WorkerError(str(reply["error"]))
        check(reply, parts=tuple, seconds=dict, took=float)
        group, seconds = held.step.group, reply["seconds"]
        if not all(type(part) in group.wanted for part in reply["parts"]) or not all(
            name in group.orders["stages"] and isinstance(own, float) and 0 <= own <= reply["took"]
            for name, own in seconds.items()
        ):
            raise WireError("malformed message: it holds what was not asked for")
        for name, own in seconds.items():
            self._meters[name].add(1, own)
        worker.note(held, sum(seconds.values()), reply["took"])
        return tuple(reply["parts"])

    def _reissue(self, worker: Worker, with_a_strike: bool) -> None:
        for held in reversed(worker.held.values()):
            if held.call.is_at(held.step):
                held.call.strikes += with_a_strike
                if held.call.strikes < MOST_STRIKES:
                    held.step.pool.add(held.call, is_urgent=True)
                else:
                    cause = f"{MOST_STRIKES} workers for {held.step.group.name} were lost"
                    self._settle(held.call.future, WorkerError(f"{cause} on one frame"))

    def _review(self) -> None:
        self._pump()  # a message that is waiting here is no silence
        for worker in self._roster.review(self._placement.is_thread):
            self._placement.kill(worker)
        self.depth = sum(
            worker.depth
            for worker in self._roster.workers.values()
            if worker.batch > 1 or not self._placement.is_thread(worker)
        )
        self._pump()

    def _on_exit(self, name: str) -> None:
        for worker in [w for w in self._roster.workers.values() if w.name == name]:
            self._roster.drop(worker, "it has ended")
        self._pump()
