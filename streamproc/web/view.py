"""What the pages know of a run."""

from collections.abc import Mapping, Sequence
from typing import Protocol

from streamproc.core.events import Event
from streamproc.runtime.board import SourceStatus
from streamproc.runtime.courier import Courier
from streamproc.runtime.meter import Meter


class View(Protocol):
    @property
    def sources(self) -> Sequence[SourceStatus]: ...

    @property
    def queries(self) -> Sequence[str]: ...

    @property
    def recent(self) -> Sequence[Event]: ...

    @property
    def couriers(self) -> Sequence[Courier]: ...

    @property
    def meters(self) -> Mapping[str, Meter]: ...

    @property
    def workers(self) -> Mapping[str, int]: ...

    @property
    def refused_edit(self) -> str | None: ...
