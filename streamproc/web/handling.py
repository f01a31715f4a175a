"""What the dashboard's handlers have in common."""

import asyncio
import re
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

from aiohttp import web
from aiohttp.typedefs import Handler

from streamproc.core.errors import UsageError
from streamproc.web.desk import Desk, Pictures
from streamproc.web.guard import within

DESK = web.AppKey("desk", Desk)
Fields = dict[str, Any]


def threaded(work: Callable[[Desk, Fields], object]) -> Handler:
    """`work` gets the path's, the query's and the JSON body's fields, and may block."""

    @wraps(work)
    async def handle(request: web.Request) -> web.StreamResponse:
        fields: Fields = {**request.query, **request.match_info}
        if request.body_exists and request.content_type == "application/json":
            try:
                fields |= await request.json()
            except (TypeError, ValueError):
                raise UsageError("the body must be a JSON object") from None
        elif request.body_exists:
            fields["body"] = await request.read()
        result = await asyncio.to_thread(work, request.app[DESK], fields)
        return result if isinstance(result, web.StreamResponse) else web.json_response(result or {})

    return handle


def text_of(fields: Fields, key: str) -> str:
    if not isinstance(value := fields.get(key), str) or not value.strip():
        raise UsageError(f"give a {key}")
    return value


def allowed(desk: Desk, given: str | None) -> Path:
    if not (path := within(desk.folders, given)):
        raise web.HTTPNotFound(text="there is no such file in the folders that are served")
    return path


def upload_path(desk: Desk, name: object) -> Path:
    if (
        isinstance(name, str)
        and re.fullmatch(r"[0-9a-f]{32}", name)
        and (path := desk.scratch / f"{name}.png").exists()
    ):
        return path
    raise UsageError("there is no such upload")


def pictures_of(desk: Desk, given: object) -> Pictures:
    if not isinstance(given, dict):
        raise UsageError("a query is an object with examples, and perhaps negatives")
    lists = {key: given.get(key, []) for key in ("examples", "negatives")}
    if not all(isinstance(own, list) for own in lists.values()):
        raise UsageError("examples and negatives are lists of uploads")
    return {key: [upload_path(desk, name) for name in own] for key, own in lists.items()}
