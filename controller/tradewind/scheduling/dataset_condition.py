"""Which datasets must have been updated for a DAG to run, and the text form of that."""

import re
from collections.abc import Container, Iterable
from dataclasses import dataclass, field
from typing import Literal

from tradewind.scheduling.errors import RuleError, shown

MAX_NESTING = 20

_BARE = r"""[^\s&|()'",!\[\]]+"""
_TOKEN = re.compile(rf"""(?P<bare>{_BARE})|(?P<quoted>'(?:[^']|'')*+'|"(?:[^"]|"")*+")|\S""")
_SYNTAX = "join keys with & and |, group them with parentheses, and quote a key that has spaces or such signs in it"


@dataclass(frozen=True, slots=True)
class Condition:
    """Make one with `all_of`, `any_of` or `parse_expression`."""

    needs: Literal["all", "any"]
    terms: "tuple[str | Condition, ...]"
    keys: tuple[str, ...] = field(compare=False, repr=False)  # each once, in order of appearance

    def holds(self, updated: Container[str]) -> bool:
        met = (term in updated if isinstance(term, str) else term.holds(updated) for term in self.terms)
        return all(met) if self.needs == "all" else any(met)

    def missing(self, updated: Container[str]) -> list[str]:
        """The keys whose update would bring the condition nearer to holding."""
        if self.holds(updated):
            return []
        keys = (key for term in self.terms for key in ([term] if isinstance(term, str) else term.missing(updated)))
        return [key for key in dict.fromkeys(keys) if key not in updated]

    def __str__(self) -> str:
        sign = " & " if self.needs == "all" else " | "
        return sign.join(_quoted(term) if isinstance(term, str) else f"({term})" for term in self.terms)


def all_of(keys: Iterable[str | Condition]) -> Condition:
    return _combine("all", keys)


def any_of(keys: Iterable[str | Condition]) -> Condition:
    return _combine("any", keys)


def parse_expression(text: str) -> Condition:
    """Read text such as `(a & b) | 's3://x/y'`. `&` binds tighter than `|`; a quote within quotes is doubled."""
    parser = _Parser(text)
    condition = parser.alternatives(depth=0)
    if parser.token:
        raise parser.unexpected("& or |")
    return condition


def _combine(needs: Literal["all", "any"], parts: Iterable[str | Condition]) -> Condition:
    """Flatten, so that conditions which differ only in needless grouping are equal."""
    terms: dict[str | Condition, None] = {}
    for part in parts:
        if isinstance(part, Condition) and (part.needs == needs or len(part.terms) == 1):
            terms.update(dict.fromkeys(part.terms))
        else:
            terms[part] = None
    if not terms:
        raise RuleError("a dataset condition names no dataset", "name at least one")
    if len(terms) == 1:
        (only,) = terms
        return Condition("all", (only,), (only,)) if isinstance(only, str) else only
    keys = (key for term in terms for key in ((term,) if isinstance(term, str) else term.keys))
    return Condition(needs, tuple(terms), tuple(dict.fromkeys(keys)))


def _quoted(key: str) -> str:
    return key if re.fullmatch(_BARE, key) else "'" + key.replace("'", "''") + "'"


class _Parser:
    def __init__(self, text: str) -> None:
        self._end = len(text)
        self._tokens = _TOKEN.finditer(text)
        self.token = next(self._tokens, None)

    def alternatives(self, depth: int) -> Condition:
        groups = [[self._operand(depth)]]
        while True:
            if self._accept("|"):
                groups.append([])
            elif not self._accept("&"):
                return any_of(all_of(group) for group in groups)
            groups[-1].append(self._operand(depth))

    def unexpected(self, expected: str) -> RuleError:
        if self.token and self.token[0] in ("'", '"'):
            return RuleError(f"the quote at column {self._column()} is not closed", "close it")
        found = shown(self.token[0]) if self.token else "the end"
        return RuleError(f"expected {expected} at column {self._column()}, found {found}", _SYNTAX)

    def _operand(self, depth: int) -> str | Condition:
        column = self._column()
        if self._accept("("):
            if depth == MAX_NESTING:
                raise RuleError(f"parentheses nest more than {MAX_NESTING} deep at column {column}", "flatten them")
            inner = self.alternatives(depth + 1)
            if not self._accept(")"):
                raise self.unexpected("&, | or )")
            return inner
        if not (self.token and self.token.lastgroup):
            raise self.unexpected("a dataset key")
        key = self.token[0]
        if self.token.lastgroup == "quoted":
            key = key[1:-1].replace(key[0] * 2, key[0])
        if not key:
            raise RuleError(f"the dataset key at column {column} is empty", "name a dataset")
        self.token = next(self._tokens, None)
        return key

    def _accept(self, sign: str) -> bool:
        if not self.token or self.token[0] != sign:
            return False
        self.token = next(self._tokens, None)
        return True

    def _column(self) -> int:
        return (self.token.start() if self.token else self._end) + 1
