"""Variables, Connections and Pools. A secret reaches a browser only when someone asks to see it, which is audited."""

from typing import Any

from starlette.responses import Response

from tradewind.api.routes import values
from tradewind.api.schemas.values import Batch, NewConnection, NewPool, NewVariable
from tradewind.engine.operations import values as operations
from tradewind.engine.operations.values import list_pools
from tradewind.formats.connections import read_connections
from tradewind.formats.documents import Document
from tradewind.formats.pools import read_pools
from tradewind.formats.variables import read_variables
from tradewind.web import forms
from tradewind.web.context import PageContext, Pages
from tradewind.web.stored import Kind, declare

pages = Pages()


def _read_variables(document: Document, fields: forms.Fields) -> list[dict[str, Any]]:
    return [each | forms.texts(fields, ["sensitive"]) for each in read_variables(document)]


VARIABLES = Kind(
    name="Variable",
    key="key",
    model=NewVariable,
    batch=Batch[NewVariable],
    everything=lambda session: operations.list_values(session, operations.VARIABLES),
    read=_read_variables,
    example='{"region": "eu-west-1", "limits": {"rows": 1000}}',
    filled_in=lambda known: dict(known) | {"masked": known.value is None} if known else {"sensitive": True},
    listing=values.list_variables,
    getting=values.get_variable,
    setting=values.set_variables,
    deleting=values.delete_variable,
    revealing=values.reveal_variables,
)


@pages.post("/variables/edit")
async def save_variable(ctx: PageContext) -> Response:
    fields, key = await ctx.form(), ctx.query.get("key")
    with forms.attempt() as submission:
        value: str | None = fields.get("value", "")
        if key and fields.get("masked"):
            value = value or (await VARIABLES.revealed(ctx)).value
        elif key and "\n" in (value or ""):
            shown = (await ctx.call(values.get_variable, key)).value
            value = forms.as_stored(value, (await VARIABLES.revealed(ctx)).value if shown is None else shown)
        item: dict[str, Any] = {"key": key or fields.get("key", "").strip(), "value": value}
        item |= forms.texts(fields, ["description"]) | forms.ticks(fields, ["sensitive"])
        return await VARIABLES.save(ctx, item, is_new=not key)
    return await VARIABLES.form(ctx, fields, submission)


_PLAIN, _SECRET = ("conn_id", "conn_type", "description", "host", "port", "schema", "login"), ("password", "extra")

CONNECTIONS = Kind(
    name="Connection",
    key="conn_id",
    model=NewConnection,
    batch=Batch[NewConnection],
    everything=lambda session: operations.list_values(session, operations.CONNECTIONS),
    read=lambda document, fields: read_connections(document),
    example='{"warehouse": {"conn_type": "postgres", "host": "db", "login": "etl", "password": "..."}}',
    filled_in=lambda known: known.model_dump(by_alias=True) | {"masked": True} if known else {},
    listing=values.list_connections,
    getting=values.get_connection,
    setting=values.set_connections,
    deleting=values.delete_connection,
    revealing=values.reveal_connections,
)


@pages.post("/connections/edit")
async def save_connection(ctx: PageContext) -> Response:
    fields, key = await ctx.form(), ctx.query.get("key")
    with forms.attempt() as submission:
        item = forms.texts(fields, _PLAIN) | {name: fields.get(name) or None for name in _SECRET}
        if key:
            item["conn_id"] = key
            if fields.get("masked") and (blank := [name for name in _SECRET if item[name] is None]):
                item |= (await CONNECTIONS.revealed(ctx)).model_dump(include=set(blank))
            elif not fields.get("masked") and any("\n" in (item[name] or "") for name in _SECRET):
                stored = await CONNECTIONS.revealed(ctx)
                item |= {name: forms.as_stored(item[name], getattr(stored, name)) for name in _SECRET}
        return await CONNECTIONS.save(ctx, item, is_new=not key)
    return await CONNECTIONS.form(ctx, fields, submission)


POOLS = Kind(
    name="Pool",
    key="name",
    model=NewPool,
    batch=Batch[NewPool],
    everything=list_pools,
    read=lambda document, fields: read_pools(document, warn=lambda warning: None),  # the page says it beforehand
    example='{"warehouse": {"slots": 4, "description": "What it guards"}}',
    filled_in=lambda known: dict(known or {}),
    listing=values.list_pools,
    getting=values.get_pool,
    setting=values.set_pools,
    deleting=values.delete_pool,
    changes_with_runs=True,
)


@pages.post("/pools/edit")
async def save_pool(ctx: PageContext) -> Response:
    fields, key = await ctx.form(), ctx.query.get("key")
    with forms.attempt() as submission:
        item = forms.texts(fields, ("name", "slots", "description")) | ({"name": key} if key else {})
        return await POOLS.save(ctx, item, is_new=not key)
    return await POOLS.form(ctx, fields, submission)


for kind in (VARIABLES, CONNECTIONS, POOLS):
    declare(pages, kind)
