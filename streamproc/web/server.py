"""The HTTP server, on a thread of its own."""

import asyncio
import logging
import os
from collections.abc import Coroutine
from typing import Any

from aiohttp import web
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from streamproc.core.errors import UsageError
from streamproc.transport.loop import LoopThread
from streamproc.web.health import health
from streamproc.web.metrics import exposition
from streamproc.web.view import View

log = logging.getLogger("streamproc")


def operations(run: View) -> web.Application:
    async def alive(_: web.Request) -> web.Response:
        return web.Response(text="alive\n")

    async def report_health(_: web.Request) -> web.Response:
        report = health(run)
        return web.json_response(report, status=503 if report["problems"] else 200)

    async def metrics(_: web.Request) -> web.Response:
        return web.Response(
            body=exposition(run), headers={"Content-Type": CONTENT_TYPE_PLAIN_0_0_4}
        )

    app = web.Application()
    app.add_routes(
        [web.get("/alive", alive), web.get("/health", report_health), web.get("/metrics", metrics)]
    )
    return app


class Server:
    def __init__(self, app: web.Application, host: str, port: int) -> None:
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

    def close(self) -> None:
        self._call(self._runner.cleanup())
        self._thread.stop()
        self._thread.loop.close()

    def _call(self, work: Coroutine[Any, Any, None]) -> None:
        asyncio.run_coroutine_threadsafe(work, self._thread.loop).result()
