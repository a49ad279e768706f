"""Tells the exports of Variables, Connections and Pools apart, so that one is not imported as another."""

from collections.abc import Mapping

from tradewind.formats.documents import Document, Malformed

CONNECTION_FIELDS = ("conn_type", "description", "login", "password", "host", "port", "schema", "extra")

# The fields that an entry of each kind must have, and the others that it may have.
_SHAPES = (
    ("Variable", {"value", "description"}, set[str]()),
    ("Connection", {"conn_type"}, {*CONNECTION_FIELDS, "conn_id", "extra_dejson"}),
    ("Pool", {"slots", "description"}, {"include_deferred", "team_name"}),
)


def kind_of(entry: object) -> str | None:
    """None for what can only be a Variable's bare value, or a Connection's URI."""
    fields = set(entry) if isinstance(entry, dict) else set()
    return next((kind for kind, needed, optional in _SHAPES if needed <= fields <= needed | optional), None)


def check_kind(file: Document, content: Mapping[str, object], wanted: str) -> None:
    """A Variable may hold any JSON, so a file is one of Connections or Pools only if every entry is."""
    kinds = set(map(kind_of, content.values()))
    found = "Variable" if "Variable" in kinds and wanted not in kinds else kinds.pop() if len(kinds) == 1 else None
    if found not in (None, wanted):
        otherwise = ", or write a value as a JSON string to store it in a Variable" * (wanted == "Variable")
        raise Malformed(f"{file}: holds {found}s, not {wanted}s; import it as {found}s{otherwise}")
