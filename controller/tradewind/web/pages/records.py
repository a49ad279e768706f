"""Lists that are only read: SLA misses, waiting tasks, workers, import errors, notifications and the audit log."""

from typing import Any

from starlette.responses import Response

from tradewind.api.routes import dags, records, runs, values
from tradewind.notify.notice import Delivery
from tradewind.web import forms
from tradewind.web.context import NO_DAG, PageContext, Pages

_ROWS = 50

pages = Pages()


@pages.get("/sla-misses")
async def sla_misses(ctx: PageContext) -> Response:
    page = await ctx.call(records.list_sla_misses, ctx.pager(_ROWS), ctx.query.get("dag_id") or None)
    return await _show(ctx, "sla_misses", page=page)


@pages.get("/waits")
async def waits(ctx: PageContext) -> Response:
    return await _show(ctx, "waits", page=await ctx.call(runs.list_waits, ctx.pager(_ROWS)))


@pages.get("/workers")
async def workers(ctx: PageContext) -> Response:
    return await _show(ctx, "workers", page=await ctx.call(values.list_worker_pools, ctx.pager(_ROWS)))


@pages.get("/import-errors")
async def import_errors(ctx: PageContext) -> Response:
    ctx.follow(NO_DAG)
    return await ctx.render("import_errors", page=await ctx.call(dags.list_import_errors, ctx.pager(_ROWS)))


@pages.get("/notifications")
async def notifications(ctx: PageContext) -> Response:
    state = forms.choice(Delivery, ctx.query.get("state"))
    page = await ctx.call(records.list_notifications, ctx.pager(_ROWS), state)
    return await _show(ctx, "notifications", page=page, states=list(Delivery))


@pages.get("/audit")
async def audit(ctx: PageContext) -> Response:
    page = await ctx.call(records.list_audit, ctx.pager(_ROWS), ctx.query.get("dag_id", "").strip() or None)
    return await _show(ctx, "audit", page=page)


async def _show(ctx: PageContext, template: str, **context: Any) -> Response:
    ctx.follow()
    return await ctx.render(template, **context)
