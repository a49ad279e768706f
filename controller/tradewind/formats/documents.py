"""A file's content as names with values. No error quotes a value, since it may be a secret."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

_POSITION = re.compile(r"\bitems[.\[](\d+)\]?")
_QUOTED = re.compile(r"""^(["'])(.*)\1$""")

# Typos and faults of pasting that a parser's own message does not name, each with its fix.
_PASTED = {
    r"^```": "remove the lines of backticks, which are Markdown's",
    r"(^|[:-]) *\xa0": "replace the no-break space, which comes with text from a web page, with a plain one",
}
_JSON_TYPOS = _PASTED | {
    r"(^|\s)(//|/\*|#)": "remove the comment, since JSON has none",
    r",\s*[}\]]": "remove the comma after the last item",
}
YAML_TYPOS = _PASTED | {
    r"(^|[,{\[])\s*//": "remove the comment: JSON has none, and YAML's begin with #",
    r"^ *\t": "indent with spaces, not tabs",
}

CONNECTION_FIELDS = ("conn_type", "description", "login", "password", "host", "port", "schema", "extra")

# The fields that an entry of each kind must have, and the others that it may have.
_FIELDS_BY_KIND = (
    ("Variable", {"value", "description"}, set[str]()),
    ("Connection", {"conn_type"}, {*CONNECTION_FIELDS, "conn_id", "extra_dejson"}),
    ("Pool", {"slots", "description"}, {"include_deferred", "team_name"}),
)


class Malformed(Exception):
    """Names the cause and the fix."""


@dataclass(frozen=True, slots=True)
class Document:
    name: str
    data: bytes = field(repr=False)

    def __str__(self) -> str:
        return self.name

    def text(self) -> str:
        try:
            text = self.data.decode(json.detect_encoding(self.data))
        except UnicodeDecodeError as error:
            fix = "save the file as UTF-8"
            raise Malformed(f"{self}: byte {error.start} is not valid {error.encoding}; {fix}") from None
        if not text.strip():
            raise Malformed(f"{self}: is empty; see whether the export that wrote it failed")
        return text


def by_name(refusal: str, names: Sequence[str]) -> str:
    """The API refuses an item by its position, but a file has names."""
    return _POSITION.sub(lambda found: names[int(found[1])] if int(found[1]) < len(names) else found[0], refusal)


def read_json(file: Document, example: str) -> dict[str, Any]:
    try:
        return _mapping(file, json.loads(file.text(), object_pairs_hook=partial(unique, f"{file}: ")), example)
    except json.JSONDecodeError as error:
        fix = typo_fix(error.lineno, error.doc, _JSON_TYPOS) or f"write it like {example}"
        raise Malformed(f"{file}:{error.lineno}: is not JSON: {error.msg}; {fix}") from None
    except (ValueError, RecursionError):
        raise Malformed(f"{file}: has a number too long or nesting too deep; write that value as a string") from None


def read_yaml(file: Document, example: str) -> dict[str, Any]:
    """Read as Airflow reads it, which is not quite as kubectl does."""
    import yaml

    class Loader(yaml.SafeLoader):
        def compose_mapping_node(self, anchor: Any) -> Any:
            node = super().compose_mapping_node(anchor)
            names = (key.value for key, _ in node.value if isinstance(key, yaml.ScalarNode) and key.value != "<<")
            _check_unique(f"{file}: ", names)
            return node

    try:
        return _mapping(file, yaml.load(file.text(), Loader), example)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        fix = typo_fix(line, file.text(), YAML_TYPOS) or "check the indentation, and quote values with symbols"
        raise Malformed(f"{file}:{line}: is not YAML; {fix}") from None
    except (yaml.YAMLError, ValueError, RecursionError):
        raise Malformed(
            f"{file}: is not YAML; remove control characters, and quote values that look like dates"
        ) from None


def read_env(file: Document) -> dict[str, str]:
    """Quotes round a value are dropped. Nothing is unescaped or taken as a comment, since Airflow writes JSON bare."""
    values: dict[str, str] = {}
    for number, line in enumerate(file.text().splitlines(), start=1):
        name, _, value = (part.strip() for part in line.strip().removeprefix("export ").partition("="))
        if not line.strip() or name.startswith("#"):
            continue
        if not (name and value) or "://" in name:  # a bare URI has an = in its query
            raise Malformed(f"{file}:{number}: has no name or no value; write it as NAME=VALUE")
        if name in values:
            raise Malformed(f"{file}:{number}: {name} is set twice; keep one")
        values[name] = _QUOTED.sub(r"\2", value)
    return values


def unique(place: str, pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """An `object_pairs_hook`. By itself, `json` keeps the last of two values without a word."""
    if len(members := dict(pairs)) < len(pairs):
        _check_unique(place, (name for name, _ in pairs))
    return members


def _check_unique(place: str, names: Iterable[str]) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise Malformed(f"{place}{name} is set twice; keep one")


def _mapping(file: Document, content: object, example: str) -> dict[str, Any]:
    if not isinstance(content, dict):
        raise Malformed(f"{file}: does not hold names with their values; write it like {example}")
    return {str(name): value for name, value in content.items()}


def typo_fix(line: int, text: str, typos: dict[str, str]) -> str | None:
    """A parser may stop a line before or after the typo."""
    near = "\n".join(text.split("\n", line + 1)[max(line - 2, 0) : line + 1])
    return next((fix for pattern, fix in typos.items() if re.search(pattern, near, re.MULTILINE)), None)


def kind_of(entry: object) -> str | None:
    """None for what can only be a Variable's bare value, or a Connection's URI."""
    fields = set(entry) if isinstance(entry, dict) else set()
    return next((kind for kind, needed, optional in _FIELDS_BY_KIND if needed <= fields <= needed | optional), None)


def check_kind(file: Document, content: Mapping[str, object], wanted: str) -> None:
    """Refuses the export of another kind. A Variable may hold any JSON, so every entry must be of that kind."""
    kinds = set(map(kind_of, content.values()))
    found = "Variable" if "Variable" in kinds and wanted not in kinds else kinds.pop() if len(kinds) == 1 else None
    if found not in (None, wanted):
        otherwise = ", or write a value as a JSON string to store it in a Variable" * (wanted == "Variable")
        raise Malformed(f"{file}: holds {found}s, not {wanted}s; import it as {found}s{otherwise}")
