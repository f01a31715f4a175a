"""The HTTP server, on a thread of its own."""

import asyncio
import logging
import os
import secrets
from collections.abc import Coroutine
from pathlib import Path
from typing import Any
from urllib.parse import quote

from aiohttp import web
from jinja2 import Environment, FileSystemLoader

from streamproc.core.errors import UsageError
from streamproc.reports import page as report_page
from streamproc.transport.loop import LoopThread
from streamproc.web import media, monitor, review
from streamproc.web.desk import Desk
from streamproc.web.guard import guard, new_token
from streamproc.web.handling import DESK

_POLICY = (
    "default-src 'none'; script-src 'nonce-{}'; style-src 'unsafe-inline'; img-src 'self' data:; "
    "media-src 'self'; connect-src 'self'; frame-ancestors 'none'; base-uri 'none'"
)
_TEMPLATES = Environment(
    loader=FileSystemLoader([Path(__file__).parent / "page", report_page.FOLDER]), autoescape=True
)

log = logging.getLogger("streamproc")


async def _page(_: web.Request) -> web.Response:
    nonce = secrets.token_urlsafe()
    headers = {"Content-Security-Policy": _POLICY.format(nonce), "Cache-Control": "no-store"}
    text = _TEMPLATES.get_template("dashboard.html").render(nonce=nonce)
    return web.Response(text=text, content_type="text/html", headers=headers)


class Server:
    def __init__(self, desk: Desk, host: str, port: int) -> None:
        token = new_token()
        app = web.Application(
            middlewares=[guard(token, host)], client_max_size=media.MOST_UPLOAD_BYTES
        )
        app[DESK] = desk
        app.add_routes([web.get("/", _page), *media.routes, *review.routes, *monitor.routes])
        self._thread = LoopThread("http", lambda error: log.warning("http: %r", error))
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.5)
        self._thread.start()
        try:
            self._call(self._runner.setup())
            self._call(web.TCPSite(self._runner, host, port).start())
        except OSError as error:
            self.close()
            cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
            raise UsageError(f"cannot listen on {host}:{port}: {cause}") from None
        self.port: int = self._runner.addresses[0][1]
        shown = "127.0.0.1" if host in ("0.0.0.0", "::") else f"[{host}]" if ":" in host else host
        self.link = f"http://{shown}:{self.port}/?token={quote(token)}"

    def close(self) -> None:
        self._call(self._runner.cleanup())
        self._call(self._thread.loop.shutdown_default_executor())
        self._thread.stop()
        self._thread.loop.close()

    def _call(self, work: Coroutine[Any, Any, None]) -> None:
        asyncio.run_coroutine_threadsafe(work, self._thread.loop).result()
