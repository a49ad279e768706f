"""An attempt's log, as plain text: piece by piece for a page, or whole as a file."""

import asyncio
import re
import time
from collections.abc import AsyncIterator

from starlette.responses import Response, StreamingResponse

from tradewind.api.caller import find_run, find_task
from tradewind.api.routes.logs import read_log
from tradewind.engine.engine import Engine
from tradewind.engine.refusals import NotFound
from tradewind.store.blobs import Blobs
from tradewind.store.history import logs
from tradewind.store.records import AttemptRecord
from tradewind.web.context import TASK, PageContext, Pages
from tradewind.web.pages.live import HOLD_SECONDS
from tradewind.web.rendering import aside

_TAIL_BYTES = 256 * 1024
_LOOK_SECONDS = 0.5
_TERMINAL_CODES = re.compile(r"\x1b\[[0-9;?]{0,32}[A-Za-z]")

pages = Pages()


def start_of_tail(ctx: PageContext, attempt: AttemptRecord) -> int:
    """Where a page begins to read, since it is a long log's end that tells what happened."""
    size = _size(ctx.engine, attempt)
    return max(0, size // _TAIL_BYTES - 1) * _TAIL_BYTES


@pages.get(f"{TASK}/log")
async def piece(ctx: PageContext, dag_id: str, run_id: str, task_id: str) -> Response:
    """Waits until there is text past `position`. `X-Next-Position` is absent once no more can come."""
    blobs, attempt = await _find(ctx, dag_id, run_id, task_id)
    engine, position = ctx.engine, ctx.number("position", most=2**63 - 1) or 0
    deadline = time.monotonic() + HOLD_SECONDS
    while (growing := engine.is_logging(attempt.name)) and not engine.change_feed.closed:
        if _size(engine, attempt) > position or time.monotonic() > deadline:
            break
        await asyncio.sleep(_LOOK_SECONDS)  # only memory is looked at
    excerpt = await logs.read_from(blobs, attempt, position)
    if growing and not excerpt.text:  # it is on its way to the store
        await asyncio.sleep(_LOOK_SECONDS)
    going_on = {"X-Next-Position": str(excerpt.end)} if excerpt.more or growing else {}
    return Response(await aside(_TERMINAL_CODES.sub, "", excerpt.text), headers=going_on, media_type="text/plain")


@pages.get(f"{TASK}/log.txt")
async def download(ctx: PageContext, dag_id: str, run_id: str, task_id: str) -> Response:
    blobs, attempt = await _find(ctx, dag_id, run_id, task_id)

    async def pieces() -> AsyncIterator[str]:
        excerpt = logs.Excerpt("", 0, True)
        while excerpt.more:
            excerpt = await logs.read_from(blobs, attempt, excerpt.end)
            yield excerpt.text

    saved_as = {"Content-Disposition": f'attachment; filename="{attempt.name}.log"'}
    return StreamingResponse(pieces(), headers=saved_as, media_type="text/plain")


async def _find(ctx: PageContext, dag_id: str, run_id: str, task_id: str) -> tuple[Blobs, AttemptRecord]:
    caller, number = await ctx.admitted(read_log), ctx.number("attempt") or 1
    run = await find_run(caller, dag_id, run_id)
    task = await find_task(caller, run, task_id, ctx.number("map_index"))
    if not (found := await logs.attempts_from(caller.database, task, number, 1)):
        raise NotFound(f"{task_id} has no attempt {number}")
    return caller.session.blobs, found[0]


def _size(engine: Engine, attempt: AttemptRecord) -> int:
    writer = engine.logs.writers.get(attempt.name)
    return writer.size if writer else attempt.log_size or 0
