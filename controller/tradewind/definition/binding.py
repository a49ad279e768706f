"""Binds a compiled DAG to the operators that it calls and the defaults that its policies give.

Both are copied into its `source`, and so count in its version: a run keeps them as it keeps the rest of its DAG.
"""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import orjson

from tradewind.definition.arguments import written_problems
from tradewind.definition.bodies.call import Reference
from tradewind.definition.compile import BOUND_TO, restore_dag
from tradewind.definition.model import Dag, Operator
from tradewind.definition.problems import FieldPath, Invalid, Problem
from tradewind.scheduling.errors import RuleError

_HOOKS = ("onExecute", "onSuccess", "onFailure", "onRetry", "onSlaMiss")
_CHECK_SECONDS = 5  # for one DAG, so that it cannot hold up the others; values are checked again at launch anyway


def bind_dag(dag: Dag, find: Callable[[Reference], Operator], defaults: Sequence[Mapping[str, Any]]) -> Dag:
    """`dag` may be bound already. `find` raises `RuleError`, and the first of `defaults` wins. Raises `Invalid`."""
    if not (dag.calls or defaults or dag.has_policy_defaults):
        return dag
    found = {reference: _found(find, reference) for reference in sorted(dag.calls, key=str)}
    operators = [
        {"calledAs": reference.kind, "kind": each.kind, "name": each.name, "spec": orjson.loads(each.essence)}
        for reference, each in found.items()
        if isinstance(each, Operator)
    ]
    spec = orjson.loads(dag.source)
    spec.pop(BOUND_TO, None)
    bound_to = {BOUND_TO: {"operators": operators, "defaults": defaults}} if operators or defaults else {}
    source = bytes(memoryview(orjson.dumps(spec | bound_to, option=orjson.OPT_SORT_KEYS)))
    if source == dag.source and len(operators) == len(found):
        return dag
    if found and (invalid := Invalid(_call_problems(spec, found))).problems:
        raise invalid
    return restore_dag(dag.dag_id, source)


def _found(find: Callable[[Reference], Operator], reference: Reference) -> Operator | tuple[str, str]:
    try:
        return find(reference)
    except RuleError as error:
        return error.message, error.fix


def _call_problems(spec: Mapping[str, Any], found: Mapping[Reference, Operator | tuple[str, str]]) -> Iterator[Problem]:
    deadline = time.thread_time() + _CHECK_SECONDS
    for path, holder in _bodies_in(spec):
        if call := holder.get("operator"):
            operator = found[Reference(call["name"], call.get("kind"))]
            if isinstance(operator, Operator):
                where, is_late = (*path, "operator", "with"), time.thread_time() > deadline
                yield from written_problems(operator, call.get("with") or {}, where, names_only=is_late)
            else:
                yield Problem((*path, "operator", "name"), *operator)


def _bodies_in(spec: Mapping[str, Any]) -> Iterator[tuple[FieldPath, Mapping[str, Any]]]:
    holders: list[tuple[FieldPath, Mapping[str, Any]]] = [
        (("spec",), spec),
        (("spec", "defaultArgs"), spec.get("defaultArgs") or {}),
        *((("spec", "tasks", index), task) for index, task in enumerate(spec["tasks"])),
    ]
    for path, holder in holders:
        yield path, holder
        for hook in _HOOKS:
            yield from (((*path, hook, index), action) for index, action in enumerate(holder.get(hook) or ()))
