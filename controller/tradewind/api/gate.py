"""What every request passes first: no valid token, no answer, and not a byte of its body read."""

import asyncio
from contextlib import AsyncExitStack

from starlette.requests import ClientDisconnect, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tradewind.api.access import Authenticator, Unauthenticated, Unavailable
from tradewind.api.errors import TooLarge, refusal
from tradewind.api.schemas.base import MAX_BODY_BYTES
from tradewind.engine.refusals import Refused

_LARGE_BODY, _LARGE_AT_ONCE = 256 * 1024, 16  # the others wait unread, so that memory does not grow with their number
TOKEN_HEADER = "X-Tradewind-Token"  # the API server's service proxy strips `Authorization`


class Gate:
    def __init__(self, app: ASGIApp, access: Authenticator) -> None:
        self._app, self._access = app, access
        # Pieces of blobs may wait for a bucket, so they hold up no other request.
        self._pieces, self._others = asyncio.Semaphore(_LARGE_AT_ONCE), asyncio.Semaphore(_LARGE_AT_ONCE)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async with AsyncExitStack() as turn:
            await self._pass(scope, receive, send, turn)

    async def _pass(self, scope: Scope, receive: Receive, send: Send, turn: AsyncExitStack) -> None:
        request = Request(scope, receive)
        try:
            scope["user"] = await self._access.authenticate(self.token(request))
            if _LARGE_BODY < int(request.headers.get("Content-Length", 0)) <= MAX_BODY_BYTES:
                await turn.enter_async_context(self._pieces if scope["path"].endswith("/put-piece") else self._others)
            if "\0" in scope["path"] or b"%00" in scope["query_string"]:
                raise Refused("the address holds a NUL character, which no name has")
            unread: list[Message] = [{"type": "http.request", "body": await _body(request)}]
        except (Unauthenticated, Unavailable, Refused, TooLarge) as error:
            return await (await self.refuse(request, error))(scope, receive, send)
        except ClientDisconnect:
            return None

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        return await self._app(scope, replay, send)

    def token(self, request: Request) -> str:
        return token_of(request)

    async def refuse(self, request: Request, error: Exception) -> ASGIApp:
        return refusal(error)


def token_of(request: Request) -> str:
    scheme, _, bearer = request.headers.get("Authorization", "").partition(" ")
    if token := request.headers.get(TOKEN_HEADER) or (scheme.lower() == "bearer" and bearer.strip()):
        return token
    raise Unauthenticated(f"the request has no token; send one in {TOKEN_HEADER}, or as Authorization: Bearer")


async def _body(request: Request) -> bytes:
    _check_size(int(request.headers.get("Content-Length", 0)))
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        _check_size(len(body))
    return bytes(body)


def _check_size(size: int) -> None:
    if size > MAX_BODY_BYTES:
        raise TooLarge(f"the body is over the limit of {MAX_BODY_BYTES // 2**20} MiB; send it in parts")
