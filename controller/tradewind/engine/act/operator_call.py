"""Renders the DAG's side of a call to an operator, which gives what the operator's own templates may see."""

import asyncio
import json
from dataclasses import dataclass, replace

from tradewind.definition.arguments import rendered_problems, whole_paths, with_defaults
from tradewind.definition.model import BoundCall
from tradewind.engine.decide.requests import SCHEMA_CHECKS
from tradewind.templating.endings import Ending, ending_of
from tradewind.templating.inputs import Arguments, Facts, NamespaceLookups
from tradewind.templating.outputs import Template, TemplateError, Text
from tradewind.templating.renderer import Renderer
from tradewind.templating.structures import filled, sensitive_members, sources_in, templates_in

_FIELD = "operator.with"


class WrongParameter(TemplateError):
    pass


@dataclass(frozen=True, slots=True)
class RenderedCall:
    arguments: Arguments
    facts: Facts  # for the operator's templates, which neither the DAG's macros nor a run's conf may steer
    env: dict[str, Text]


async def render_call(renderer: Renderer, lookups: NamespaceLookups, call: BoundCall, known: Facts) -> RenderedCall:
    """Raises `TemplateError`, which is a `WrongParameter` if the values do not fit the operator's parameters."""
    operator, written = call.operator, with_defaults(call.operator, call.arguments)
    env = {f"env.{name}": Template(source) for name, source in call.env.items()}
    rendering = await renderer.render(templates_in(written, _FIELD) | env, known, lookups)
    for place, path in templates_in({name: written.get(name) for name in whole_paths(operator)}, _FIELD).items():
        if _ends_in_a_slash(rendering.fields[place]):
            await _refuse_if_cut_short(renderer, lookups, known, place, path.source)
    # A default stands in for a template that gave null, unless it is a template itself.
    constants = {name: value for name, value in with_defaults(operator, {}).items() if not any(sources_in(value))}
    given = filled(written, _FIELD, rendering.fields)
    values = constants | {name: value for name, value in given.items() if value is not None}
    sensitive = sensitive_members(written, _FIELD, rendering).intersection(values)
    async with SCHEMA_CHECKS.take(lookups.namespace, known.run.dag_id if known.run else ""):
        problem = await asyncio.to_thread(next, rendered_problems(operator, values, sensitive), None)
    if problem:
        raise WrongParameter(problem.message, fix=problem.fix, field=problem.field)
    arguments = Arguments({**(operator.spec.params or {}), **values}, sensitive, rendering.secrets)
    run = known.run and replace(known.run, macros={})
    facts = Facts(run, known.task, arguments.masked(), {"params": arguments})
    return RenderedCall(arguments, facts, {name: rendering.fields[f"env.{name}"] for name in call.env})


def _ends_in_a_slash(rendered: Text) -> bool:
    value = json.loads(rendered.value)
    return any(isinstance(path, str) and path.endswith("/") for path in (value if isinstance(value, list) else [value]))


async def _refuse_if_cut_short(
    renderer: Renderer, lookups: NamespaceLookups, known: Facts, place: str, source: str
) -> None:
    """A last slash must be meant: written in the template, or the end of a value that it was given."""
    ending = await asyncio.to_thread(ending_of, source)
    if ending is Ending.COMPUTED:
        message = "its last template gave a path that ends in a slash, so a part may be missing"
        fix = "give each part a value, and leave the last slash out or write it after the template"
        raise WrongParameter(message, fix=fix, field=place)
    if ending is Ending.LOOKED_UP:
        last = await renderer.render({place: Template(source[source.rindex("{{") :])}, known, lookups)
        if not last.fields[place].value:
            message = "its last template gave nothing, so it would name the whole folder above"
            raise WrongParameter(message, fix="give that template a value", field=place)
