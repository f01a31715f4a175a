"""The table that `--stats` prints."""

from collections.abc import Iterator, Mapping

from streamproc.runtime.meter import Meter


def statistics(meters: Mapping[str, Meter]) -> Iterator[str]:
    """The bottleneck is the stage whose replicas were each busy for longest."""
    slowest = max(meters, key=lambda name: meters[name].seconds / meters[name].replicas)
    width = max(len("stage"), *map(len, meters))
    yield f"\n{'stage':{width}}  replicas    frames    busy s  frames/s"
    for name, meter in meters.items():
        rate = f"{meter.frames * meter.replicas / meter.seconds:.1f}" if meter.frames else "-"
        figures = f"{meter.replicas:10}{meter.frames:10}{meter.seconds:10.2f}{rate:>10}"
        yield f"{name:{width}}{figures}{'  <- bottleneck' if name == slowest else ''}"
