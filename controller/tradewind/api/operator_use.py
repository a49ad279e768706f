"""Operators and DAGs as the rows of `operators list` and `operators usage`, whether from a server or from files."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable

from tradewind.api.schemas.operators import Operator, Usage
from tradewind.definition import model
from tradewind.definition.bodies import body_names
from tradewind.definition.model import total
from tradewind.engine.resource import Key, Resource

Counted = tuple[str, str | None, model.Usage]  # a namespace, and one of its DAGs or None for all of them


def operator_rows(operators: Collection[Resource], usages: Iterable[model.Usage]) -> list[Operator]:
    """`operators` are those that one namespace sees, and `usages` are of its DAGs."""
    dags, calls = Counter[tuple[str, str]](), Counter[tuple[str, str]]()
    for usage in usages:
        for operator, count in usage.calls:
            dags[operator] += 1
            calls[operator] += count
    keys, rows = {resource.key for resource in operators}, []
    for resource in operators:
        kind, namespace, name = resource.key
        problem = "\n".join(map(str, resource.problems)) or None
        if namespace and Key("ClusterTaskOperator", "", name) in keys:
            problem = problem or "the ClusterTaskOperator of this name comes first"
        row = Operator(name=name, kind=kind, dags=dags[kind, name], calls=calls[kind, name], problem=problem)
        if resource.value:
            spec = resource.value.spec
            described = spec.model_dump(include={"description", "doc_md", "color", "parameters", "connections"})
            row = row.model_copy(update=described | {"body": body_names(spec)[0]})
        rows.append(row)
    return sorted(rows, key=lambda row: (row.name, row.kind))


def with_totals(dags: Collection[Counted]) -> list[Counted]:
    by_namespace = defaultdict(list)
    for namespace, _, usage in dags:
        by_namespace[namespace].append(usage)
    return [*((namespace, None, total(usages)) for namespace, usages in by_namespace.items()), *dags]


def place_of(counted: Counted) -> tuple[str, str]:
    """A namespace's total comes before its DAGs."""
    return counted[0], counted[1] or ""


def usage_row(counted: Counted) -> Usage:
    namespace, dag_id, usage = counted
    return Usage(
        namespace=namespace,
        dag_id=dag_id,
        tasks=usage.tasks,
        operator_tasks=usage.operators,
        free_form_tasks=usage.free_form,
        free_form_share=usage.free_form_share,
        free_form_actions=usage.free_form_actions,
    )
