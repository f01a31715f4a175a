"""Helps to test a stage without the engine."""

from collections.abc import Iterable

from streamproc.core.frame import Frame, Part
from streamproc.core.stage import Item, Probe, StreamStage, feed


def _no_probe(frame: Frame, kind: type[Part]) -> Frame:
    raise AssertionError(f"the stage probed for {kind.__name__}: pass `probe` to `drive`")


def drive(stage: StreamStage, items: Iterable[Item], probe: Probe = _no_probe) -> list[Item]:
    """Everything that `stage` puts out for `items`."""
    stage.open(probe)
    return [output for item in items for output in feed([stage], item)]
