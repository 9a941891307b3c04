"""Who may speak to the HTTP interface, and how much."""

import asyncio
import ipaddress
import secrets
import time
from collections.abc import Collection
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from softgauge.live.messages import MAX_BYTES

MAX_RATE, MAX_AT_ONCE = 1000, 32  # requests a second, and in hand
MAX_SENSOR_BYTES = 512 << 20
BODY_SECONDS = 30  # the longest pause while a body arrives
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src data: blob:; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return False


class Guard:
    """Refuses other sites' pages, callers without the token, and too much. `public` paths need no token."""

    def __init__(self, app: ASGIApp, token: str | None, public: Collection[str]) -> None:
        self._app, self._token, self._public = app, token, public
        self._in_hand, self._credit, self._credited = 0, float(MAX_RATE), time.monotonic()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start" and scope["path"] != "/docs":  # that page has its own policy
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        try:
            self._admit(scope, Headers(scope=scope))
        except HTTPException as refusal:
            response = JSONResponse({"detail": refusal.detail}, refusal.status_code, refusal.headers)
            await response(scope, receive, send_with_headers)
            return
        counted = scope["path"] not in self._public  # strangers must not be able to use up the plant's share
        self._in_hand += counted
        try:
            await self._app(scope, _limited(Request(scope), receive), send_with_headers)
        finally:
            self._in_hand -= counted

    def _admit(self, scope: Scope, headers: Headers) -> None:
        host = headers.get("host", "")
        # Another site can point its own name at this machine, but the browser then sends that name.
        if not self._token and not is_loopback(_name(host)):
            raise HTTPException(403, "Without a token, address the service as 127.0.0.1 or localhost.")
        if scope["path"] in self._public:
            return
        foreign = headers.get("origin", f"//{host}").partition("//")[2] != host
        if foreign or headers.get("sec-fetch-site", "none") not in ("none", "same-origin"):
            raise HTTPException(403, "Requests from the pages of other sites are refused.")
        given = headers.get("authorization", "").removeprefix("Bearer ")
        if self._token and not secrets.compare_digest(given.encode(), self._token.encode()):
            raise HTTPException(401, "Send the header Authorization: Bearer TOKEN.", {"WWW-Authenticate": "Bearer"})
        now = time.monotonic()
        self._credit, self._credited = min(self._credit + MAX_RATE * (now - self._credited), MAX_RATE), now
        if self._credit < 1 or self._in_hand >= MAX_AT_ONCE:
            limits = f"The limits are {MAX_RATE} requests a second and {MAX_AT_ONCE} at once. Send rows together."
            raise HTTPException(429, limits, {"Retry-After": "1"})
        self._credit -= 1


def _name(host: str) -> str | None:
    try:
        return urlsplit(f"//{host}").hostname
    except ValueError:
        return None


def _limited(request: Request, receive: Receive) -> Receive:
    limit = MAX_SENSOR_BYTES if request.scope["path"] == "/sensor" else MAX_BYTES
    declared, received, complete = int(request.headers.get("content-length", 0)), 0, False
    too_large = HTTPException(413, f"The body may have {limit >> 20} MB.")

    async def next_part() -> Message:
        nonlocal received, complete
        if declared > limit:
            raise too_large
        try:
            async with asyncio.timeout(None if complete else BODY_SECONDS):
                message = await receive()
        except TimeoutError:
            raise HTTPException(408, "The body stopped arriving.") from None
        received, complete = received + len(message.get("body", b"")), not message.get("more_body")
        if received > limit:
            raise too_large
        return message

    return next_part
