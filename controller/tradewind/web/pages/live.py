"""Where an open page waits to hear that it is out of date."""

import asyncio
import math
import time
from http import HTTPStatus

from starlette.responses import Response

from tradewind.api.routes.dags import list_dags
from tradewind.web.context import PageContext, Pages

HOLD_SECONDS = 25  # less than proxies allow

pages = Pages()


@pages.get("/changes")
async def changes(ctx: PageContext) -> Response:
    """205 once there is a change or the time `by` has come, and 204 to be asked again."""
    await ctx.admitted(list_dags)
    since, by = (ctx.number(name, most=2**63 - 1) for name in ("since", "by"))
    left = math.inf if by is None else by - time.time()
    try:
        async with asyncio.timeout(min(HOLD_SECONDS, left)):
            await ctx.engine.change_feed.after(since or 0, ctx.namespace, ctx.query.get("dag_id"))
    except TimeoutError:
        if left > HOLD_SECONDS:
            return Response(status_code=HTTPStatus.NO_CONTENT)
    return Response(status_code=HTTPStatus.RESET_CONTENT)
