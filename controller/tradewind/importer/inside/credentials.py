"""Recognises passwords and tokens, by their names and their surroundings. Both sides of the pipe use this."""

from __future__ import annotations

import ast
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from urllib.parse import unquote

SHORTEST = 4

_WORDS = "password|passwd|passphrase|(?:db|_)pass|pwd|token|(?:api|access|private|secret)[-_]?key"
_NAME = re.compile(f"(?:{_WORDS})$", re.IGNORECASE)
_PERHAPS = re.compile("secret|pass|pwd|token|key|auth|credential|webhook|dsn|conn(ection)?_?str", re.IGNORECASE)
_FOLDERS = ("PWD", "OLDPWD")
_RANDOM = re.compile(r"(?<![a-z\d])(?=[a-z]*\d)(?=\d*[a-z])[a-z\d]{12}", re.IGNORECASE)
_IN_AN_ADDRESS = re.compile(r"://[^/\s:]*:(\S+)@")
_IN_A_SETTING = re.compile("(password|pwd|sig|token|key)=", re.IGNORECASE)
_WHERE_ONE_IS_KEPT = re.compile(r"[a-z]+([-_./][a-z0-9]+)*")  # as in `secret="db-login"`
_IN_A_TEXT = re.compile(
    rf"""://[^/\s:@]*:(?!@) [^\s@/$<{{\ue000]* (?:/[^\s@$<{{\ue000?"']*(?<!/))? @(?!sha256:)
    | (?: (?:{_WORDS})["']?= | --[\w-]*(?:{_WORDS})\ + | "[\w-]*(?:{_WORDS})":\ *(?=") ) ["']?\w[^\s"']{{3}}
    | Authorization:\ *(?:Bearer|Basic|Token)\ +\w""",
    re.IGNORECASE | re.VERBOSE,
)
_TAKE_A_NAME_AND_A_VALUE = ("get", "getenv", "setdefault", "V1EnvVar")


def is_credential(name: str, value: str) -> bool:
    if len(value) < SHORTEST or "{{" in value:
        return False
    return bool(_NAME.search(name) or (name.lower().endswith("secret") and not _WHERE_ONE_IS_KEPT.fullmatch(value)))


def looks_random(text: str) -> bool:
    return bool(_RANDOM.search(text))


def secrets_under(name: str, value: object) -> Iterator[tuple[str, bool]]:
    """The texts in a value, or in its JSON, that may be secret by their names or forms, and whether each surely is."""
    if isinstance(value, str) and value.lstrip().startswith(("{", "[", '"')):
        with suppress(ValueError, RecursionError):
            yield from secrets_under(name, json.loads(value))
            return
    if isinstance(value, dict):
        for key, item in value.items():
            yield from secrets_under(f"{name} {key}", item)
    elif isinstance(value, list):
        for item in value:
            yield from secrets_under(name, item)
    elif isinstance(value, int) and not isinstance(value, bool):
        yield from [(str(value), True)] * is_credential(name, str(value))
    elif isinstance(value, str) and len(value) >= SHORTEST and name not in _FOLDERS:
        passwords = _IN_AN_ADDRESS.findall(value)
        if passwords or _PERHAPS.search(name) or _IN_A_SETTING.search(value):
            is_a_password = "passw" in name.lower() and not _WHERE_ONE_IS_KEPT.fullmatch(value)
            yield (
                value,
                is_a_password or is_credential(name, value) or looks_random(value) or spells_out_a_credential(value),
            )
        yield from ((text, True) for it in passwords for text in {it, unquote(it)} if len(text) >= SHORTEST)


def spells_out_a_credential(text: str) -> bool:
    """True for `PGPASSWORD=...`, `--token ...` or an address, unless a template or the shell's `$` gives the value."""
    return bool(_IN_A_TEXT.search(text))


def is_part_of_a_word(text: str, credential: str) -> bool:
    """A password such as `postgres` is not taken to be in `postgres_backup`."""
    return credential.isalpha() and credential in text and not re.search(rf"\b{credential}\b", text)


def credentials_in(module: ast.AST) -> Iterator[tuple[str, str]]:
    """The name and the value of each that the source gives as a constant."""
    for node in ast.walk(module):
        for name, value in _named(node):
            if isinstance(value, ast.Call) and _name_of(value.func) == "Param":
                value = next(iter(_arguments(value)), value)
            if isinstance(value, ast.Constant) and isinstance(value.value, str) and is_credential(name, value.value):
                yield name, value.value


def _named(node: ast.AST) -> list[tuple[str, ast.AST | None]]:
    if isinstance(node, ast.Assign):
        return [(_name_of(target), node.value) for target in node.targets]
    if isinstance(node, ast.AnnAssign):
        return [(_name_of(node.target), node.value)]
    if isinstance(node, ast.keyword):
        return [(node.arg or "", node.value)]
    if isinstance(node, ast.Dict):
        items = dict(zip(map(_name_of, node.keys), node.values))
        return [*items.items(), (_name_of(items.get("name")), items.get("value"))]
    if isinstance(node, ast.Call) and _name_of(node.func) in _TAKE_A_NAME_AND_A_VALUE:
        name, value, *_ = *_arguments(node), None, None
        return [(_name_of(name), value)]
    return []


def _arguments(call: ast.Call) -> list[ast.expr]:
    return [*call.args, *(it.value for it in call.keywords if it.arg not in ("type", "title", "description"))]


def _name_of(node: ast.AST | None) -> str:
    if isinstance(node, ast.Subscript):
        return _name_of(node.slice)
    return str(next((getattr(node, field) for field in ("id", "attr", "value") if hasattr(node, field)), ""))
