"""Whether all is well."""

from typing import Any

from streamproc.web.view import View

_TOO_LATE = 60.0  # seconds


def problems(run: View) -> list[str]:
    found = [f"no worker hosts {group}" for group, count in run.workers.items() if not count]
    if all(source.is_done for source in run.sources):
        found.clear()  # they are started by the first frame
    for source in run.sources:
        if source.state in ("lost", "failed"):
            found.append(f"source {source.name} is {source.state}: {source.cause}")
        elif source.state == "interrupted":
            found.append(f"source {source.name} has no runner")
        elif (source.lag or 0) > _TOO_LATE:
            found.append(f"source {source.name} is {source.lag:.0f} s behind")
    found += [f"sink {own.name} is failing: {own.problem}" for own in run.couriers if own.problem]
    return found + ([f"an edit was refused: {run.refused_edit}"] if run.refused_edit else [])


def health(run: View) -> dict[str, Any]:
    found = problems(run)
    return {
        "status": "degraded" if found else "ok",
        "problems": found,
        "sources": {
            s.name: {
                "state": s.state,
                "time": s.reached.time,
                "lag": s.lag,
                "unwatched": s.unwatched,
            }
            for s in run.sources
        },
        "queries": list(run.queries),
        "sinks": {own.name: {"backlog": own.backlog} for own in run.couriers},
        "workers": dict(run.workers),
    }
