"""Filters that let a value be more than one word of a script, without letting it be any code."""

import re
from collections.abc import Iterator
from itertools import groupby
from typing import Any

from tradewind.templating.outputs import Piece, Spliced, TemplateError

_PART = re.compile(
    r"""(?P<blank>[ \t\r\n]+) | (?P<wildcard>[*?]+)
    | '(?P<single>[^']*+)' | "(?P<double>(?:[^"\\]|\\.)*+)" | \\(?P<escaped>.) | (?P<other>[^ \t\r\n*?'"\\]+|.)""",
    re.VERBOSE | re.DOTALL,
)
_ESCAPE_IN_DOUBLE_QUOTES = re.compile(r'\\([$`"\\])')


def words(value: Any) -> Spliced:
    """Splits a value as the shell would, by its blanks and quotes. Of its other signs only `*` and `?` act."""
    if isinstance(value, Spliced):
        return value
    pieces = []
    for is_code, parts in groupby(_parts(str(value)), key=lambda part: part[0]):
        pieces.append(Piece("".join(text for _, text in parts), code=is_code, written=is_code))
    return Spliced.of(*pieces)


def code(value: Any, *known: str, only: bool = False) -> Any:
    """Makes a value part of the script if the template spells that very text out."""
    if (text := str(value)) in known:
        return Spliced.of(Piece(text, code=True, written=True))
    if only:
        fix = "leave it at its default, or add it to the filter `code` in the DAG"
        raise TemplateError("the script would run a value as code, and the DAG does not list this one", fix=fix)
    return value


def _parts(text: str) -> Iterator[tuple[bool, str]]:
    """Whether each is code, and its text."""
    for part in _PART.finditer(text):
        match part.lastgroup:
            case "blank":
                yield True, " "
            case "double":
                yield False, _ESCAPE_IN_DOUBLE_QUOTES.sub(r"\1", part["double"])
            case kind:
                yield kind == "wildcard", part[str(kind)]
