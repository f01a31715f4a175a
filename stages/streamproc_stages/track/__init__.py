"""The `track` stage."""

from streamproc_stages.track.stage import Tracker

__all__ = ["Tracker"]
