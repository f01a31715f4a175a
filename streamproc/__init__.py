"""Find when and where an example image appears in video."""

from streamproc.api import watch
from streamproc.core.errors import (
    JournalError,
    SinkError,
    SourceError,
    StageError,
    StreamprocError,
    UsageError,
)
from streamproc.core.events import (
    Absent,
    Appeared,
    Disappeared,
    Event,
    SourceLost,
    SourceReady,
    Unwatched,
    content_id,
)
from streamproc.core.frame import Box, End, Frame, Opened, Part, Pulse, Tick
from streamproc.core.images import IMAGE_SUFFIXES, MAX_PIXELS, files_in, on_grey, read_image
from streamproc.core.options import option
from streamproc.core.parts import Decoded, Pixels, Sighting, Sightings
from streamproc.core.queries import Area, Example, Queries, Query
from streamproc.core.records import Evidence, Ongoing, Sighted, Still
from streamproc.core.secrets import masked
from streamproc.core.stage import (
    BatchStage,
    Delivery,
    Input,
    Item,
    Probe,
    Sink,
    Source,
    StreamStage,
)
from streamproc.launch.inputs import SourceSpec
from streamproc.launch.line import cores
from streamproc.launch.network import Network
from streamproc.launch.pipeline import Pipeline
from streamproc.launch.queries import QuerySpec
from streamproc.launch.run import Run

__all__ = [
    "IMAGE_SUFFIXES",
    "MAX_PIXELS",
    "Absent",
    "Appeared",
    "Area",
    "BatchStage",
    "Box",
    "Decoded",
    "Delivery",
    "Disappeared",
    "End",
    "Event",
    "Evidence",
    "Example",
    "Frame",
    "Input",
    "Item",
    "JournalError",
    "Network",
    "Ongoing",
    "Opened",
    "Part",
    "Pipeline",
    "Pixels",
    "Probe",
    "Pulse",
    "Queries",
    "Query",
    "QuerySpec",
    "Run",
    "Sighted",
    "Sighting",
    "Sightings",
    "Sink",
    "SinkError",
    "Source",
    "SourceError",
    "SourceLost",
    "SourceReady",
    "SourceSpec",
    "StageError",
    "Still",
    "StreamStage",
    "StreamprocError",
    "Tick",
    "Unwatched",
    "UsageError",
    "content_id",
    "cores",
    "files_in",
    "masked",
    "on_grey",
    "option",
    "read_image",
    "watch",
]
