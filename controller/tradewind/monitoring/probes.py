"""The port of the probes and the metrics, which asks for no token.

Liveness fails only where a restart helps, so never because the database is away.
"""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass

from aiohttp import web

from tradewind.monitoring.metrics import CONTENT_TYPE

STUCK_SECONDS = 120  # longer than any statement may take
TAKEOVER_SECONDS = 600  # migrations included
OUT_OF_TOUCH_SECONDS = 15


@dataclass(frozen=True, slots=True, kw_only=True)
class Health:
    """Each time is in seconds before now."""

    listed: bool  # every resource, once
    lease_seconds: float
    database_answered: float | None
    took_the_lease: float | None = None  # None on a standby
    last_turn: float | None = None  # None until the engine runs

    @property
    def role(self) -> str:
        return "standby" if self.took_the_lease is None else "leader"

    def why_stuck(self) -> str | None:
        """A stuck leader goes on renewing its lease, so only its death lets a standby take over."""
        if self.last_turn is not None and self.last_turn > STUCK_SECONDS:
            return "the engine's loop is stuck"
        if self.last_turn is None and (self.took_the_lease or 0) > TAKEOVER_SECONDS:
            return "it holds the lease and has not begun to schedule"
        return None

    def why_unready(self) -> str | None:
        if not self.listed:
            return "listing resources"
        tolerance = max(OUT_OF_TOUCH_SECONDS, self.lease_seconds)  # a long lease is seldom renewed
        if self.database_answered is None or self.database_answered > tolerance:
            return "waiting for the database"
        return "taking over" if self.took_the_lease is not None and self.last_turn is None else None


@asynccontextmanager
async def serving(
    host: str | None, port: int, health: Callable[[], Health], scrape: Callable[[], Awaitable[bytes]]
) -> AsyncIterator[web.AppRunner]:
    async def probe(request: web.Request) -> web.Response:
        now = health()
        trouble = now.why_stuck() if request.path == "/healthz" else now.why_unready()
        return web.Response(status=503 if trouble else 200, text=f"{trouble or now.role}\n")

    async def metrics(_: web.Request) -> web.Response:
        return web.Response(body=await scrape(), headers={"Content-Type": CONTENT_TYPE})

    application = web.Application()
    application.add_routes([web.get("/healthz", probe), web.get("/readyz", probe), web.get("/metrics", metrics)])
    runner = web.AppRunner(application, access_log=None, shutdown_timeout=0.1)
    await runner.setup()
    try:
        await web.TCPSite(runner, host, port).start()
        yield runner
    finally:
        await runner.cleanup()
