"""Journals: their appearances, totals and verdicts."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from aiohttp import web

from streamproc.core.errors import UsageError
from streamproc.core.options import Option
from streamproc.reports import spans
from streamproc.reports.book import Book, Row
from streamproc.reports.exposure import Filter
from streamproc.reports.pictures import cut_out, outlined
from streamproc.reports.writer import Report
from streamproc.web.desk import Desk
from streamproc.web.guard import within
from streamproc.web.handling import Fields, threaded
from streamproc.web.media import keep_upload

PAGE = 48
_SCORE, _COUNT = Option(float, 0, least=0, most=1), Option(int, 0, least=0)
_ORDERS = {"time": None, "best": lambda row: -row.score, "doubtful": lambda row: row.score}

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
    with closing(Book(path)) as book:
        yield book


def _row(book: Book, fields: Fields) -> Row:
    if not (rows := book.rows(only=str(fields["id"]))):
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
    if (order := fields.get("order", "time")) not in _ORDERS:
        raise UsageError(f"order must be one of {', '.join(_ORDERS)}")
    with _book(desk, fields) as book:
        rows = [row for row in book.rows() if row.score >= float(least)]
        names = dict.fromkeys(query for recording in book.recordings for query in recording.watched)
    by_query: dict[str, Any] = {name: defaultdict(list) for name in names}
    verdicts: dict[str, Any] = {name: {"accepted": 0, "rejected": 0, None: 0} for name in names}
    for row in rows:
        verdicts[row.query][row.review] += 1
        if row.review != "rejected":
            by_query[row.query][row.recording].append((row.start, row.end))
    totals = [
        {
            "query": name,
            "seconds": round(sum(spans.seconds(spans.from_seconds(s)) for s in own.values()), 3),
            "count": sum(map(len, own.values())),
            "accepted": verdicts[name]["accepted"],
            "rejected": verdicts[name]["rejected"],
        }
        for name, own in by_query.items()
    ]
    rows = [row for row in rows if row.query == fields["query"]] if fields.get("query") else rows
    rows.sort(key=_ORDERS[order] or (lambda _: 0))
    return {
        "totals": totals,
        "count": len(rows),
        "page": PAGE,
        "appearances": [_shown(desk, r) for r in rows[offset : offset + PAGE]],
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
