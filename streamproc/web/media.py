"""Files, uploads and searches."""

import asyncio
import hashlib
import re
from contextlib import closing
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any

from aiohttp import web
from PIL import Image

from streamproc.core.errors import UsageError
from streamproc.core.frame import Opened
from streamproc.core.images import read_image
from streamproc.core.options import Option
from streamproc.core.stage import Input
from streamproc.reports import film
from streamproc.web.desk import Desk
from streamproc.web.guard import within
from streamproc.web.handling import (
    DESK,
    Fields,
    allowed,
    pictures_of,
    text_of,
    threaded,
    upload_path,
)

MOST_UPLOAD_BYTES, MOST_KEPT_BYTES = 64 << 20, 1 << 30
MOST_LISTED = 5000
_FILM_SECONDS = 60
_LONGEST_SIDE = 2048
_ARCHIVE_FILE = "catalogue.sqlite"

routes = web.RouteTableDef()


def _videos(desk: Desk) -> list[str]:
    found = (own.location for folder in desk.folders for own in desk.reader.inputs(str(folder)))
    return [
        name for name in dict.fromkeys(found) if within(desk.folders, name) and Path(name).is_file()
    ]


@routes.get("/api/library")
@threaded
def library(desk: Desk, _: Fields) -> dict[str, Any]:
    catalogues = (path for folder in desk.folders for path in folder.rglob(_ARCHIVE_FILE))
    videos = _videos(desk)
    return {
        "folders": list(map(str, desk.folders)),
        "videos": videos[:MOST_LISTED],
        "more": max(len(videos) - MOST_LISTED, 0),
        "archives": [str(path.parent) for path in catalogues],
    }


def _media(desk: Desk, given: str | None) -> Path:
    """A folder may hold other things, such as keys, which are no business of the dashboard's."""
    path = allowed(desk, given)
    if not path.is_file() or not (
        desk.reader.knows(str(path)) or path in map(Path.resolve, desk.folders)
    ):
        raise web.HTTPNotFound(text="that is not a video or an image")
    return path


@routes.get("/api/file")
@threaded
def file(desk: Desk, fields: Fields) -> web.StreamResponse:
    return web.FileResponse(
        _media(desk, fields.get("path")), headers={"Content-Security-Policy": "sandbox"}
    )


@routes.get("/api/length")
@threaded
def length(desk: Desk, fields: Fields) -> dict[str, Any]:
    path = _media(desk, fields.get("path"))
    with closing(desk.reader.read(Input(path.name, str(path)))) as items:
        return {"seconds": next(item.duration for item in items if isinstance(item, Opened))}


@routes.get("/api/film")
async def playable(request: web.Request) -> web.StreamResponse:
    desk, loop = request.app[DESK], asyncio.get_running_loop()
    path = _media(desk, request.query.get("path"))
    start = float(
        Option(float, 0, least=0, most=1e9).checked("start", request.query.get("start", 0))
    )
    response = web.StreamResponse(headers={"Content-Type": "video/mp4"})

    class Pipe:
        def write(self, data: bytes) -> None:
            asyncio.run_coroutine_threadsafe(send(data), loop).result(_FILM_SECONDS * 10)

    async def send(data: bytes) -> None:
        await response.prepare(request)
        await response.write(data)

    try:
        await asyncio.to_thread(
            film.encode, desk.reader, str(path), (start, start + _FILM_SECONDS), Pipe()
        )
    except Exception:
        if not response.prepared:  # otherwise the viewer has left, or the video is cut off
            raise
    return response


def keep_upload(desk: Desk, data: bytes) -> str:
    if sum(path.stat().st_size for path in desk.scratch.glob("*.png")) > MOST_KEPT_BYTES:
        raise UsageError(
            f"uploads have reached {MOST_KEPT_BYTES >> 20} MB in all: restart to clear them"
        )
    with NamedTemporaryFile(dir=desk.scratch) as given:
        given.write(data)
        given.flush()
        image = Image.fromarray(read_image(Path(given.name)))
    image.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE), Image.Resampling.LANCZOS)
    name = hashlib.blake2b(data, digest_size=16).hexdigest()
    image.save(desk.scratch / f"{name}.png", compress_level=1)
    return name


@routes.post("/api/uploads")
@threaded
def upload(desk: Desk, fields: Fields) -> dict[str, str]:
    if not isinstance(data := fields.get("body"), bytes):
        raise UsageError("send an image as the body")
    return {"id": keep_upload(desk, data)}


@routes.get("/api/uploads/{id}")
@threaded
def uploaded(desk: Desk, fields: Fields) -> web.StreamResponse:
    return web.FileResponse(upload_path(desk, fields["id"]))


@routes.post("/api/search")
@threaded
def start_search(desk: Desk, fields: Fields) -> dict[str, Any]:
    kind = next((kind for kind in ("video", "archive", "stream") if kind in fields), "video")
    where = text_of(fields, kind)
    if kind == "stream" and not re.match(r"\w+://", where):
        raise UsageError("a stream is a URL, such as rtsp://camera.example/main")
    if kind != "stream":
        where = str(_media(desk, where) if kind == "video" else allowed(desk, where))
    if not isinstance(queries := fields.get("queries"), dict) or not queries:
        raise UsageError("add an image to look for")
    desk.start_search(kind, where, {name: pictures_of(desk, own) for name, own in queries.items()})
    return desk.search_state()


@routes.get("/api/search")
@threaded
def search(desk: Desk, _: Fields) -> dict[str, Any]:
    return desk.search_state()


@routes.delete("/api/search")
@threaded
def stop_search(desk: Desk, _: Fields) -> None:
    desk.stop_search()
