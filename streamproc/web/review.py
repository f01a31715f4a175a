"""Journals: their appearances, totals and verdicts."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from aiohttp import web

from streamproc.core.errors import UsageError
from streamproc.core.options import Option
from streamproc.reports.book import ORDERS, Book, Row, open_book
from streamproc.reports.exposure import Filter
from streamproc.reports.pictures import cut_out, outlined
from streamproc.reports.writer import Report
from streamproc.store.database import text
from streamproc.web.desk import Desk
from streamproc.web.guard import within
from streamproc.web.handling import Fields, threaded
from streamproc.web.media import keep_upload

PAGE = 48
_SCORE, _COUNT = Option(float, 0, least=0, most=1), Option(int, 0, least=0, most=1e15)

routes = web.RouteTableDef()


def _all_journals(desk: Desk) -> dict[str, Path]:
    found = (path for folder in desk.folders for path in folder.rglob("*.journal"))
    own = desk.journals()
    known = {path.resolve() for path in own.values()}
    return own | {
        str(p): p for p in found if p.resolve() not in known and within(desk.folders, str(p))
    }


@contextmanager
def _book(desk: Desk, fields: Fields) -> Iterator[Book]:
    title = str(fields.get("journal"))
    path = desk.journals().get(title) or (
        title.endswith(".journal") and within(desk.folders, title)
    )
    if not path:
        raise web.HTTPNotFound(text="there is no such journal")
    with open_book(path) as book:
        yield book


def _row(book: Book, fields: Fields) -> Row:
    if not (rows := book.rows(id=str(fields["id"]))):
        raise web.HTTPNotFound(text="there is no such appearance")
    return rows[0]


def _shown(desk: Desk, row: Row) -> dict[str, Any]:
    recording = row.recording
    facts = {"source": recording.name, "clock": recording.clock, "is_open": bool(row.is_open)}
    path = recording.path if within(desk.folders, recording.path) else None
    return {k: v for k, v in row._asdict().items() if k != "recording"} | facts | {"path": path}


@routes.get("/api/journals")
@threaded
def journals(desk: Desk, _: Fields) -> dict[str, Any]:
    return {"journals": list(_all_journals(desk))}


@routes.get("/api/appearances")
@threaded
def appearances(desk: Desk, fields: Fields) -> dict[str, Any]:
    least, offset = (
        _SCORE.checked("score", fields.get("score", 0)),
        int(_COUNT.checked("offset", fields.get("offset", 0))),
    )
    if (order := str(fields.get("order", "time"))) not in ORDERS:
        raise UsageError(f"order must be one of {', '.join(ORDERS)}")
    only = {"query": text(str(fields["query"]))} if fields.get("query") else {}
    with _book(desk, fields) as book:
        rows, tallies = (
            book.rows(order, offset, PAGE, least=least, **only),
            book.tallies(float(least)),
        )
        names = dict.fromkeys(query for recording in book.recordings for query in recording.watched)
    blank = {"seconds": 0, "count": 0, "accepted": 0, "rejected": 0}
    totals: dict[str, Any] = {name: {"query": name} | blank for name in names}
    for name, verdict, count, seconds in tallies:
        own = totals[name]
        if verdict in own:
            own[verdict] = count
        if verdict != "rejected":
            own |= {"seconds": round(own["seconds"] + seconds, 3), "count": own["count"] + count}
    return {
        "totals": list(totals.values()),
        "count": sum(count for name, _, count, _ in tallies if name == only.get("query", name)),
        "page": PAGE,
        "appearances": [_shown(desk, row) for row in rows],
    }


@routes.get("/api/appearances/{id}")
@threaded
def appearance(desk: Desk, fields: Fields) -> dict[str, Any]:
    with _book(desk, fields) as book:
        row = _row(book, fields)
        return _shown(desk, row) | {
            "sightings": [seen._asdict() for seen in book.sightings(row.id)]
        }


@routes.put("/api/appearances/{id}")
@threaded
def review(desk: Desk, fields: Fields) -> None:
    if fields.get("review", "") not in ("accepted", "rejected", None):
        raise UsageError("review must be accepted, rejected or null")
    with _book(desk, fields) as book:
        book.review(_row(book, fields).id, fields["review"])


def _still(desk: Desk, fields: Fields) -> Any:
    with _book(desk, fields) as book:
        if not (found := book.still(str(fields["id"]))):
            raise web.HTTPNotFound(text="it has no still")
        return found


@routes.get("/api/appearances/{id}/still")
@threaded
def still(desk: Desk, fields: Fields) -> web.Response:
    jpeg, seen = _still(desk, fields)
    return web.Response(
        body=outlined(jpeg, seen, 480 if "small" in fields else None), content_type="image/jpeg"
    )


@routes.post("/api/appearances/{id}/example")
@threaded
def example(desk: Desk, fields: Fields) -> dict[str, str]:
    return {"id": keep_upload(desk, cut_out(*_still(desk, fields)))}


@routes.get("/api/report")
@threaded
def report(desk: Desk, fields: Fields) -> web.Response:
    rules = Filter(threshold=float(_SCORE.checked("score", fields.get("score", 0))))
    with _book(desk, fields) as book:
        page = Report(book, rules).page(str(fields["journal"])).encode(errors="replace")
    headers = {"Content-Disposition": 'attachment; filename="report.html"'}
    return web.Response(body=page, content_type="text/html", headers=headers)
