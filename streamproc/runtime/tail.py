"""The stream stages after the workers, for one input, and the way from them to the recorder."""

import io
import logging
import time
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

from PIL import Image

from streamproc.core.errors import SourceError
from streamproc.core.events import Event, SourceLost, SourceReady, Unwatched, content_id, in_utc
from streamproc.core.frame import End, Frame, Opened, Pulse, Tick
from streamproc.core.parts import Pixels
from streamproc.core.passes import Entry, Place, Reached
from streamproc.core.queries import Queries
from streamproc.core.records import Evidence, Note, Ongoing, Sighted, Still
from streamproc.core.stage import Item, StreamStage, feed
from streamproc.runtime.recorder import Recorder

_WRITE_EVERY = 0.5  # seconds; an event is written at once
_PICTURE_EVERY = 2.0

log = logging.getLogger("streamproc")


class Tail:
    def __init__(
        self, place: Place, recorder: Recorder, settings: Callable[[Queries], str]
    ) -> None:
        self.stages: list[StreamStage] = []
        self._place, self._recorder, self._settings = place, recorder, settings
        self._queries: Queries | None = None
        self.reached = Reached(0.0 if place.clock is not None else place.after or 0.0)
        # Times repeat from one pass to the next, and with them the names that stages make.
        self._salt: object = place.edition
        self._entries: list[Entry] = []
        self._ongoing: dict[str, Ongoing] = {}
        self._written_at = self._pictured_at = 0.0
        self._is_lost = self._was_given_up = False
        self._spoilt: str | None = None
        """Why frames have been failing since `reached`."""

    @property
    def is_live(self) -> bool:
        return self.reached.clock is not None

    def take(self, item: Item, is_examined: bool = False) -> None:
        """`is_examined` is true of a frame that has come back from the workers."""
        if isinstance(item, Opened):
            self.reached = replace(self.reached, duration=item.duration)
        elif isinstance(item, Pulse) and item.clock is not None:
            self._salt = self._salt if self.is_live else item.clock
            self.reached = replace(self.reached, clock=item.clock)
        elif isinstance(item, SourceLost | SourceReady):
            self._is_lost = isinstance(item, SourceLost)
        if self._spoilt and isinstance(item, Frame | Tick | End | Event):
            if isinstance(item, Frame | Tick) and not is_examined:
                return  # it says nothing of a frame that no one has seen
            self._report_unwatched(item.time)
            self._spoilt = None if is_examined else self._spoilt
        if isinstance(item, End) and self._is_lost:
            self._report_unwatched(time.time() - (self.reached.clock or 0))
        if (
            isinstance(item, Frame)
            and self._recorder.keeps_records
            and item[Queries] is not self._queries
        ):
            self._queries = item[Queries]
            self.reached = replace(self.reached, settings=self._settings(item[Queries]))
            self._write()
        if isinstance(item, Frame) and Pixels in item and self.reached.duration != 0:
            self._picture(item[Pixels])
        if self._was_given_up:
            # The recorder has closed our appearances, so those that go on must begin anew.
            lost = SourceLost(source=self._place.source, time=round(self.reached.time, 3), cause="")
            self._was_given_up = False
            self.pass_on(own for own in feed(self.stages, lost) if own is not lost)
        self._feed(item)

    def _picture(self, pixels: Pixels) -> None:
        if time.monotonic() - self._pictured_at > _PICTURE_EVERY:
            self._pictured_at, step = time.monotonic(), max(max(pixels.rgb.shape) // 640, 1)
            Image.fromarray(pixels.rgb[::step, ::step]).save(
                jpeg := io.BytesIO(), "JPEG", quality=60
            )
            self.reached = replace(self.reached, picture=jpeg.getvalue())

    def spoil(self, error: SourceError) -> None:
        """A live frame could not be examined."""
        if self._spoilt != str(error):
            log.warning("%s: %s", self._place.source, error)
        self._spoilt = str(error)

    def _report_unwatched(self, until: float) -> None:
        start, end = round(self.reached.time, 3), round(until, 3)
        if end > start:
            self._feed(Unwatched(source=self._place.source, time=start, start=start, end=end))

    def pass_on(self, outputs: Iterable[Item]) -> None:
        """What the stages made. Records are written with the next event, which may open them."""
        for output in outputs:
            if isinstance(output, Event):
                self._ongoing.pop(getattr(output, "appearance", ""), None)
                self._entries.append(self._stamped(output))
                if isinstance(output, Unwatched):  # in one write, or it would be reported twice
                    self.reached = replace(self.reached, time=max(self.reached.time, output.end))
                self._write()
            elif self._recorder.keeps_records:
                self._keep(output)

    def _feed(self, item: Item) -> None:
        self.pass_on(feed(self.stages, item))
        if isinstance(item, Frame | Tick | End | Event):
            outcome = item.reason if isinstance(item, End) else None
            latest = max(self.reached.time, item.time)
            self.reached = replace(self.reached, time=latest, outcome=outcome)
        if isinstance(item, End) or time.monotonic() - self._written_at > _WRITE_EVERY:
            self._write()

    def _keep(self, output: Item) -> None:
        if isinstance(output, Ongoing):
            self._ongoing[output.closing.appearance] = output
        elif isinstance(output, Sighted | Evidence | Still | Note):
            self._entries.append(
                self._salted(output.encoded() if isinstance(output, Still) else output)
            )

    def _write(self) -> None:
        ongoing = [Ongoing(self._stamped(own.closing)) for own in self._ongoing.values()]
        entries, self._entries, self._ongoing = [*self._entries, *ongoing], [], {}
        self._written_at = time.monotonic()
        written = self._recorder.write(self._place, entries, self.reached)
        self._was_given_up |= any(isinstance(e, SourceReady) and e not in entries for e in written)
        if self.reached.settings or self.reached.picture:
            self.reached = replace(self.reached, settings=None, picture=None)

    def _stamped(self, event: Any) -> Any:
        if self.reached.clock is not None:
            event = replace(event, utc=in_utc(self.reached.clock + event.time))
        return self._salted(event)

    def _salted(self, entry: Any) -> Any:
        if self._salt and hasattr(entry, "appearance"):
            return replace(entry, appearance=content_id(entry.appearance, self._salt))
        return entry
