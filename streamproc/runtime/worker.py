"""A worker: hosts batch stages behind a DEALER socket. The same in a thread and in a process."""

from collections.abc import Sequence
from contextlib import suppress
from time import perf_counter
from typing import Any

import zmq

from streamproc.core.errors import StageError, UsageError, describe
from streamproc.core.frame import Frame
from streamproc.core.registry import StageSpec
from streamproc.core.stage import BatchStage
from streamproc.transport import wire
from streamproc.transport.protocol import VERSION, CallCodec

Message = dict[str, Any]


def connect(context: zmq.Context[Any], address: str, name: str) -> zmq.Socket[Any]:
    socket: zmq.Socket[Any] = context.socket(zmq.DEALER)
    socket.routing_id = name.encode()
    socket.linger = 0
    socket.connect(address)
    return socket


def serve(socket: zmq.Socket[Any], specs: Sequence[StageSpec]) -> None:
    """Answer calls until the socket's context is terminated."""
    with socket, suppress(zmq.ContextTerminated):
        _Worker(socket).run(specs)


class _Worker:
    def __init__(self, socket: zmq.Socket[Any]) -> None:
        self._socket = socket
        self._stages: dict[str, BatchStage] = {}
        self._codec = CallCodec()

    def run(self, specs: Sequence[StageSpec]) -> None:
        for spec in specs:
            try:
                self._stages[spec.name] = spec.build()
                self._stages[spec.name].open()
            except Exception as error:
                cause, usage = f"{spec.name}: {describe(error)}", isinstance(error, UsageError)
                self._send(wire.encode({"type": "unable", "error": cause, "usage": usage}))
                self._receive()  # wait to be ended: leaving now could lose the message
                return
        self._limit = max(stage.batch_limit() for stage in self._stages.values())
        # Credit for a second batch, which then arrives while the first is being worked on.
        self._send(wire.encode({"type": "ready", "version": VERSION, "credits": 2 * self._limit}))
        while True:
            calls = [self._receive()]
            while len(calls) < self._limit and self._socket.poll(0):
                calls.append(self._receive())
            for reply in self._answer(calls, [self._codec.frame(call) for call in calls]):
                self._send(reply)

    def _answer(self, calls: list[Message], frames: list[Frame]) -> list[list[Any]]:
        try:
            return [wire.encode(reply) for reply in self._process(calls, frames)]
        except Exception as error:
            if len(calls) == 1:
                return [
                    wire.encode({"type": "reply", "id": calls[0]["id"], "error": describe(error)})
                ]
            if isinstance(error.__cause__, MemoryError):
                self._limit = len(calls) // 2
        # One bad frame must not fail the others. Outside the handler, whose traceback holds memory.
        half = len(calls) // 2
        return self._answer(calls[:half], frames[:half]) + self._answer(calls[half:], frames[half:])

    def _process(self, calls: list[Message], frames: list[Frame]) -> list[Message]:
        frames = list(frames)
        replies = [{"type": "reply", "id": call["id"], "seconds": {}} for call in calls]
        for name, stage in self._stages.items():
            chosen = [
                k
                for k, frame in enumerate(frames)
                if name in calls[k]["stages"] and all(kind in frame for kind in stage.needs)
            ]
            started = perf_counter()
            try:
                results = stage.process([frames[k] for k in chosen]) if chosen else []
                for k, part in zip(chosen, results, strict=True):
                    frames[k] = frames[k].add(part)
                    replies[k]["seconds"][name] = (perf_counter() - started) / len(chosen)
            except Exception as error:
                raise StageError(f"stage {name} failed: {describe(error)}") from error
        for call, frame, reply in zip(calls, frames, replies, strict=True):
            reply["parts"] = [p for k, p in frame.parts.items() if k.__name__ in call["wanted"]]
        return replies

    def _send(self, frames: list[Any]) -> None:
        self._socket.send_multipart(frames, copy=False)

    def _receive(self) -> Message:
        return wire.decode([frame.buffer for frame in self._socket.recv_multipart(copy=False)])
