"""A worker: a DEALER socket to each runner. The same in a thread, a process or another machine."""

import logging
import os
import platform
import secrets
import threading
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from time import monotonic
from typing import Any

import zmq

from streamproc.core.errors import StreamprocError, UsageError
from streamproc.core.frame import Frame
from streamproc.core.registry import StageSpec
from streamproc.runtime.host import Host
from streamproc.transport import wire
from streamproc.transport.endpoints import Address, dial, receive
from streamproc.transport.protocol import BEAT, VERSION, CallCodec, Message

_UNANSWERED, _SILENT = 5.0, 20.0  # seconds before it connects afresh: ungreeted, and greeted

log = logging.getLogger("streamproc")


class _Link:
    def __init__(self, context: zmq.Context[Any], address: Address, hello: Message) -> None:
        self._context, self._address, self._hello = context, address, hello
        self._is_remote, self._said = address.url.startswith("tcp"), ""
        self.refusal: str | None = None
        self._connect()

    def send(self, frames: list[Any]) -> None:
        with suppress(zmq.Again):  # the runner is long gone, and the link will be made afresh
            self.socket.send_multipart(frames, zmq.NOBLOCK, copy=False)

    def beat(self) -> None:
        if self._is_welcome and not self._address.url.startswith("inproc"):
            self.send(wire.encode({"type": "beat"}))

    def take(self) -> tuple[Message, Frame] | None:
        """Read one message, and return it with its frame if it is a call."""
        self._heard_at = monotonic()
        try:
            message = receive(self.socket)
            if message.get("type") == "call":
                return message, self._codec.frame(message)
        except wire.WireError as error:
            self._say(logging.WARNING, f"refused a message: {error}")
            message = {"type": "again"}
        if message.get("type") == "welcome":
            self._is_welcome, self.refusal = True, None
            self._say(logging.INFO, "joined")
        elif message.get("type") == "refused":
            self._is_welcome, self.refusal = False, f"refused this worker: {message.get('reason')}"
            self._say(logging.WARNING, self.refusal)
        elif message.get("type") == "again":
            self.socket.close()
            self._connect()
        return None

    def check(self) -> None:
        """Call when there is nothing to read."""
        if self._is_remote and monotonic() - self._heard_at > (
            _SILENT if self._is_welcome else _UNANSWERED
        ):
            if not self.refusal:
                self._say(
                    logging.WARNING, "no answer: it is not running, or does not know this key"
                )
            self.socket.close()
            self._connect()

    def _connect(self) -> None:
        self.socket, self._codec = dial(self._context, self._address), CallCodec()
        self._is_welcome, self._heard_at = False, monotonic()
        self.send(wire.encode(self._hello))

    def _say(self, level: int, text: str) -> None:
        if self._is_remote and text != self._said:
            self._said = text
            log.log(level, "%s: %s", self._address.url, text)


class Server:
    """Answers the runners at `addresses`, which may be replaced at any time."""

    def __init__(
        self,
        context: zmq.Context[Any],
        name: str,
        specs: Sequence[StageSpec],
        asked: Sequence[str],
        addresses: Sequence[Address],
    ) -> None:
        self._context, self._host, self.addresses = context, Host(specs), addresses
        is_own = addresses and not addresses[0].url.startswith("tcp")
        self._hello = {"type": "hello", "version": VERSION, "name": name, "asked": asked}
        self._hello["stages"] = {spec.name: is_own or spec.fingerprint() for spec in specs}
        self._hello["batch"] = self._host.limit
        self._links: dict[Address, _Link] = {}
        self._sockets_lock, self._has_ended = threading.Lock(), threading.Event()
        self._beaten_at = monotonic()

    def run(self) -> None:
        """Until the context is terminated, or every runner refuses, which is a `UsageError`."""
        beater = threading.Thread(target=self._beat_while_busy, name="beat", daemon=True)
        if not any(address.url.startswith("inproc") for address in self.addresses):
            beater.start()
        try:
            while True:
                self._turn()
        finally:
            with self._sockets_lock:
                self._has_ended.set()
                for link in self._links.values():
                    link.socket.close()

    def _turn(self) -> None:
        with self._sockets_lock:
            taken = list(self._gather())
        if taken:
            replies = self._host.answer([t[2] for t in taken], [t[3] for t in taken])
            with self._sockets_lock:
                for (link, socket, *_), reply in zip(taken, replies, strict=True):
                    if link.socket is socket:
                        link.send(reply)

    def _gather(self) -> Iterator[tuple[_Link, object, Message, Frame]]:
        """Up to a batch of calls, from each runner in turn."""
        self._follow_addresses()
        self._beat()
        room, timeout = self._host.limit, BEAT * 1000
        while room and (ready := self._ready(timeout)):
            timeout, link = 0, self._links.pop(ready[0])
            self._links[ready[0]] = link
            if call := link.take():
                room -= 1
                yield link, link.socket, *call
        if self._links and all(link.refusal for link in self._links.values()):
            raise UsageError("every runner has refused this worker")

    def _ready(self, timeout: float) -> list[Address]:
        if not self._links:
            self._has_ended.wait(BEAT)
        polled = dict(
            zmq.zmq_poll([(link.socket, zmq.POLLIN) for link in self._links.values()], int(timeout))
        )
        for link in self._links.values():
            if link.socket not in polled:
                link.check()
        return [address for address, link in self._links.items() if link.socket in polled]

    def _follow_addresses(self) -> None:
        addresses = self.addresses
        for address in self._links.keys() - addresses:
            self._links.pop(address).socket.close()
        for address in addresses:
            if address not in self._links:
                self._links[address] = _Link(self._context, address, self._hello)

    def _beat(self) -> None:
        if monotonic() - self._beaten_at >= BEAT:
            self._beaten_at = monotonic()
            for link in self._links.values():
                link.beat()

    def _beat_while_busy(self) -> None:
        while not self._has_ended.wait(BEAT):
            with self._sockets_lock, suppress(zmq.ZMQError):
                self._beat()


def worker_name() -> str:
    """Process numbers repeat in containers, so it ends in a random part."""
    return f"{platform.node()}-{os.getpid()}-{secrets.token_hex(2)}"


def serve_runner(
    context: zmq.Context[Any], address: Address, name: str, specs: Sequence[StageSpec]
) -> None:
    """Work for the runner that started this worker, and tell it if the stages do not open."""
    try:
        try:
            server = Server(context, name, specs, [specs[0].name], [address])
        except StreamprocError as error:
            unable = {"type": "unable", "error": str(error), "usage": isinstance(error, UsageError)}
            with closing(dial(context, address)) as socket:
                socket.send_multipart(wire.encode(unable))
                socket.recv()  # wait to be ended: leaving now could lose the message
        else:
            server.run()
    except zmq.ZMQError as error:
        if not (context.closed or error.errno == zmq.ETERM):
            raise
