"""Variables. A sensitive value reaches a browser only when someone asks to see it, which is audited."""

from typing import Any

from starlette.responses import Response

from tradewind.api.routes import values
from tradewind.api.schemas.values import Batch, NewVariable
from tradewind.engine.operations.values import list_variables
from tradewind.formats.documents import Document
from tradewind.formats.variables import read_variables
from tradewind.web import forms
from tradewind.web.stored import Kind, pages_of
from tradewind.web.visit import Visit


def _read(document: Document, fields: forms.Fields) -> list[dict[str, Any]]:
    return [each | forms.texts(fields, ["sensitive"]) for each in read_variables(document)]


VARIABLES = Kind(
    name="Variable",
    key="key",
    model=NewVariable,
    batch=Batch[NewVariable],
    everything=list_variables,
    read=_read,
    example='{"region": "eu-west-1", "limits": {"rows": 1000}}',
    filled_in=lambda known: dict(known) | {"masked": known.value is None} if known else {"sensitive": True},
    listing=values.list_variables,
    getting=values.get_variable,
    setting=values.set_variables,
    deleting=values.delete_variable,
    revealing=values.reveal_variables,
)
pages = pages_of(VARIABLES)


@pages.post("/variables/reveal")
async def reveal(visit: Visit) -> Response:
    return await VARIABLES.form(visit, dict(await VARIABLES.revealed(visit)))


@pages.post("/variables/edit")
async def save(visit: Visit) -> Response:
    fields, key = await visit.form(), visit.query.get("key")
    with forms.attempt() as outcome:
        value: str | None = fields.get("value", "")
        if key and fields.get("masked"):
            value = value or (await VARIABLES.revealed(visit)).value
        elif key and "\n" in (value or ""):
            shown = (await visit.call(values.get_variable, key)).value
            value = forms.as_stored(value, (await VARIABLES.revealed(visit)).value if shown is None else shown)
        item: dict[str, Any] = {"key": key or fields.get("key", "").strip(), "value": value}
        item |= forms.texts(fields, ["description"]) | forms.ticks(fields, ["sensitive"])
        return await VARIABLES.save(visit, item, is_new=not key)
    return await VARIABLES.form(visit, fields, outcome)
