"""Triggering a run, from a form with a field for each param, of the kind that its `paramsSchema` calls for."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from starlette.responses import Response

from tradewind.api.routes import runs
from tradewind.api.schemas.runs import Trigger
from tradewind.definition.model import Dag
from tradewind.web import forms
from tradewind.web.context import DAG, PageContext, Pages
from tradewind.web.forms import Fields, json_value
from tradewind.web.subjects import shown_dag
from tradewind.web.words import as_json

_ABSENT: Any = object()
_TYPE_OF: Mapping[type, str] = {str: "string", bool: "boolean", int: "number", float: "number"}


@dataclass(frozen=True, slots=True)
class Param:
    key: str
    schema: Mapping[str, Any]
    default: Any  # what a run has when its conf is silent
    required: bool

    @property
    def name(self) -> str:
        return f"param.{self.key}"

    @property
    def kind(self) -> str:
        """`choice`, `boolean`, `integer`, `number`, `date`, `string`, `lines` or `json`."""
        declared = self.schema.get("type", _TYPE_OF.get(type(self.default)))
        types = [each for each in (declared if isinstance(declared, list) else [declared]) if each != "null"]
        if isinstance(self.schema.get("enum"), list):
            return "choice"
        if types == ["string"]:
            return "date" if self.schema.get("format") == "date" else "lines" if "\n" in str(self.default) else "string"
        return str(types[0]) if types in (["boolean"], ["integer"], ["number"]) else "json"

    @property
    def choices(self) -> list[tuple[str, str]]:
        """Each as JSON, and as it is shown."""
        return [(as_json(each), each if isinstance(each, str) else as_json(each)) for each in self.schema["enum"]]

    def text(self, value: Any) -> str:
        if value is _ABSENT or (value is None and self.kind != "choice"):
            return ""
        if self.kind == "boolean":
            return "on" if value else ""
        return str(value) if self.kind in ("date", "string", "lines") else as_json(value)

    def value(self, text: str) -> Any:
        if self.kind == "boolean":  # a box left empty says "no" only against a default, or where an answer is needed
            return bool(text) if text or self.required or self.default is not _ABSENT else _ABSENT
        if self.kind in ("string", "lines") and (text or isinstance(self.default, str)):
            return text
        if not text.strip():
            return _ABSENT
        return text if self.kind == "date" else json_value(self.key, text)


def params_of(dag: Dag) -> list[Param]:
    """The required ones first."""
    schema = dag.params_schema or {}
    described, required = schema.get("properties", {}), schema.get("required")
    required = required if isinstance(required, list) else []
    return [
        Param(key, _resolved(schema, described.get(key)), dag.params.get(key, _ABSENT), key in required)
        for key in dict.fromkeys([*required, *sorted({*described, *dag.params})])
    ]


def filled_in(params: list[Param], conf: Mapping[str, Any]) -> dict[str, str]:
    """The form for a conf. What no field can hold goes in the box for the rest."""
    fields, rest = {}, dict(conf)
    for param in params:
        start = param.schema.get("default", _ABSENT) if param.default is _ABSENT else param.default
        fits = param.key in conf and _holds(param, conf[param.key])
        fields[param.name] = param.text(rest.pop(param.key) if fits else start)
    return fields | {"conf": as_json(rest) if rest else ""}


def conf_of(params: list[Param], fields: Fields) -> Iterator[tuple[str, Any]]:
    """Only what differs from the DAG's own params, so that a later change to those reaches a cleared run."""
    for param in params:
        text = fields.get(param.name, "")
        if param.default is not _ABSENT and text == param.text(param.default):
            continue
        if (value := param.value(text)) is not _ABSENT:
            yield param.key, value
        elif param.default is not _ABSENT:  # emptied, so the default is not wanted
            yield param.key, None


def _holds(param: Param, value: Any) -> bool:
    plain = {"boolean": bool, "integer": int, "number": int | float, "string": str, "lines": str, "date": str}
    if param.kind == "choice":
        return value in param.schema["enum"]
    if not isinstance(value, plain.get(param.kind, object)) or (param.kind == "string" and "\n" in str(value)):
        return False
    return bool(param.value(param.text(value)) == value)


def _resolved(root: Mapping[str, Any], schema: Any) -> Mapping[str, Any]:
    """Follows a `$ref` into `$defs`. Any other property that it cannot read gets a box for JSON."""
    if not isinstance(schema, dict):
        return {}
    target = root.get("$defs", {}).get(str(schema.get("$ref")).removeprefix("#/$defs/"))
    return target | schema if isinstance(target, dict) else schema


pages = Pages()


@pages.get(f"{DAG}/trigger")
async def ask(ctx: PageContext, dag_id: str) -> Response:
    """`?like=RUN` starts from that run's conf."""
    await ctx.admitted(runs.trigger)
    dag, like = await shown_dag(ctx, dag_id), ctx.query.get("like")
    conf = (await ctx.call(runs.get_run, dag.id, like)).conf if like else {}
    params = params_of(dag.definition)
    fields = filled_in(params, conf)
    return await ctx.render("trigger", dag=dag, params=params, fields=fields, zone=ctx.clock.name, problem=None)


@pages.post(f"{DAG}/trigger")
async def trigger(ctx: PageContext, dag_id: str) -> Response:
    await ctx.admitted(runs.trigger)
    dag, fields = await shown_dag(ctx, dag_id), await ctx.form()
    params, clock = params_of(dag.definition), forms.clock_of(ctx, fields)
    with forms.attempt() as submission:
        conf = dict(conf_of(params, fields)) | forms.json_object("conf", fields.get("conf", ""))
        date = clock.from_input(fields.get("logical_date", ""))
        body = forms.body(Trigger, conf=conf, logical_date=date, **forms.texts(fields, ["run_id", "partition_key"]))
        run = await ctx.call(runs.trigger, dag.id, body)
        return ctx.done(ctx.to.run(dag.id, run.run_id), f"Triggered {dag.id}.")
    return await ctx.render(
        "trigger", submission.status, dag=dag, params=params, fields=fields, zone=clock.name, problem=submission.problem
    )
