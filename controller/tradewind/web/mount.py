"""Puts the pages beside the API. Nothing else of them is loaded until one is asked for."""

import asyncio
from collections.abc import Sequence

from starlette.middleware import Middleware
from starlette.types import ASGIApp, Receive, Scope, Send

from tradewind.api.access import Access
from tradewind.api.caller import Backend
from tradewind.web.roots import ROOT, root_of, under


class WithPages:
    def __init__(
        self,
        api: ASGIApp,
        backend: Backend,
        access: Access,
        *past_the_gate: Middleware,
        namespaces: Sequence[str] = (),
    ) -> None:
        """`namespaces` are offered even while they have no DAG."""
        self._api, self._parts = api, (backend, access, past_the_gate, namespaces)
        self._pages: asyncio.Task[ASGIApp] | None = None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["path"] not in ("/", ROOT) and not scope["path"].startswith(f"{ROOT}/"):
            return await self._api(scope, receive, send)
        scope = {**scope, "path": under(ROOT, scope["path"]), "pages_root": root_of(scope["path"])}
        self._pages = self._pages or asyncio.create_task(asyncio.to_thread(self._load))
        return await (await asyncio.shield(self._pages))(scope, receive, send)

    def _load(self) -> ASGIApp:
        from tradewind.web.app import create_pages

        return create_pages(*self._parts)
