"""The operators that a namespace can call, and how much of its work goes through them."""

from collections.abc import Sequence
from typing import Any

from starlette.responses import Response

from tradewind.api.operator_use import operator_rows
from tradewind.api.routes import operators
from tradewind.definition.model import Dag, total
from tradewind.engine.queries import dags as dag_queries
from tradewind.engine.resource import Resource
from tradewind.web.context import NO_DAG, PageContext, Pages
from tradewind.web.rendering import aside

_DAGS = 30

pages = Pages()


@pages.get("/operators")
async def listing(ctx: PageContext) -> Response:
    """`?name=` opens one, and narrows the DAGs to those that call it."""
    caller = await ctx.admitted(operators.list_operators, operators.list_operator_usage)
    known = await dag_queries.operators(caller.session), list((await dag_queries.definitions(caller.session)).values())
    usage = await aside(_usage, *known, (ctx.query.get("kind"), ctx.query.get("name")))
    ctx.follow(NO_DAG)
    return await ctx.render("operators", part=ctx.part(_DAGS), **usage)


def _usage(known: Sequence[Resource], here: list[Dag], wanted: tuple[str | None, str | None]) -> dict[str, Any]:
    usages = [dag.usage for dag in here]
    rows = operator_rows(known, usages)
    chosen = next((row for row in rows if (row.kind, row.name) == wanted), None)
    if chosen:
        here = [dag for dag in here if wanted in dict(dag.usage.calls)]
    here.sort(key=lambda dag: (-dag.usage.free_form, dag.dag_id))
    return {"operators": rows, "chosen": chosen, "total": total(usages), "dags": here}
