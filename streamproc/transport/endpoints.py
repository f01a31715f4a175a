"""Sockets that are safe by default: beyond loopback, they need keys."""

import asyncio
import ipaddress
import logging
import re
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import zmq
from zmq.utils import z85
from zmq.utils.monitor import recv_monitor_message

from streamproc.core.errors import UsageError
from streamproc.transport import wire
from streamproc.transport.keys import Keys
from streamproc.transport.protocol import Message

MOST_BYTES = 256 << 20  # in one array or header

Socket = zmq.Socket[Any]
_FAILURES: dict[int, str] = {
    zmq.EVENT_HANDSHAKE_FAILED_PROTOCOL: "it has no key, expects another, or is no streamproc",
    zmq.EVENT_HANDSHAKE_FAILED_NO_DETAIL: "it hung up or fell silent during the handshake",
}
_TCP = re.compile(r"(?:([\w.-]+)=)?(tcp://(\[[^\]]+\]|[\w.*-]+):(\d{1,5}))")
log = logging.getLogger("streamproc")


@dataclass(frozen=True)
class Address:
    url: str
    keys: Keys | None = None
    owner: str = ""
    """The name of the listening side's key."""

    @classmethod
    def parse(cls, text: str, keys: Keys | None, owner: str = "") -> "Address":
        """From `[KEY_NAME=]tcp://HOST:PORT`."""
        if not (found := _TCP.fullmatch(text)) or int(found[4]) > 65535:
            raise UsageError(f"an address looks like tcp://HOST:PORT, not {text!r}")
        if not keys and not _is_loopback(found[3]):
            raise UsageError(
                f"{found[2]} is beyond loopback, so it needs --key: see `streamproc keys`"
            )
        address = cls(found[2].replace("//localhost:", "//127.0.0.1:"), keys, found[1] or owner)
        if keys and address.owner:
            keys.public_of(address.owner)
        return address


def _is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    return host == "localhost"


def _socket(context: zmq.Context[Any], kind: int, address: Address) -> Socket:
    socket: Socket = context.socket(kind)
    socket.linger, socket.ipv6 = 0, "[" in address.url
    if address.url.startswith("tcp"):
        socket.maxmsgsize = MOST_BYTES
        socket.tcp_keepalive, socket.tcp_keepalive_idle = 1, 60  # to be rid of dead peers' sockets
    if address.keys:
        socket.curve_secretkey, socket.curve_publickey = address.keys.secret, address.keys.public
    return socket


def dial(context: zmq.Context[Any], address: Address) -> Socket:
    socket = _socket(context, zmq.DEALER, address)
    if address.keys:
        socket.curve_serverkey = address.keys.public_of(address.owner)
    socket.connect(address.url)
    return socket


def receive(socket: Socket) -> Message:
    return wire.decode([frame.buffer for frame in socket.recv_multipart(copy=False)])


@dataclass(frozen=True)
class Peer:
    """One connection to a `Listener`. A party that reconnects is another peer."""

    socket: Socket
    identity: bytes
    host: str | None
    """None if it is not connected by TCP."""

    def send(self, message: Message) -> None:
        """Lost without a word if the peer has gone."""
        self.socket.send_multipart([self.identity, *wire.encode(message)], copy=False)


class Listener:
    """ROUTER sockets on an event loop, which calls `on_ready` when there may be `messages`."""

    def __init__(
        self,
        context: zmq.Context[Any],
        addresses: Sequence[Address],
        loop: asyncio.AbstractEventLoop,
        on_ready: Callable[[], None],
    ) -> None:
        self._context, self._loop = context, loop
        self._routers: list[Socket] = []
        self._tcp: Socket | None = None
        self._sockets: list[Socket] = []
        self._logged_at: dict[str, float] = {}
        self.port = 0
        """The TCP port that it listens on."""
        try:
            for address in addresses:
                self._listen(address, on_ready)
        except zmq.ZMQError as error:
            self.close()
            cause = zmq.strerror(error.errno or 0)
            raise UsageError(f"cannot listen on {address.url}: {cause}") from None

    def messages(self) -> Iterator[tuple[Peer, Message | wire.WireError]]:
        """One message from each socket that has any. Call again until there are none."""
        for router in self._routers:
            if _is_readable(router):
                identity, *frames = router.recv_multipart(copy=False)
                host = None
                if router is self._tcp:
                    with suppress(zmq.ZMQError, IndexError):
                        host = str(frames[0].get("Peer-Address"))
                    host = host or "an unknown host"
                try:
                    message: Message | wire.WireError = wire.decode([f.buffer for f in frames])
                except wire.WireError as error:
                    message = error
                yield Peer(router, identity.bytes, host), message

    def refuse(self, who: str, why: object) -> None:
        """Log a refusal. A party that keeps trying is logged once a minute."""
        line, now = f"refused {who}: {why!s:.300}", time.monotonic()
        self._logged_at = {k: at for k, at in self._logged_at.items() if now - at < 60}
        if line not in self._logged_at and len(self._logged_at) < 100:
            self._logged_at[line] = now
            log.warning("%s", line)

    def close(self) -> None:
        for socket in self._sockets:
            self._loop.remove_reader(socket.fileno())
            socket.close(0)

    def _listen(self, address: Address, on_ready: Callable[[], None]) -> None:
        router = self._watch(_socket(self._context, zmq.ROUTER, address), on_ready)
        if keys := address.keys:
            router.curve_server, router.zap_domain = True, b"streamproc"
            porter: Socket = self._context.socket(zmq.REP)
            porter.bind("inproc://zeromq.zap.01")
            self._watch(porter, lambda: self._admit(porter, keys))
        if is_tcp := address.url.startswith("tcp"):
            monitor = router.get_monitor_socket(sum(_FAILURES))
            self._watch(monitor, lambda: self._note_failures(monitor))
        router.bind(address.url)
        self._routers.append(router)
        if is_tcp:
            self._tcp = router
            self.port = int(router.getsockopt_string(zmq.LAST_ENDPOINT).rpartition(":")[2])

    def _watch(self, socket: Socket, on_ready: Callable[[], None]) -> Socket:
        self._sockets.append(socket)
        self._loop.add_reader(socket.fileno(), on_ready)
        self._loop.call_soon(on_ready)  # the descriptor signals only after a first look
        return socket

    def _admit(self, porter: Socket, keys: Keys) -> None:
        """Answer ZeroMQ's questions about who may connect, as its RFC 27 lays down."""
        while _is_readable(porter):
            version, request, _, host, _, _, key = porter.recv_multipart()
            if not (is_known := keys.owner_of(z85.encode(key)) is not None):
                self.refuse(host.decode(), f"its key {z85.encode(key).decode()} is not on the list")
            porter.send_multipart([version, request, b"200" if is_known else b"400", b"", b"", b""])

    def _note_failures(self, monitor: Socket) -> None:
        while _is_readable(monitor):
            self.refuse("a connection", _FAILURES.get(recv_monitor_message(monitor)["event"]))


def _is_readable(socket: Socket) -> bool:
    return bool(int(socket.get(zmq.EVENTS)) & zmq.POLLIN)
