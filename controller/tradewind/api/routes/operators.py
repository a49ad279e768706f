"""The operators that a namespace can call, and the share of its tasks that are free-form."""

from contextlib import suppress
from typing import Annotated

from fastapi import Request

from tradewind.api.access import Forbidden, Right
from tradewind.api.caller import Caller, guarded_router, may
from tradewind.api.operator_use import operator_rows, place_of, usage_row, with_totals
from tradewind.api.paging import Name, Paging
from tradewind.api.schemas.base import Page
from tradewind.api.schemas.operators import Operator, Usage
from tradewind.engine.queries import dags as dag_queries

router = guarded_router("Operators")


@router.get("/operators")
async def list_operators(
    caller: Annotated[Caller, may("list taskoperators", "list dags")], paging: Paging
) -> Page[Operator]:
    """The cluster's and the namespace's own."""

    def key(row: Operator) -> tuple[str, str]:
        return row.name, row.kind

    dags = await dag_queries.definitions(caller.session)
    rows = operator_rows(await dag_queries.operators(caller.session), (dag.usage for dag in dags.values()))
    return paging.page(paging.pick(rows, key, Name, Name), key, lambda row: row)


@router.get("/operator-usage")
async def list_operator_usage(
    caller: Annotated[Caller, may("list dags")], request: Request, paging: Paging, all_namespaces: bool = False
) -> Page[Usage]:
    """A namespace's total, and then its DAGs. `all_namespaces` adds each other one whose DAGs the caller may list."""
    dags = await dag_queries.definitions(caller.session, everywhere=all_namespaces)
    allowed = {caller.namespace}
    for namespace in {namespace for namespace, _ in dags} - allowed:
        with suppress(Forbidden):
            await request.app.state.access.authorise(caller.user, namespace, Right("list", "dags"))
            allowed.add(namespace)
    rows = with_totals([(*name, dag.usage) for name, dag in dags.items() if name[0] in allowed])
    return paging.page(paging.pick(rows, place_of, Name, Name), place_of, usage_row)
