"""`tradewind connections`."""

from typing import Annotated

import typer

from tradewind.cli.commands import group
from tradewind.cli.failures import BadInput
from tradewind.cli.files import read
from tradewind.cli.groups.stored import CONNECTIONS, ExportFile, ImportFile
from tradewind.cli.options import Output
from tradewind.cli.output import Format, eprint, show
from tradewind.cli.target import connect
from tradewind.formats import connections as forms
from tradewind.formats.connections import Connection, FileFormat, Serialization
from tradewind.formats.documents import Malformed

ConnId = Annotated[str, typer.Argument(help="A Connection's id.")]

_COLUMNS = "conn_id conn_type description? host schema login port"


def list_connections(
    ctx: typer.Context,
    conn_id: Annotated[str | None, typer.Option(help="Only this one.")] = None,
    output: Output = Format.TABLE,
) -> None:
    """List the Connections, without their passwords and extras."""
    connections = [each for each in connect(ctx).items("connections") if conn_id in (None, each["conn_id"])]
    show(connections, f"{_COLUMNS} source problem?", output, "no Connection matches")


def get(ctx: typer.Context, conn_id: ConnId, output: Output = Format.TABLE) -> None:
    """Print a Connection with its password and extra. That is a right of its own, and is audited."""
    found = CONNECTIONS.with_secrets(connect(ctx), conn_id=conn_id)
    found = [
        each | {"extra_dejson": forms.parsed_extra(each["extra"]), "get_uri": forms.to_uri(each)} for each in found
    ]
    show(found, f"{_COLUMNS} password extra_dejson get_uri", output)


def add(
    ctx: typer.Context,
    conn_id: ConnId,
    conn_uri: Annotated[str | None, typer.Option(help="TYPE://LOGIN:PASSWORD@HOST:PORT/SCHEMA?EXTRA")] = None,
    conn_json: Annotated[str | None, typer.Option(help="All its fields, as a JSON object.")] = None,
    conn_type: Annotated[str | None, typer.Option(help="Such as postgres, http or aws.")] = None,
    conn_description: Annotated[str | None, typer.Option(help="What it is for.")] = None,
    conn_host: Annotated[str | None, typer.Option(help="The host.")] = None,
    conn_login: Annotated[str | None, typer.Option(help="The user name.")] = None,
    conn_password: Annotated[str | None, typer.Option(help="The password.")] = None,
    conn_schema: Annotated[str | None, typer.Option(help="The database, or the scheme of a URL.")] = None,
    conn_port: Annotated[int | None, typer.Option(min=1, max=65535, help="The port.")] = None,
    conn_extra: Annotated[str | None, typer.Option(help="Further settings, as JSON.")] = None,
) -> None:
    """Add a Connection, from a URI, from JSON or from its fields. Its password and extra are stored encrypted."""
    fields = {"host": conn_host, "login": conn_login, "password": conn_password, "schema": conn_schema}
    connection = _described(conn_uri, conn_json, {"conn_type": conn_type, "port": conn_port, **fields})
    beside = {"conn_id": conn_id, "description": conn_description, "extra": conn_extra}
    connection |= {name: value for name, value in beside.items() if value is not None}
    connect(ctx).post("connections", items=[connection], on_existing="fail")
    eprint(f"added the Connection {conn_id}")


def delete(ctx: typer.Context, conn_id: ConnId) -> None:
    """Delete a Connection."""
    CONNECTIONS.delete(connect(ctx), conn_id)


def import_connections(
    ctx: typer.Context,
    file: ImportFile,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace those that exist.")] = False,
) -> None:
    """Add the Connections of Airflow's .json, .yaml or .env file. If one is wrong, none is added."""
    items = forms.read_connections(read(file))
    CONNECTIONS.import_items(connect(ctx), file, items, "overwrite" if overwrite else "skip")


def export(
    ctx: typer.Context,
    file: ExportFile,
    file_format: Annotated[
        FileFormat | None,
        typer.Option("--file-format", "--format", case_sensitive=False, help="Default: by the file's name."),
    ] = None,
    serialization: Annotated[
        Serialization | None,
        typer.Option("--serialization-format", case_sensitive=False, help="Of the lines of a .env file. Default: uri."),
    ] = None,
) -> None:
    """Write every Connection, secrets included, as one of Airflow's files."""
    file_format = file_format or forms.format_of(str(file))
    if serialization and file_format is not FileFormat.ENV:
        raise BadInput("--serialization-format is for .env files only; leave it out")
    connections = CONNECTIONS.with_secrets(connect(ctx))
    text = forms.format_connections(connections, file_format, serialization or Serialization.URI)
    CONNECTIONS.export(file, text, len(connections))


def _described(uri: str | None, as_json: str | None, fields: Connection) -> Connection:
    flags = [f"--conn-{name.removeprefix('conn_')}" for name, value in fields.items() if value is not None]
    whole = [flag for flag, value in (("--conn-uri", uri), ("--conn-json", as_json)) if value]
    if whole and (clashing := whole[1:] + flags):
        raise BadInput(f"{whole[0]} describes the whole Connection; leave out {', '.join(clashing)}")
    if not (whole or fields["conn_type"]):
        raise BadInput("a Connection needs a type; give --conn-type, --conn-uri or --conn-json")
    try:
        return forms.from_uri(uri) if uri else forms.from_json(as_json) if as_json else fields
    except Malformed as error:
        raise BadInput(f"{whole[0]}: {error}") from None


app = group(
    "Work with Connections.",
    {
        "list": list_connections,
        "get": get,
        "add": add,
        "delete": delete,
        "import": import_connections,
        "export": export,
    },
)
