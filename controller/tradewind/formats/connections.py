"""Airflow's ways to write a connection: as a URI, as JSON, and in files of either."""

import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from difflib import get_close_matches
from enum import StrEnum
from functools import partial
from typing import Any
from urllib.parse import SplitResult, parse_qsl, quote, unquote, urlencode, urlsplit, uses_netloc

from tradewind.formats.documents import CONNECTION_FIELDS as FIELDS
from tradewind.formats.documents import Document, Malformed, check_kind, read_env, read_json, read_yaml, unique

_WHOLE_EXTRA = "__extra__"
_URI_FORM = "write it as TYPE://LOGIN:PASSWORD@HOST:PORT/SCHEMA, with symbols in each part percent-encoded"
_EXAMPLE = '{"my_db": {"conn_type": "postgres", "host": "db"}}'

Connection = dict[str, Any]


class FileFormat(StrEnum):
    JSON = "json"
    YAML = "yaml"
    ENV = "env"


class Serialization(StrEnum):
    JSON = "json"
    URI = "uri"


def format_of(file: str) -> FileFormat:
    extension = "json" if file == "-" else file.rpartition(".")[2].lower()
    with suppress(ValueError):
        return FileFormat("yaml" if extension == "yml" else extension)
    raise Malformed(f"{file}: its name does not tell its format; end it in .json, .yaml, .yml or .env")


def read_connections(file: Document) -> list[Connection]:
    format = format_of(file.name)
    if format is FileFormat.ENV:
        content: dict[str, Any] = read_env(file)
    else:
        content = (read_json if format is FileFormat.JSON else read_yaml)(file, _EXAMPLE)
    check_kind(file, content, "Connection")
    connections = []
    for conn_id, value in content.items():
        if "://" in conn_id:
            raise Malformed(f"{file}: has a URI in the place of an id; write it like {_EXAMPLE}")
        try:
            connections.append(_from_entry(conn_id, value))
        except Malformed as error:
            raise Malformed(f"{file}: {conn_id}: {error}") from None
    return connections


def format_connections(connections: Iterable[Connection], format: FileFormat, serialization: Serialization) -> str:
    content = {
        each["conn_id"]: {name: each[name] for name in FIELDS} | {"conn_type": each["conn_type"] or "generic"}
        for each in connections
    }
    if format is FileFormat.JSON:
        return json.dumps(content, indent=2) + "\n"
    if format is FileFormat.YAML:
        import yaml

        return yaml.safe_dump(content)
    as_text = to_uri if serialization is Serialization.URI else json.dumps
    return "".join(f"{conn_id}={as_text(fields)}\n" for conn_id, fields in content.items())


def from_json(text: str) -> Connection:
    try:
        fields = json.loads(text, object_pairs_hook=partial(unique, ""))
    except (ValueError, RecursionError):
        fields = None
    if not isinstance(fields, dict):
        raise Malformed('is not a JSON object; write it like {"conn_type": "postgres", "host": "db"}')
    connection = from_fields(fields)
    return connection | {"conn_type": _type_named(connection["conn_type"])}


def from_fields(given: Mapping[str, Any]) -> Connection:
    fields = {name: value for name, value in given.items() if value is not None}
    if unknown := fields.keys() - {*FIELDS, "uri", "extra_dejson"}:
        # YAML makes a field of what follows a comma in a password, so only a typo in a field's name is quoted.
        typos = [it for it in map(str, unknown) if it.isidentifier() and get_close_matches(it, FIELDS, cutoff=0.8)]
        field = f"the unknown field {min(typos)}" if typos else "an unknown field"
        raise Malformed(f"has {field}; use {', '.join(FIELDS)} or uri")
    if "extra_dejson" in fields:
        if "extra" in fields:
            raise Malformed("has both extra and extra_dejson; keep one")
        fields["extra"] = fields.pop("extra_dejson")
    if not isinstance(fields.get("extra", ""), str):
        fields["extra"] = json.dumps(fields["extra"], default=str) if fields["extra"] else ""
    port = fields.pop("port", None)
    for name, value in fields.items():
        if not isinstance(value, str):  # YAML reads 0123 as 83, so the text is already lost
            raise Malformed(f"{name} is not text; put it in quotes")
    if uri := fields.pop("uri", None):
        if port or any(value for name, value in fields.items() if name != "description"):
            raise Malformed("has both a uri and separate fields; keep one of the two")
        return from_uri(uri) | {"description": fields.get("description") or None}
    if not fields.get("conn_type"):
        raise Malformed("has no conn_type; add one, such as postgres, http or generic")
    if port and not str(port).isdecimal():
        raise Malformed("port is not a whole number; write it like 5432")
    found = {name: fields.get(name) for name in FIELDS}
    return found | {"description": found["description"] or None, "port": int(port) if port else None}


def from_uri(uri: str) -> Connection:
    """A host may bring its own protocol, as in `http://https://example.com`."""
    address, mark, settings = uri.partition("?")
    *schemes, rest = address.split("://")
    rest += mark + settings
    try:
        parts = urlsplit(f"//{rest}")
        port = parts.port
        is_uri = len(schemes) in (1, 2) and all(urlsplit(f"{each}://").scheme == each.lower() != "" for each in schemes)
    except ValueError:
        is_uri = False
    if "#" in rest:  # all that follows it would be dropped without a word
        raise Malformed("is not a connection URI, since it holds a #; write %23, or give a comment its own line")
    if not is_uri:
        raise Malformed(f"is not a connection URI; {_URI_FORM}")
    if _may_cut_a_password(schemes, parts):
        raise Malformed(
            "is not a connection URI, since an @ follows what would be its host; "
            "in a password write / as %2F and ? as %3F, and after the host write @ as %40"
        )
    host = unquote(parts.hostname or "")
    if "/" in host:  # a socket's path, whose case matters
        host = unquote(parts.netloc.rpartition("@")[2].partition(":")[0])
    query = unique("is not a connection URI, since ", parse_qsl(parts.query, keep_blank_values=True))
    if _WHOLE_EXTRA in query and len(query) > 1:
        raise Malformed(f"has settings beside {_WHOLE_EXTRA}; move them into it")
    return {
        "conn_type": _type_named(schemes[0].lower()),
        "description": None,
        "login": parts.username and unquote(parts.username),
        "password": parts.password and unquote(parts.password),
        "host": f"{schemes[1].lower()}://{host}" if host and len(schemes) == 2 else host,
        "port": port,
        "schema": unquote(parts.path[1:]),
        "extra": query.get(_WHOLE_EXTRA, json.dumps(query)) if query else None,
    }


def to_uri(connection: Mapping[str, Any]) -> str:
    conn_type, password, port, schema, extra = (
        connection[name] for name in ("conn_type", "password", "port", "schema", "extra")
    )
    protocol, separator, host = (connection["host"] or "").rpartition("://")
    user = quote(connection["login"] or "", safe="") + ("" if password is None else f":{quote(password, safe='')}")
    return "".join(
        (
            f"{(conn_type or 'generic').lower().replace('_', '-')}://{protocol}{separator}",
            f"{user}@" if user or (port and not host) else "",
            quote(host, safe="") + (f":{port}" if port else ""),
            f"/{quote(schema or '', safe='')}" if schema or extra else "",
            f"?{_query(extra)}" if extra else "",
        )
    )


def parsed_extra(extra: str | None) -> Any:
    with suppress(ValueError):
        return json.loads(extra or "{}")
    return {}


def _may_cut_a_password(schemes: list[str], parts: SplitResult) -> bool:
    """A bare / or ? ends the host early: `etl:12/ab@db` reads as the host etl, the port 12 and the schema ab@db."""
    if "@" in parts.path or any("@" in setting.partition("=")[0] for setting in parts.query.split("&")):
        return True
    if ":" in parts.netloc:
        return "@" in parts.query
    # In `postgres://etl://ab@db` the login reads as the host's protocol, and the password as the login.
    return "@" in parts.netloc + parts.query and schemes[-1].lower() not in (schemes[0].lower(), *uses_netloc)


def _query(extra: str) -> str:
    fields = parsed_extra(extra)
    is_flat = fields and isinstance(fields, dict) and all(map(_stays_text, fields.values()))
    return urlencode(fields if is_flat else {_WHOLE_EXTRA: extra})


def _stays_text(value: object) -> bool:
    """Airflow 3 reads a setting in a URI as JSON if it can."""
    if not isinstance(value, str):
        return False
    with suppress(ValueError, RecursionError):
        json.loads(value)
        return False
    return True


def _type_named(scheme: str) -> str:
    return "postgres" if scheme == "postgresql" else scheme.replace("-", "_")


def _from_entry(conn_id: str, value: object) -> Connection:
    if isinstance(value, list) and len(value) == 1:
        value = value[0]
    if isinstance(value, str):
        return {"conn_id": conn_id} | (from_json(value) if value.startswith("{") else from_uri(value))
    if not isinstance(value, dict):
        raise Malformed(f"is neither one URI nor one set of fields; write it like {_EXAMPLE}")
    if value.get("conn_id", conn_id) != conn_id:
        raise Malformed("has another name in its conn_id; make the two the same")
    return {"conn_id": conn_id} | from_fields({name: each for name, each in value.items() if name != "conn_id"})
