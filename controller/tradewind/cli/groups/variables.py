"""`tradewind variables`."""

import json
from enum import StrEnum
from typing import Annotated

import typer

from tradewind.cli.airflow.files import read, write
from tradewind.cli.failures import Failure, Missing
from tradewind.cli.framing import group
from tradewind.cli.groups import keys
from tradewind.cli.groups.batches import ExportFile, ImportFile, import_items, readable
from tradewind.cli.groups.rows import show
from tradewind.cli.options import Output
from tradewind.cli.output import Format, emit, tell
from tradewind.cli.remote.api import Api, Json, path
from tradewind.cli.target import connect
from tradewind.formats.variables import as_stored, format_variables, read_variables
from tradewind.wording import counted

Key = Annotated[str, typer.Argument(help="A Variable's key.")]
Sensitive = Annotated[
    bool | None, typer.Option(help="Mask the value in logs, listings and mail. Default: as it was; a new one is.")
]


class OnExisting(StrEnum):
    OVERWRITE = "overwrite"
    FAIL = "fail"
    SKIP = "skip"


def list_variables(ctx: typer.Context, output: Output = Format.TABLE) -> None:
    """List the Variables, without their sensitive values."""
    show(connect(ctx).items("variables"), "key source description? problem?", output, "there is no Variable")


def get(
    ctx: typer.Context,
    key: Key,
    as_json: Annotated[bool, typer.Option("--json", "-j", help="Read the value as JSON.")] = False,
    default: Annotated[str | None, typer.Option("--default", "-d", help="Print this if there is no such key.")] = None,
    output: Annotated[Format | None, typer.Option("--output", "-o", help="Print all its fields.")] = None,
) -> None:
    """Print a Variable's value. Reading a sensitive one is a right of its own, and is audited."""
    api = connect(ctx)
    try:
        variable = _revealed(api, key)
    except Missing:
        if default is None:
            raise
        api.items("variables", limit=1)  # it must be the key that is missing, and not the namespace
        variable, as_json = {"key": key, "value": default}, False
    try:
        value = json.loads(variable["value"]) if as_json else variable["value"]
    except ValueError as error:
        raise Failure(f"the Variable {key} is not JSON ({error}); leave out -j") from None
    if output:
        emit([variable | {"value": value}], output)
    else:
        print(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))


def set_variable(
    ctx: typer.Context,
    key: Key,
    value: keys.Value = None,
    description: Annotated[str | None, typer.Option(help="What it is for. Default: as it was; '' removes it.")] = None,
    as_json: Annotated[
        bool, typer.Option("--json", "-j", help="Store the value as a JSON string, in quotes. JSON needs no flag.")
    ] = False,
    sensitive: Sensitive = None,
) -> None:
    """Set a Variable, which is stored encrypted."""
    api, text = connect(ctx), keys.value_or_input(value)
    stored = as_stored(text) if as_json else text
    api.post("variables", items=[{"key": key, "value": stored, "description": description, "sensitive": sensitive}])
    tell(f"set the Variable {key}")
    if as_json and text.startswith(("{", "[")):
        tell(f"warning: as in Airflow, -j stored a string; set it without -j to read its fields through var.json.{key}")


def delete(ctx: typer.Context, key: Key) -> None:
    """Delete a Variable."""
    connect(ctx).delete(path("variables", key))
    tell(f"deleted the Variable {key}")


def import_variables(
    ctx: typer.Context,
    file: ImportFile,
    on_existing: Annotated[
        OnExisting, typer.Option("--action-on-existing-key", "-a", help="What to do with a key that exists.")
    ] = OnExisting.OVERWRITE,
    sensitive: Sensitive = None,
    descriptions: Annotated[
        bool, typer.Option(help="Read {description, value} as Airflow 3 exports it. If not, that is the value.")
    ] = True,
) -> None:
    """Set the Variables of Airflow's JSON file: all of them, or none."""
    items = [each | {"sensitive": sensitive} for each in read_variables(read(file), descriptions=descriptions)]
    import_items(connect(ctx), "Variable", file, items, on_existing)
    if described := sum(bool(each["description"]) for each in items):
        tell(
            f"read {counted(described, 'description')}; Airflow 2 exports none, so for its files see --no-descriptions"
        )


def export(
    ctx: typer.Context,
    file: ExportFile,
    descriptions: Annotated[bool, typer.Option(help="Write them as Airflow 3 does. Airflow 2 misreads that.")] = False,
) -> None:
    """Write every Variable, secrets included, as Airflow's JSON file."""
    variables = readable(connect(ctx).items("sensitive/variables"), "Variable")
    write(file, format_variables(variables, descriptions=descriptions), secret=True)
    tell(f"exported {counted(len(variables), 'Variable')}")
    if not descriptions and (described := sum(bool(each["description"]) for each in variables)):
        tell(f"left out {counted(described, 'description')}; for Airflow 3 or Tradewind, pass --descriptions")


def _revealed(api: Api, key: str) -> Json:
    variable = api.get(path("variables", key))
    found = api.items("sensitive/variables", key=key) if variable["sensitive"] else [variable]
    return readable(found, "Variable")[0]


app = group(
    "Work with Variables.",
    {
        "list": list_variables,
        "get": get,
        "set": set_variable,
        "delete": delete,
        "import": import_variables,
        "export": export,
        "encrypt": keys.encrypt,
    },
)
