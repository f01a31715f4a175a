"""Find when and where an example image appears in video."""

from streamproc.api import index, report, search, watch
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
    in_utc,
)
from streamproc.core.frame import Box, End, Frame, Opened, Part, Pulse, Tick
from streamproc.core.images import IMAGE_SUFFIXES, MAX_PIXELS, files_in, on_grey, read_image
from streamproc.core.library import Bounds, Find, Holding, Library
from streamproc.core.options import option
from streamproc.core.parts import Decoded, Pixels, Sighting, Sightings
from streamproc.core.passes import Claim, Place, Reached, Store
from streamproc.core.queries import Area, Example, Queries, Query
from streamproc.core.records import Evidence, Note, Ongoing, Sighted, Still
from streamproc.core.registry import StageSpec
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
    feed,
)
from streamproc.launch.inputs import SourceSpec
from streamproc.launch.line import cores
from streamproc.launch.network import Network
from streamproc.launch.pipeline import Pipeline
from streamproc.launch.queries import QuerySpec
from streamproc.launch.run import Run
from streamproc.store.database import Format, lock_for_writing, open_database, reading

__all__ = [
    "IMAGE_SUFFIXES",
    "MAX_PIXELS",
    "Absent",
    "Appeared",
    "Area",
    "BatchStage",
    "Bounds",
    "Box",
    "Claim",
    "Decoded",
    "Delivery",
    "Disappeared",
    "End",
    "Event",
    "Evidence",
    "Example",
    "Find",
    "Format",
    "Frame",
    "Holding",
    "Input",
    "Item",
    "JournalError",
    "Library",
    "Network",
    "Note",
    "Ongoing",
    "Opened",
    "Part",
    "Pipeline",
    "Pixels",
    "Place",
    "Probe",
    "Pulse",
    "Queries",
    "Query",
    "QuerySpec",
    "Reached",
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
    "StageSpec",
    "Still",
    "Store",
    "StreamStage",
    "StreamprocError",
    "Tick",
    "Unwatched",
    "UsageError",
    "content_id",
    "cores",
    "feed",
    "files_in",
    "in_utc",
    "index",
    "lock_for_writing",
    "masked",
    "on_grey",
    "open_database",
    "option",
    "read_image",
    "reading",
    "report",
    "search",
    "watch",
]
