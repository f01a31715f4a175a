"""Takes the journal's events to one sink: in order, at least once, however long it is down."""

import logging
import threading
from collections.abc import Callable
from functools import partial
from typing import Any

from streamproc.core.errors import JournalError, describe
from streamproc.core.events import Absent, Appeared, Disappeared, Event
from streamproc.core.registry import StageSpec
from streamproc.core.stage import Delivery, Sink
from streamproc.store.journal import Journal

_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 4.0  # seconds

log = logging.getLogger("streamproc")


def sink_name(spec: StageSpec) -> str:
    return str(spec.options.get("name") or spec.name)


class Cooldown:
    """Goes by the events' own times, so that a backlog is thinned as it would have been live."""

    def __init__(self, seconds: float, state: dict[str, Any]) -> None:
        self._seconds = seconds
        self.state: dict[str, Any] = {
            "sent": dict(state.get("sent", {})),
            "muted": list(state.get("muted", [])),
        }

    def admits(self, event: Event) -> bool:
        sent, muted = self.state["sent"], self.state["muted"]
        if isinstance(event, Disappeared) and event.appearance in muted:
            muted.remove(event.appearance)
            return False
        if not self._seconds or not isinstance(event, Appeared | Absent):
            return True
        key = repr((event.kind, event.source, event.query))
        if key in sent and 0 <= event.time - sent[key] < self._seconds:
            muted += [event.appearance] if isinstance(event, Appeared) else []
            return False
        sent[key] = event.time
        return True


class Courier:
    def __init__(
        self, spec: StageSpec, journal: Journal, on_failure: Callable[[Exception], None]
    ) -> None:
        self.spec, self.name, self._journal = spec, sink_name(spec), journal
        self._sink: Sink = spec.build()
        self._on_failure = on_failure
        self._cursor, self._state = journal.cursor(self.name)
        self.problem: str | None = None
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._run, name=f"sink-{self.name}", daemon=True)
        self._thread.start()

    @property
    def backlog(self) -> int:
        """Events that it has not got to yet."""
        return self._journal.count_after(self._cursor)

    def close(self) -> None:
        """A sink that hangs is not waited for."""
        self._stopped.set()
        self._journal.wake()
        self._thread.join(0.5)

    def _run(self) -> None:
        pause = _FIRST_PAUSE
        try:
            while not self._stopped.is_set():
                if self._deliver():
                    pause = _FIRST_PAUSE
                else:
                    self._stopped.wait(pause)
                    pause = min(2 * pause, _LONGEST_PAUSE)
        except JournalError as error:
            if not self._stopped.is_set():
                self._on_failure(error)
        finally:
            self._sink.close()

    def _deliver(self) -> bool:
        waiting = self._journal.events_after(self._cursor, self._sink.batch_limit(), timeout=1)
        if not waiting:
            return True
        cooldown = Cooldown(self._sink.cooldown, self._state)
        events = [e for _, e in waiting if cooldown.admits(e) and e.kind in self._sink.kinds]
        if events:
            try:
                self._sink.write([Delivery(e, partial(self._journal.still, e)) for e in events])
            except Exception as error:
                if self.problem != describe(error):
                    log.warning("sink %s: %s; trying again", self.name, describe(error))
                self.problem = describe(error)
                self._sink.close()
                return False
            if self.problem:
                log.info("sink %s is working again", self.name)
            self.problem = None
        self._journal.move_cursor(self.name, waiting[-1][0], cooldown.state)
        self._cursor, self._state = waiting[-1][0], cooldown.state
        return True
