"""What a runner's ROUTER and a worker's DEALER say to each other.

| `type`   | From   | Fields                                                              |
| -------- | ------ | ------------------------------------------------------------------- |
| `ready`  | worker | `version`, `credits`: how many calls it may hold at once            |
| `unable` | worker | `error`, `usage`: its stages did not open                           |
| `call`   | runner | `id`, `source`, `time`, `parts`, `kept`, `stages`, `wanted`         |
| `reply`  | worker | `id`, and `error` or `parts` and `seconds`; returns a credit        |

`kept` names sticky parts that are the same as in that worker's previous call, and so left out.
`seconds` gives, by stage, the call's share of the time that its batch took.
"""

from typing import Any

from streamproc.core.frame import PART_TYPES, Frame, Part

VERSION = 1


class CallCodec:
    """Turns frames into calls and back. Each end of a connection has its own."""

    def __init__(self) -> None:
        self._sticky: dict[str, Part] = {}

    def fields(self, frame: Frame) -> dict[str, Any]:
        kept = [k.__name__ for k, p in frame.parts.items() if self._sticky.get(k.__name__) is p]
        parts = [part for kind, part in frame.parts.items() if kind.__name__ not in kept]
        return {"source": frame.source, "time": frame.time, "parts": parts, "kept": kept}

    def remember(self, call: dict[str, Any]) -> None:
        """Note the sticky parts of a call that has been sent or received."""
        self._sticky |= {type(part).__name__: part for part in call["parts"] if part.sticky}

    def frame(self, call: dict[str, Any]) -> Frame:
        self.remember(call)
        kept = {PART_TYPES[name]: self._sticky[name] for name in call["kept"]}
        return Frame(call["source"], call["time"], kept).add(*call["parts"])
