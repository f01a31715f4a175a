"""Who may see what: the token, Host and Origin, and the folders that were given."""

import ipaddress
import os
import platform
import secrets
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from streamproc.core.errors import StreamprocError

OPEN_PATHS = ("/alive", "/health", "/metrics")


def new_token() -> str:
    return os.environ.get("STREAMPROC_TOKEN") or secrets.token_urlsafe(24)


def refusal(status: int, text: str) -> web.Response:
    return web.json_response({"error": text}, status=status)


def guard(token: str, bound_to: str) -> Middleware:
    names = {"localhost", bound_to.lower(), platform.node().lower()}

    def is_ours(host: str | None) -> bool:
        """Another name could be an attacker's, pointed at this machine. An address cannot be."""
        with suppress(ValueError):
            return bool(ipaddress.ip_address(host or ""))
        return host in names

    @web.middleware
    async def check(request: web.Request, handler: Handler) -> web.StreamResponse:
        is_open = request.path in OPEN_PATHS
        is_scraped = is_open and bound_to not in ("127.0.0.1", "::1", "localhost")
        if not is_scraped and not is_ours(request.url.host):
            return refusal(403, "use this machine's address, its own name, or localhost")
        if request.headers.get("Origin", own := f"http://{request.host}") != own:
            return refusal(403, "requests from other sites are refused")
        given = request.query.get("token") or request.headers.get("Authorization", "").removeprefix(
            "Bearer "
        )
        if not is_open and not secrets.compare_digest(
            given.encode(errors="replace"), token.encode()
        ):
            return refusal(401, "open the link that streamproc printed when it started")
        try:
            response = await handler(request)
        except StreamprocError as error:
            return refusal(400, str(error))
        except web.HTTPClientError as error:
            return refusal(error.status, error.text or error.reason)
        response.headers.update(
            {"Referrer-Policy": "no-referrer", "X-Content-Type-Options": "nosniff"}
        )
        return response

    return check


def within(folders: Iterable[Path], given: str | None) -> Path | None:
    """The real path, if that is one of `folders` or lies in one. A link that leads out does not."""
    with suppress(OSError, RuntimeError, TypeError, ValueError):
        if given and (path := Path(given).resolve(strict=True)):
            return (
                path if any(path.is_relative_to(folder.resolve()) for folder in folders) else None
            )
    return None
