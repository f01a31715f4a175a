"""An event loop on a thread of its own."""

import asyncio
import threading
from collections.abc import Callable
from typing import Any

import uvloop

from streamproc.core.errors import StageError


class LoopThread:
    def __init__(self, name: str, on_failure: Callable[[Exception], None]) -> None:
        def handle(_: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
            on_failure(context.get("exception") or StageError(context["message"]))

        self.loop = uvloop.new_event_loop()
        self.loop.set_exception_handler(handle)
        self._thread = threading.Thread(target=self.loop.run_forever, name=name, daemon=True)

    def start(self) -> None:
        self._thread.start()

    def every(self, seconds: float, action: Callable[[], None]) -> None:
        """Call before `start`."""

        def repeat() -> None:
            self.loop.call_later(seconds, repeat)
            action()

        self.loop.call_later(seconds, repeat)

    def stop(self) -> None:
        """Afterwards the loop can be used from this thread, and must be closed."""
        self.loop.call_soon_threadsafe(self.loop.stop)
        self._thread.join()
