"""What a runner's ROUTER and a worker's DEALER say to each other.

| `type`    | From   | Fields                                                               |
| --------- | ------ | -------------------------------------------------------------------- |
| `hello`   | worker | `version`, `name`, `asked`, `stages`, `batch`                        |
| `unable`  | worker | `version`, `name`, `error`, `usage`: its stages did not open         |
| `welcome` | runner |                                                                      |
| `refused` | runner | `reason`                                                             |
| `again`   | runner | it does not know this connection: make a new one, and say `hello`    |
| `beat`    | either | a worker sends two a second, and the runner answers each             |
| `call`    | runner | `id`, `source`, `time`, `parts`, `kept`, `stages`, `wanted`          |
| `reply`   | worker | `id`, and `error` or `parts`, `seconds` and `took`                   |

`asked` names the stages that the worker was started for. `stages` gives the fingerprint of each
that it hosts. It works on up to `batch` calls at once, and holds up to `CREDITS` batches.
`kept` names sticky parts that are the same as in that worker's previous call, and so left out.
`seconds` gives, by stage, the call's share of `took`, the time that its batch took.

ZeroMQ's own heartbeats are not used: with a full queue they drop a healthy link.
"""

from collections.abc import Mapping
from typing import Any

from streamproc.core.frame import Frame, Part
from streamproc.transport.wire import WireError

VERSION = 3
BEAT = 0.5  # seconds
CREDITS = 32

Message = dict[str, Any]


def check(message: Message, **kinds: Any) -> None:
    """Raise `WireError` unless `message` has these fields, of these types."""
    for name, kind in kinds.items():
        if not isinstance(message.get(name), kind):
            raise WireError(f"malformed message: its {name} is missing or of the wrong type")


def other_version(message: Message) -> str | None:
    if message.get("version") == VERSION:
        return None
    return f"it speaks protocol version {message.get('version')!r:.20}, not {VERSION}"


def difference(ours: Mapping[str, Any], theirs: Any) -> str | None:
    """How a worker's fingerprint of a stage differs from the runner's."""
    if not isinstance(theirs, dict) or not isinstance(options := theirs.get("options"), dict):
        return "has no fingerprint"
    for key in {**ours["options"], **options}:
        if options.get(key) != ours["options"].get(key):
            return f"has {key} = {options.get(key)!r}, not {ours['options'].get(key)!r}"
    if ours["weights"] not in (None, theirs.get("weights")):
        return f"has other weights ({theirs.get('weights')}, not {ours['weights']})"
    return None


class CallCodec:
    """Turns frames into calls and back. Each end of a connection has its own."""

    def __init__(self) -> None:
        self._sticky: dict[str, Part] = {}

    def fields(self, frame: Frame) -> Message:
        kept = [k.__name__ for k, p in frame.parts.items() if self._sticky.get(k.__name__) is p]
        parts = [part for kind, part in frame.parts.items() if kind.__name__ not in kept]
        return {"source": frame.source, "time": frame.time, "parts": parts, "kept": kept}

    def remember(self, call: Message) -> None:
        """Note the sticky parts of a call that has been sent or received."""
        self._sticky |= {type(part).__name__: part for part in call["parts"] if part.sticky}

    def frame(self, call: Message) -> Frame:
        check(call, id=int, source=str, time=float | int, parts=tuple, kept=tuple)
        check(call, stages=tuple, wanted=tuple)
        try:
            self.remember(call)
            kept = [self._sticky[name] for name in call["kept"]]
        except (AttributeError, KeyError, TypeError):
            raise WireError("malformed message: its parts are not parts") from None
        return Frame(call["source"], call["time"]).add(*kept, *call["parts"])
