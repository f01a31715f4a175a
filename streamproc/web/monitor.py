"""The running monitor: its state, its pictures and its queries."""

from typing import Any

from aiohttp import web
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from streamproc.web.desk import Desk
from streamproc.web.handling import Fields, pictures_of, text_of, threaded
from streamproc.web.health import health, problems
from streamproc.web.metrics import exposition
from streamproc.web.view import View

MOST_SOURCES = 200

routes = web.RouteTableDef()


def _run(desk: Desk) -> View:
    if not desk.monitor:
        raise web.HTTPNotFound(text="nothing is being monitored")
    return desk.monitor


@routes.get("/alive")
async def alive(_: web.Request) -> web.Response:
    return web.Response(text="alive\n")


@routes.get("/health")
@threaded
def report_health(desk: Desk, _: Fields) -> web.Response:
    report = health(_run(desk))
    return web.json_response(report, status=503 if report["problems"] else 200)


@routes.get("/metrics")
@threaded
def metrics(desk: Desk, _: Fields) -> web.Response:
    return web.Response(
        body=exposition(_run(desk)), headers={"Content-Type": CONTENT_TYPE_PLAIN_0_0_4}
    )


@routes.get("/api/monitor")
@threaded
def monitor(desk: Desk, _: Fields) -> dict[str, Any]:
    if not (run := desk.monitor):
        return {"is_running": False}
    sources = [
        {
            "name": own.name,
            "state": own.state,
            "cause": own.cause,
            "lag": own.lag,
            "coverage": own.coverage,
            "showing": sorted(own.showing),
            "pictured": own.picture[0] if own.picture else None,
        }
        for own in sorted(run.sources, key=lambda own: own.state == "ended")[:MOST_SOURCES]
    ]
    events = [event.to_dict() for event in run.recent]
    return {
        "is_running": True,
        "problems": problems(run),
        "sources": sources,
        "queries": run.queries,
        "events": events,
    }


@routes.get("/api/monitor/picture")
@threaded
def picture(desk: Desk, fields: Fields) -> web.Response:
    for own in _run(desk).sources:
        if own.name == fields.get("source") and own.picture:
            return web.Response(body=own.picture[1], content_type="image/jpeg")
    raise web.HTTPNotFound(text="there is no picture of that source")


@routes.post("/api/monitor/queries")
@threaded
def extend_query(desk: Desk, fields: Fields) -> None:
    _run(desk)
    desk.extend_query(text_of(fields, "name"), pictures_of(desk, fields))


@routes.delete("/api/monitor/queries")
@threaded
def remove_query(desk: Desk, fields: Fields) -> None:
    _run(desk)
    desk.remove_query(text_of(fields, "name"))
