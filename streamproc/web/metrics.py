"""Prometheus metrics."""

from collections import Counter as Tally
from collections.abc import Iterable, Iterator

from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily as Counter
from prometheus_client.core import GaugeMetricFamily as Gauge
from prometheus_client.core import Metric
from prometheus_client.registry import Collector

from streamproc.store.database import text
from streamproc.web.health import problems
from streamproc.web.view import View


def _family(
    kind: type[Counter | Gauge],
    name: str,
    help: str,
    labels: str,
    rows: Iterable[tuple[object, ...]],
) -> Metric:
    family = kind(f"streamproc_{name}", help, labels=labels.split())
    for *names, value in rows:
        if isinstance(value, int | float):
            family.add_metric([text(str(name)) for name in names], value)
    return family


class _Run(Collector):
    def __init__(self, run: View) -> None:
        self._run = run

    def collect(self) -> Iterator[Metric]:
        run = self._run
        # A folder of photos would make thousands of series.
        sources = [s for s in run.sources if s.reached.clock is not None or s.state == "watching"]
        sinks, meters = run.couriers, run.meters.items()
        yield _family(
            Gauge, "healthy", "1 if /health finds no problem.", "", [(not problems(run),)]
        )
        states = Tally(source.state for source in run.sources)
        yield _family(Gauge, "sources", "Sources in each state.", "state", states.items())
        up = [(s.name, s.state == "watching") for s in sources]
        yield _family(Gauge, "source_up", "1 while it is being watched.", "source", up)
        lags = [(s.name, s.lag) for s in sources]
        yield _family(
            Gauge, "source_lag_seconds", "Age of the last moment examined.", "source", lags
        )
        gaps = [(s.name, s.unwatched) for s in sources]
        yield _family(Counter, "unwatched_seconds", "Time that was not examined.", "source", gaps)
        events = [(s.name, *count) for s in sources for count in list(s.events.items())]
        yield _family(Counter, "events", "Events so far.", "source kind", events)
        shown = [(s.name, query, query in s.showing) for s in sources for query in run.queries]
        yield _family(Gauge, "on_screen", "1 during an appearance.", "source query", shown)
        yield _family(
            Gauge, "sink_up", "0 while it fails.", "sink", [(c.name, not c.problem) for c in sinks]
        )
        waiting = [(c.name, c.backlog) for c in sinks]
        yield _family(Gauge, "sink_backlog", "Events that wait for it.", "sink", waiting)
        yield _family(Gauge, "workers", "Workers at work.", "stages", run.workers.items())
        frames = [(name, meter.frames) for name, meter in meters]
        yield _family(Counter, "stage_frames", "Frames handled.", "stage", frames)
        seconds = [(name, meter.seconds) for name, meter in meters]
        yield _family(
            Counter, "stage_busy_seconds", "Time spent, by all replicas.", "stage", seconds
        )


def exposition(run: View) -> bytes:
    registry = CollectorRegistry()
    registry.register(_Run(run))
    ProcessCollector(registry=registry)
    return generate_latest(registry)
