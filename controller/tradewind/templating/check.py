"""Finds the mistakes in a template that show without rendering it. Nothing here evaluates one."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from graphlib import CycleError, TopologicalSorter
from typing import Any

from jinja2 import nodes

from tradewind.scheduling.errors import did_you_mean
from tradewind.templating.inputs import NoSuchTask
from tradewind.templating.limits import MAX_SOURCE, SHORT_SOURCE, cached_by_source, over_limit
from tradewind.templating.macros import MACROS
from tradewind.templating.outputs import Piece, Template, TemplateError
from tradewind.templating.sandbox import SANDBOX
from tradewind.templating.scope import BUILT_IN_NAMES
from tradewind.templating.shell.script import check_positions
from tradewind.templating.syntax import is_template, local_names, parse, sole_expression

__all__ = ["check_macros", "check_template", "is_template", "is_whole"]

_ADVICE = {
    "conf": "a run's conf is `dag_run.conf`, and `params` includes it",
    "item": "only the body and the `env` of a task that has `expand` can use it",
}
_PLACES = {"item": "the task's `expand`", "params": "the operator's `parameters`"}
_PULL = "xcom_pull"
_DICT_ATTRIBUTES = frozenset(dir(dict))

_parse = lru_cache(maxsize=1)(parse)  # a script is looked at twice in a row

_Reference = tuple[str, str]  # the fields `name` and `owner` of a `_Use`


@dataclass(frozen=True, slots=True)
class _Use:
    name: str
    line: int
    owner: str  # `macros`, `item` or `params` for an attribute of one, `xcom_pull` for a task's id, else empty
    guarded: bool  # the template allows for its being undefined


def check_template(
    template: Template,
    *,
    macros: Collection[str] = (),
    extra: Collection[str] = (),
    item: Collection[str] = (),
    params: Collection[str] | None = None,
    task_ids: Collection[str] | None = None,
) -> None:
    """`macros` are the names of the DAG's own, `extra` those in `Facts.extra`, and `item` those in `expand`.

    Only an operator knows the names in its `params`, since a run's conf can add to a DAG's. Only a DAG knows the
    `task_ids` whose results can be pulled.
    """
    if len(template.source) > MAX_SOURCE:
        raise over_limit("the template", "1 MiB")
    if not is_template(template.source):
        return
    by_owner: dict[str, tuple[Collection[str], ...]] = {
        "": (BUILT_IN_NAMES, macros, extra, ("item",) if item else ()),
        "macros": (MACROS, macros),
    }
    by_owner |= {"item": (item, _DICT_ATTRIBUTES)} if item else {}
    by_owner |= {} if params is None else {"params": (params, _DICT_ATTRIBUTES)}
    for use in _uses(template.source):
        if use.owner == _PULL and task_ids is not None and use.name not in task_ids:
            error = NoSuchTask(use.name, task_ids)
            raise TemplateError(error.message, fix=error.fix, line=use.line)
        known = by_owner.get(use.owner)
        if known and not use.guarded and not any(use.name in names for names in known):
            raise _undefined(use, [name for names in known if names is not _DICT_ATTRIBUTES for name in names])
    if template.shell and len(template.source) <= SHORT_SOURCE:  # a longer script is scanned only by a worker
        _check_script(template.source)


@cached_by_source
def is_whole(source: str) -> bool:
    """Whether the source is one `{{ }}`, so that its value can be more than text. Raises `TemplateError`."""
    return sole_expression(parse(source)) is not None


def check_macros(
    macros: Mapping[str, Any], *, extra: Collection[str] = (), task_ids: Collection[str] | None = None
) -> None:
    """The error's `field` is the name of the macro."""
    needs: dict[str, list[str]] = {}
    for name, value in macros.items():
        try:
            _check_macro_name(name)
            if isinstance(value, str) and is_template(value):
                check_template(Template(value), macros=macros, extra=extra, task_ids=task_ids)
                needs[name] = [use.name for use in _uses(value) if use.name in macros and use.owner in ("", "macros")]
        except TemplateError as error:
            error.field = name
            raise
    try:
        TopologicalSorter(needs).prepare()
    except CycleError as error:
        cycle = error.args[1][::-1]
        message = f"the macros use each other in a cycle: {' -> '.join(cycle)}"
        raise TemplateError(message, fix="remove one of these uses", field=cycle[0]) from None


def _check_macro_name(name: str) -> None:
    if not name.isidentifier() or name.startswith("_"):
        raise TemplateError(f"{name!r} cannot be a macro's name", fix="use a letter, then letters, digits and _")
    if name in BUILT_IN_NAMES or name in MACROS or name in ("self", "true", "false", "none", "True", "False", "None"):
        raise TemplateError(f"the macro {name!r} would hide a built-in name", fix="rename it")


def _undefined(use: _Use, known: list[str]) -> TemplateError:
    message = f"{use.owner} has no attribute {use.name!r}" if use.owner else f"{use.name!r} is undefined"
    place = _PLACES.get(use.owner, "the DAG's `macros`")
    fallback = f"define it in {place}, or give a default with `| default(...)`"
    advice = None if use.owner else _ADVICE.get(use.name)
    return TemplateError(message, fix=advice or did_you_mean(use.name, known) or fallback, line=use.line)


@cached_by_source
def _uses(source: str) -> tuple[_Use, ...]:
    """The first use of each name that the template does not bind itself."""
    tree = _parse(source)
    local = local_names(tree)
    guarded: set[_Reference | None] = set()
    for node in tree.find_all((nodes.Filter, nodes.Test)):
        _check_exists(node.name, node.lineno, is_filter=isinstance(node, nodes.Filter))
        if node.name in ("default", "d", "defined", "undefined"):
            guarded.update(_reference(part, local) for part in _outcomes(node.node))
    first: dict[_Reference, int] = {}
    for expression in tree.find_all(nodes.Expr):
        if reference := _reference(expression, local):
            first.setdefault(reference, expression.lineno)
    for call in tree.find_all(nodes.Call):
        for task_id in _pulled_ids(call):
            first.setdefault((task_id, _PULL), call.lineno)
    return tuple(_Use(name, line, owner, (name, owner) in guarded) for (name, owner), line in first.items())


def _pulled_ids(call: nodes.Call) -> list[str]:
    """Those that are written out, if it is a call of `xcom_pull`."""
    if not (isinstance(call.node, nodes.Getattr) and call.node.attr == _PULL):
        return []
    given = [*call.args[:1], *(keyword.value for keyword in call.kwargs if keyword.key == "task_ids")]
    choices = [choice for argument in given for choice in _outcomes(argument)]
    ids = [it for each in choices for it in (each.items if isinstance(each, nodes.List | nodes.Tuple) else [each])]
    return [each.value for each in ids if isinstance(each, nodes.Const) and isinstance(each.value, str)]


def _outcomes(node: nodes.Node | None) -> list[nodes.Node | None]:
    """The expressions whose value this one may pass on untouched."""
    match node:
        case nodes.CondExpr():
            return [*_outcomes(node.expr1), *_outcomes(node.expr2)]
        case nodes.Filter(name="default" | "d", args=[fallback, *_]):
            return _outcomes(fallback)
    return [node]


def _reference(node: nodes.Node | None, local: set[str]) -> _Reference | None:
    match node:
        case nodes.Name(name=name) if name not in local:
            return name, ""
        case (
            nodes.Getattr(node=nodes.Name(name=owner), attr=name)
            | nodes.Getitem(node=nodes.Name(name=owner), arg=nodes.Const(value=str(name)))
        ) if owner in ("macros", *_PLACES) and owner not in local:
            return name, owner
    return None


def _check_exists(name: str, line: int, *, is_filter: bool) -> None:
    kind, known = ("filter", SANDBOX.filters) if is_filter else ("test", SANDBOX.tests)
    if name not in known:
        fix = did_you_mean(name, filter(str.isidentifier, known)) or f"use one of Jinja's or Airflow's {kind}s"
        raise TemplateError(f"there is no {kind} named {name!r}", fix=fix, line=line)


@cached_by_source
def _check_script(source: str) -> None:
    check_positions(list(_certain_pieces(_parse(source))))


def _certain_pieces(tree: nodes.Template) -> Iterator[Piece]:
    """The script, as far as its text is the same in every rendering."""
    for statement in tree.body:
        if not isinstance(statement, nodes.Output):
            return
        for node in statement.nodes:
            if any(
                isinstance(part, nodes.Filter) and part.name in ("raw", "code")
                for part in (node, *node.find_all(nodes.Filter))
            ):
                return
            yield Piece(node.data, code=True) if isinstance(node, nodes.TemplateData) else Piece("", line=node.lineno)
