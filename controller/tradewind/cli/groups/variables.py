"""`tradewind variables` and `tradewind rotate-fernet-key`."""

import json
import os
import sys
from enum import StrEnum
from typing import Annotated

import typer

from tradewind.cli.commands import group
from tradewind.cli.failures import BadInput, Failure, Missing
from tradewind.cli.files import read
from tradewind.cli.groups.stored import VARIABLES, ExportFile, ImportFile
from tradewind.cli.options import Output
from tradewind.cli.output import Format, emit, eprint, show
from tradewind.cli.remote.api import Api, Json, path
from tradewind.cli.target import connect, given
from tradewind.formats.variables import as_stored, format_variables, read_variables
from tradewind.wording import counted

Value = Annotated[str | None, typer.Argument(help="Default: standard input, less one final line end.")]

Key = Annotated[str, typer.Argument(help="A Variable's key.")]
Sensitive = Annotated[
    bool | None, typer.Option(help="Mask the value in logs, listings and mail. Default: as it was; a new one is.")
]


def value_or_input(value: str | None) -> str:
    """Standard input keeps a secret out of the shell's history."""
    if value is None and sys.stdin.isatty():
        return str(typer.prompt("Value", hide_input=True, err=True))
    return sys.stdin.read().removesuffix("\n") if value is None else value


def encrypt(ctx: typer.Context, value: Value = None) -> None:
    """Print a value encrypted for one namespace, to keep in Git. With TRADEWIND_FERNET_KEY, needs no server."""
    if keys := os.environ.get("TRADEWIND_FERNET_KEY"):
        from tradewind.vault.keyring import BadKey, KeyRing

        namespace = given(ctx, "namespace") or "default"
        try:
            print(KeyRing(keys).encrypt(namespace, value_or_input(value)))
        except BadKey as error:
            raise BadInput(error) from None
    else:
        api = connect(ctx)
        namespace = api.namespace
        print(api.post("encrypt", value=value_or_input(value))["encrypted_value"])
    eprint(f"valid in the namespace {namespace} only")


def rotate_fernet_key(ctx: typer.Context, output: Output = Format.TABLE) -> None:
    """Encrypt a namespace's stored values with the first key of the ring, and list resources still on an old key."""
    api = connect(ctx)
    rotation = api.post("rotate-fernet-key")
    stale = rotation["resources_on_old_keys"]
    eprint(f"encrypted {counted(rotation['reencrypted'], 'value')} again in {api.where}")
    if stale:
        eprint("keep the old keys until these hold new values from `tradewind variables encrypt`:")
    emit(rotation if output.is_structured else [{"resource": each} for each in stale], output)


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
        api.items("variables", limit=1)  # raises if the namespace is what is missing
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
    value: Value = None,
    description: Annotated[str | None, typer.Option(help="What it is for. Default: as it was; '' removes it.")] = None,
    as_json: Annotated[
        bool, typer.Option("--json", "-j", help="Store the value as a JSON string, in quotes. JSON needs no flag.")
    ] = False,
    sensitive: Sensitive = None,
) -> None:
    """Set a Variable, which is stored encrypted."""
    api, text = connect(ctx), value_or_input(value)
    stored = as_stored(text) if as_json else text
    api.post("variables", items=[{"key": key, "value": stored, "description": description, "sensitive": sensitive}])
    eprint(f"set the Variable {key}")
    if as_json and text.startswith(("{", "[")):
        eprint(
            f"warning: as in Airflow, -j stored a string; set it without -j to read its fields through var.json.{key}"
        )


def delete(ctx: typer.Context, key: Key) -> None:
    """Delete a Variable."""
    VARIABLES.delete(connect(ctx), key)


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
    VARIABLES.import_items(connect(ctx), file, items, on_existing)
    if described := sum(bool(each["description"]) for each in items):
        eprint(
            f"read {counted(described, 'description')}; Airflow 2 exports none, so for its files see --no-descriptions"
        )


def export(
    ctx: typer.Context,
    file: ExportFile,
    descriptions: Annotated[bool, typer.Option(help="Write them as Airflow 3 does. Airflow 2 misreads that.")] = False,
) -> None:
    """Write every Variable, secrets included, as Airflow's JSON file."""
    variables = VARIABLES.with_secrets(connect(ctx))
    VARIABLES.export(file, format_variables(variables, descriptions=descriptions), len(variables))
    if not descriptions and (described := sum(bool(each["description"]) for each in variables)):
        eprint(f"left out {counted(described, 'description')}; for Airflow 3 or Tradewind, pass --descriptions")


def _revealed(api: Api, key: str) -> Json:
    variable = api.get(path("variables", key))
    return (VARIABLES.with_secrets(api, key=key) if variable["sensitive"] else VARIABLES.readable([variable]))[0]


app = group(
    "Work with Variables.",
    {
        "list": list_variables,
        "get": get,
        "set": set_variable,
        "delete": delete,
        "import": import_variables,
        "export": export,
        "encrypt": encrypt,
    },
)
