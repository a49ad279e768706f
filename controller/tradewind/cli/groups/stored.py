"""What the commands of Variables, Connections and Pools share."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

from tradewind.cli.failures import BadInput, Failure
from tradewind.cli.files import write
from tradewind.cli.output import eprint
from tradewind.cli.remote.api import Api, Json, path
from tradewind.formats.documents import by_name
from tradewind.wording import counted

ImportFile = Annotated[Path, typer.Argument(help="A file, or - for standard input.")]
ExportFile = Annotated[Path, typer.Argument(help="A file, or - for standard output.")]


@dataclass(frozen=True, slots=True)
class StoredKind:
    name: str
    key_field: str
    route: str

    def delete(self, api: Api, key: str) -> None:
        api.delete(path(self.route, key))
        eprint(f"deleted the {self.name} {key}")

    def import_items(self, api: Api, file: Path, items: list[Json], on_existing: str) -> None:
        keys = [item[self.key_field] for item in items]
        try:
            written = set(api.post(self.route, items=items, on_existing=on_existing)["keys"])
        except BadInput as error:
            raise BadInput(f"{file}: {by_name(str(error), keys)}\nnothing was imported") from None
        eprint(f"imported {len(written):,} of {counted(len(items), self.name)}")
        if skipped := [key for key in keys if key not in written]:
            eprint(f"left as they were, since they exist: {', '.join(skipped)}")

    def export(self, file: Path, text: str, count: int) -> None:
        write(file, text, secret=self is not POOLS)
        eprint(f"exported {counted(count, self.name)}")

    def with_secrets(self, api: Api, **query: Any) -> list[Json]:
        return self.readable(api.items(f"sensitive/{self.route}", **query))

    def readable(self, items: list[Json]) -> list[Json]:
        """Fails if a value cannot be read: an export that silently lacked it would pass for a backup."""
        if problems := [f"the {self.name} {it[self.key_field]}: {it['problem']}" for it in items if it["problem"]]:
            raise Failure("\n".join(problems))
        return items


VARIABLES = StoredKind("Variable", "key", "variables")
CONNECTIONS = StoredKind("Connection", "conn_id", "connections")
POOLS = StoredKind("Pool", "name", "pools")
