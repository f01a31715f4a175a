"""A recorder on another machine: both ends of the link.

A runner sends `begin` or `write` with a `version`, and repeats it on a fresh connection until it is
answered. A repeated `begin`, known by its `token`, gets the first one's answer. A `write` is
answered with all its pass's events after the number `seen`, so a lost answer loses no event.
"""

import logging
import secrets
from collections import OrderedDict
from collections.abc import Callable, Sequence
from time import monotonic
from typing import Any

import zmq

from streamproc.core.errors import SourceError, StageError
from streamproc.core.events import Event
from streamproc.core.passes import Claim, Entry, Place, Reached
from streamproc.runtime.calls import Stopped
from streamproc.runtime.recorder import Recorder
from streamproc.store.journal import Journal
from streamproc.transport import wire
from streamproc.transport.endpoints import Address, Listener, Socket, dial, receive
from streamproc.transport.loop import LoopThread
from streamproc.transport.protocol import VERSION, Message, check, other_version

_TIMEOUT = 2.0  # seconds
_SLOWEST_LINK = 50_000  # bytes a second, for the time that a clip may take
_FAREWELL = 3.0  # seconds for which it still tries after `stop`
_REMEMBERED = 10_000  # answers
SILENT = 30.0  # seconds after which a live source's runner is given up

log = logging.getLogger("streamproc")


class RemoteStore:
    """Waits for as long as the recorder is away, so that nothing is lost."""

    def __init__(self, address: Address, on_failure: Callable[[Exception], None]) -> None:
        self._address, self._on_failure = address, on_failure
        self._context: zmq.Context[Any] = zmq.Context()
        self._idle: list[Socket] = []
        self._seen: dict[int, int] = {}  # by pass
        self._deadline, self._is_away = float("inf"), False

    def begin(self, claim: Claim) -> tuple[Place, Sequence[Event]]:
        answer = self._ask({"type": "begin", "claim": claim, "token": secrets.token_hex(8)})
        self._seen[answer["place"].number] = answer["seen"]
        return answer["place"], answer["events"]

    def write(self, place: Place, entries: Sequence[Entry], reached: Reached) -> Sequence[Event]:
        request = {"type": "write", "place": place, "entries": entries, "reached": reached}
        answer = self._ask(request | {"seen": self._seen[place.number]})
        self._seen[place.number] = answer["seen"]
        return list(answer["events"])

    def stop(self) -> None:
        self._deadline = min(self._deadline, monotonic() + _FAREWELL)

    def close(self) -> None:
        self._context.destroy()

    def _ask(self, request: Message) -> Message:
        frames = wire.encode(request | {"version": VERSION})
        timeout = _TIMEOUT + len(frames[0]) / _SLOWEST_LINK
        while (answer := self._try(frames, timeout)) is None:
            if not self._is_away:
                log.warning(
                    "%s: no answer: it is not running, or does not know this key", self._address.url
                )
            self._is_away = True
        if self._is_away:
            log.info("%s: the recorder answers again", self._address.url)
        self._is_away = False
        if "reason" in answer:
            self._on_failure(StageError(f"the recorder refused this runner: {answer['reason']}"))
            raise Stopped
        if "error" in answer:
            raise SourceError(answer["error"])
        return answer

    def _try(self, frames: list[Any], timeout: float) -> Message | None:
        try:
            socket = self._idle.pop()
        except IndexError:
            socket = dial(self._context, self._address)
        socket.send_multipart(frames)
        started = monotonic()
        while not socket.poll(100):
            if monotonic() > min(started + timeout, self._deadline):
                socket.close()
                if monotonic() > self._deadline:
                    raise Stopped
                return None
        answer = receive(socket)
        self._idle.append(socket)
        return answer


class RecorderServer:
    def __init__(
        self,
        address: Address,
        recorder: Recorder,
        journal: Journal,
        on_failure: Callable[[Exception], None],
    ) -> None:
        """`recorder` writes to `journal`."""
        self._recorder, self._journal = recorder, journal
        self._answers: OrderedDict[str, Message] = OrderedDict()
        self._thread = LoopThread("recorder", on_failure)
        self._context: zmq.Context[Any] = zmq.Context()
        self._listener = Listener(self._context, [address], self._thread.loop, self._serve)
        self.port = self._listener.port
        self._thread.every(1, lambda: recorder.announce(journal.give_up(SILENT)))
        self._thread.start()

    def close(self) -> None:
        self._thread.stop()
        self._listener.close()
        self._context.term()
        self._thread.loop.close()

    def _serve(self) -> None:
        while messages := list(self._listener.messages()):
            for peer, message in messages:
                try:
                    if isinstance(message, wire.WireError):
                        raise message
                    answer = self._answer(message)
                except SourceError as error:
                    answer = {"error": str(error)}
                except (ValueError, TypeError, LookupError, OverflowError) as reason:
                    self._listener.refuse(f"a runner at {peer.host}", reason)
                    answer = {"type": "refused", "reason": str(reason)}
                # Without a journal nothing may be confirmed: the runner must send it again.
                if self._recorder.is_recording:
                    peer.send(answer)

    def _answer(self, request: Message) -> Message:
        if reason := other_version(request):
            raise wire.WireError(reason)
        return self._begin(request) if request.get("type") == "begin" else self._write(request)

    def _begin(self, request: Message) -> Message:
        check(request, claim=Claim, token=str)
        if (token := request["token"]) not in self._answers:
            self._recorder.meet(request["claim"].source)
            place, events = self._recorder.begin(request["claim"])
            self._answers[token] = {"place": place, "events": events, "seen": self._journal.latest}
            if len(self._answers) > _REMEMBERED:
                self._answers.popitem(last=False)
        return self._answers[token]

    def _write(self, request: Message) -> Message:
        check(request, place=Place, entries=tuple, reached=Reached, seen=int)
        self._recorder.meet((place := request["place"]).source)
        self._recorder.write(place, request["entries"], request["reached"])
        events = self._journal.events_of(place, request["seen"])
        return {"events": events, "seen": self._journal.latest}
