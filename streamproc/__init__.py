"""Find when and where an example image appears in video."""

from streamproc.api import watch
from streamproc.core.errors import SourceError, StageError, StreamprocError, UsageError
from streamproc.core.events import Appeared, Disappeared, Event, Unwatched, content_id
from streamproc.core.frame import End, Frame, Item, Opened, Part, Tick
from streamproc.core.images import IMAGE_SUFFIXES, MAX_PIXELS, files_in, on_grey, read_image
from streamproc.core.options import option
from streamproc.core.parts import Box, Decoded, Pixels, Sighting, Sightings
from streamproc.core.queries import Area, Example, Queries, Query
from streamproc.core.stage import BatchStage, Input, Probe, Source, StreamStage
from streamproc.launch.line import cores
from streamproc.launch.queries import QuerySpec

__all__ = [
    "IMAGE_SUFFIXES",
    "MAX_PIXELS",
    "Appeared",
    "Area",
    "BatchStage",
    "Box",
    "Decoded",
    "Disappeared",
    "End",
    "Event",
    "Example",
    "Frame",
    "Input",
    "Item",
    "Opened",
    "Part",
    "Pixels",
    "Probe",
    "Queries",
    "Query",
    "QuerySpec",
    "Sighting",
    "Sightings",
    "Source",
    "SourceError",
    "StageError",
    "StreamStage",
    "StreamprocError",
    "Tick",
    "Unwatched",
    "UsageError",
    "content_id",
    "cores",
    "files_in",
    "on_grey",
    "option",
    "read_image",
    "watch",
]
