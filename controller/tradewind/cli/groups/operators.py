"""`tradewind operators`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tradewind.cli.commands import group
from tradewind.cli.failures import BadInput
from tradewind.cli.offline import FILES, load_or_fail
from tradewind.cli.options import Output
from tradewind.cli.output import Format, show
from tradewind.cli.remote.api import Json
from tradewind.cli.target import connect, namespace_in_files

if TYPE_CHECKING:
    from tradewind.sdk.operator import BaseOperator

Files = Annotated[list[Path] | None, FILES]


def generate(
    classes: Annotated[list[str], typer.Argument(metavar="MODULE:CLASS...", help="Looked for in this folder first.")],
    cluster: Annotated[
        bool, typer.Option("--cluster", help="Make a ClusterTaskOperator, for every namespace.")
    ] = False,
    image: Annotated[str | None, typer.Option(help="The image that has the class. Default: the install's.")] = None,
    name: Annotated[str | None, typer.Option(help="The resource's name. Default: the class's, in kebab-case.")] = None,
) -> None:
    """Print the TaskOperator for an operator class. This imports its module, and needs no server."""
    from contextlib import redirect_stdout

    from tradewind.definition.parse import parse_model
    from tradewind.definition.problems import Invalid
    from tradewind.operators.resource import as_yaml, resource_of
    from tradewind.resources.metadata import Metadata
    from tradewind.resources.operator import TaskOperatorSpec

    sys.path.insert(0, "")
    resources = {}
    for target in classes:
        with redirect_stdout(sys.stderr):  # what a module prints is no part of the YAML
            operator = _load(target)
        try:
            resource = resource_of(operator, target, cluster=cluster, name=name, image=image)
            parse_model(Metadata, resource["metadata"], ("metadata",))
            parse_model(TaskOperatorSpec, resource["spec"], ("spec",))
        except (TypeError, NameError, Invalid) as error:
            raise BadInput(f"{target}: {error}") from None
        if (taken := resource["metadata"]["name"]) in resources:
            raise BadInput(f"two classes would be named {taken}; generate each by itself, with its own --name")
        resources[taken] = resource
    sys.stdout.write(as_yaml(resources.values()))


def _load(target: str) -> "type[BaseOperator]":
    import inspect
    import pkgutil

    from tradewind.sdk.operator import BaseOperator

    module, _, attribute = target.partition(":")
    if not attribute or not all(part.isidentifier() for part in module.split(".")):
        raise BadInput(f"{target} does not name a class; write it as package.module:Class")
    try:
        found = pkgutil.resolve_name(target)
    except Exception as error:
        raise BadInput(f"cannot import {target}: {type(error).__name__}: {error}") from None
    if not (isinstance(found, type) and issubclass(found, BaseOperator)):
        raise BadInput(f"{target} is not a subclass of tradewind.sdk.BaseOperator")
    if inspect.isabstract(found):
        raise BadInput(f"{target} is abstract; give it {', '.join(sorted(found.__abstractmethods__))}")
    return found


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
    """The parameters that may be left out are in brackets."""
    required = schema.get("required", ())
    return " ".join(name if name in required else f"[{name}]" for name in schema.get("properties", ()))


def _readable(row: Json) -> Json:
    share, actions = f"{row['free_form_share']:.0%}", row["free_form_actions"] or None
    return row | {"dag_id": row["dag_id"] or "(all)", "free_form_share": share, "free_form_actions": actions}


def _operators_in(files: list[Path], namespace: str | None) -> list[Json]:
    from datetime import UTC, datetime

    from tradewind.api.operator_use import operator_rows
    from tradewind.local.admitted import bundled_resources, resources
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
