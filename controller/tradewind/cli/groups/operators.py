"""`tradewind operators`."""

from pathlib import Path
from typing import Annotated

import typer

from tradewind.cli.framing import group
from tradewind.cli.groups.generate_operator import generate
from tradewind.cli.groups.rows import show
from tradewind.cli.offline import FILES, load_or_fail
from tradewind.cli.options import Output
from tradewind.cli.output import Format
from tradewind.cli.remote.api import Json
from tradewind.cli.target import connect, namespace_in_files

Files = Annotated[list[Path] | None, FILES]


def list_operators(ctx: typer.Context, files: Files = None, output: Output = Format.TABLE) -> None:
    """List the operators that the namespace can call. JSON and YAML have the schemas of their parameters."""
    rows = _operators_in(files, namespace_in_files(ctx)) if files else connect(ctx).items("operators")
    if not output.is_structured:
        rows = [row | {"parameters": _signature(row["parameters"])} for row in rows]
    show(rows, "name kind calls parameters description? problem?", output, "there is no operator")


def usage(
    ctx: typer.Context,
    all_namespaces: Annotated[
        bool, typer.Option("--all-namespaces", "-A", help="Every namespace whose DAGs you may list.")
    ] = False,
    files: Files = None,
    output: Output = Format.TABLE,
) -> None:
    """Print the share of tasks that are free-form code, for a namespace and for each of its DAGs."""
    if files:
        namespace = namespace_in_files(ctx)
        rows = _usage_in(files, None if all_namespaces else namespace)
    else:
        rows = connect(ctx).items("operator-usage", all_namespaces=all_namespaces)
    if not output.is_structured:
        rows = [_readable(row) for row in rows]
    columns = "namespace dag_id tasks operator_tasks free_form_tasks free_form_share free_form_actions?"
    show(rows, columns, output, "there is no DAG")


def _signature(schema: Json) -> str:
    """Those that may be left out are in brackets."""
    required = schema.get("required", ())
    return " ".join(name if name in required else f"[{name}]" for name in schema.get("properties", ()))


def _readable(row: Json) -> Json:
    share, actions = f"{row['free_form_share']:.0%}", row["free_form_actions"] or None
    return row | {"dag_id": row["dag_id"] or "(all)", "free_form_share": share, "free_form_actions": actions}


def _operators_in(files: list[Path], namespace: str | None) -> list[Json]:
    from datetime import UTC, datetime

    from tradewind.api.operator_use import operator_rows
    from tradewind.local.admitted import bundled_resources
    from tradewind.local.catalog import resources
    from tradewind.resources.kinds import OPERATOR_KINDS

    now, places = datetime.now(UTC), ("", namespace or "default")
    seen = [each for each in resources(load_or_fail(files), now) if each.key.namespace in places]
    operators = bundled_resources(now) | {each.key: each for each in seen if each.key.kind in OPERATOR_KINDS}
    usages = (each.value.usage for each in seen if each.key.kind == "DAG")
    return [row.model_dump() for row in operator_rows(operators.values(), usages)]


def _usage_in(files: list[Path], namespace: str | None) -> list[Json]:
    from tradewind.api.operator_use import place_of, usage_row, with_totals

    dags = (
        each for each in load_or_fail(files).documents if each.kind == "DAG" and namespace in (None, each.namespace)
    )
    rows = with_totals([(each.namespace, each.value.dag_id, each.value.usage) for each in dags])
    return [usage_row(row).model_dump() for row in sorted(rows, key=place_of)]


app = group("Work with operators.", {"list": list_operators, "usage": usage})
app.command()(generate)
