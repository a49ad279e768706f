"""Scans the inside of a shell word: quotes, escapes and expansions.

An error here costs exactness rather than safety, except in arithmetic: whatever the quoting really is, the shell is
given only plain characters and references to variables. So where the syntax is in doubt, it is taken for arithmetic.
"""

import re
from abc import ABC, abstractmethod
from typing import Self

from tradewind.templating.shell.positions import (
    APART_FROM_A_NAME,
    BARE_TEXT,
    HOLE,
    NO_OPERATORS,
    NOTHING,
    QUOTED_TEXT,
    Position,
    Quoting,
    Rule,
)

_ORDINARY = re.compile(r"""[^\0\s\\$`'"()\[\]{}<>;&|]+""")
_VARIABLE = re.compile(r"(?:\w|\\\n)*", re.ASCII)
_PARAMETER = re.compile(r"[#!]?(?:\w+|[@*#?$!-])?", re.ASCII)
_DEFAULT_OPERATOR = re.compile(r":?[-=+?]")
_BACKTICKED = re.compile(r"(?:[^`\\]|\\.)*+", re.DOTALL)
_ANSI_TEXT = re.compile(r"(?:[^\0'\\]|\\[^\0])*+")


class WordScanner(ABC):
    """Each method starts just after an opening mark, and returns the positions that are not in a nested command."""

    def __init__(self, text: str, positions: list[Position], *, in_backticks: bool = False) -> None:
        self.text, self.positions, self.in_backticks = text, positions, in_backticks
        self.at = 0

    @abstractmethod
    def substitution(self) -> None:
        """Scans commands, up to and including an unmatched `)`."""

    def nested(self, text: str, *, in_backticks: bool = False) -> Self:
        return type(self)(text, self.positions, in_backticks=in_backticks or self.in_backticks)

    def peek(self) -> str:
        return self.text[self.at : self.at + 1]

    def skip(self, mark: str) -> bool:
        found = self.text.startswith(mark, self.at)
        self.at += len(mark) * found
        return found

    def take(self, pattern: re.Pattern[str]) -> str:
        found = pattern.match(self.text, self.at)
        self.at = found.end() if found else self.at
        return found[0] if found else ""

    def place(self, quoting: Quoting, rule: Rule = Rule.ANY, *, takes: str = "", gives: str = "") -> Position:
        plain = NOTHING if takes else BARE_TEXT if quoting is Quoting.BARE else QUOTED_TEXT
        rule = Rule.ESCAPED_IN_BACKTICKS if takes and self.in_backticks else rule
        self.positions.append(Position(quoting, (plain,), rule, takes=takes, gives=gives))
        return self.positions[-1]

    def until(self, stops: str, quoting: Quoting) -> list[Position]:
        """Scans up to, but not including, one of the characters `stops`."""
        found = []
        while (char := self.peek()) and char not in stops:
            found += self.step(quoting)
        return found

    def step(self, quoting: Quoting) -> list[Position]:
        if self.take(_ORDINARY):
            return []
        char, bare = self.peek(), quoting is Quoting.BARE
        self.at += 1
        if char == HOLE:
            return [self.place(quoting)]
        if char == "\\":
            if self.skip(HOLE):
                return [self.place(quoting, takes="\\", gives="" if bare else "\\")]
            self.at += 1
        elif char == "$":
            return self._dollar(quoting)
        elif char == "`":
            self._backticks(quoting)
        elif char == '"' and bare:
            return self._double_quotes()
        elif char == "'" and bare:
            return [self.place(Quoting.SINGLE) for _ in range(self._verbatim("'").count(HOLE))]
        return []

    def _verbatim(self, closer: str) -> str:
        text = self.take(re.compile(f"[^{closer}]*"))
        self.skip(closer)
        return text

    def _double_quotes(self) -> list[Position]:
        found = self.until('"', Quoting.DOUBLE)
        self.skip('"')
        return found

    def _ansi_quotes(self) -> list[Position]:
        found = []
        while True:
            before = self.take(_ANSI_TEXT)
            if self.skip("\\" + HOLE):
                found.append(self.place(Quoting.ANSI, takes="\\", gives="\\"))
            elif self.skip(HOLE):
                found.append(self.place(Quoting.ANSI))
                if re.search(r"\\(?:[xuU0-7][0-9a-fA-F]*|c)\Z", before[-10:]):  # the value would continue an escape
                    found[-1].narrow(NOTHING)
            else:
                self.at += 1
                return found

    def _backticks(self, quoting: Quoting) -> None:
        escaped = r"\\([$`\\])" if quoting is Quoting.BARE else r'\\([$`\\"])'
        inner = self.nested(re.sub(escaped, r"\1", self.take(_BACKTICKED)), in_backticks=True)
        while inner.peek():
            inner.substitution()
        self.at += 1

    def _dollar(self, quoting: Quoting) -> list[Position]:
        if self.skip(HOLE):
            return [self.place(quoting, takes="$", gives="$")]
        while self.skip("\\\n"):
            pass
        if self.skip("(("):
            return self.double_parentheses()
        if self.skip("("):
            self.substitution()
        elif self.skip("["):
            return self.arithmetic("[", "]")
        elif self.skip("{"):
            return self._parameter(quoting)
        elif quoting is Quoting.BARE and self.skip("'"):
            return self._ansi_quotes()
        elif not self.skip("$"):
            name = self.take(_VARIABLE)
            if self.skip(HOLE):
                self.place(quoting).narrow(APART_FROM_A_NAME if name else NOTHING)
                return self.positions[-1:]
        return []

    def double_parentheses(self) -> list[Position]:
        found = self.arithmetic("(", ")")
        if not self.skip(")"):  # it was a subshell inside a subshell
            self.substitution()
        return found

    def arithmetic(self, opener: str, closer: str) -> list[Position]:
        found, depth = [], 1
        while depth and (char := self.peek()):
            depth += (char == opener) - (char == closer)
            found += self.step(Quoting.BARE if char in "'\"" else Quoting.DOUBLE)
        for position in found:
            position.restrict(Rule.ARITHMETIC)
        return found

    def _parameter(self, quoting: Quoting) -> list[Position]:
        self.take(_PARAMETER)
        found = self.arithmetic("[", "]") if self.skip("[") else []
        if self.take(_DEFAULT_OPERATOR):
            found += self._operand(quoting)
        elif self.skip(":"):
            return found + self.arithmetic("{", "}")
        else:
            is_pattern = self.peek() in "#%/^,"
            for position in self._operand(Quoting.BARE):  # quotes count in a pattern, even inside double quotes
                position.narrow(NO_OPERATORS)
                position.restrict(Rule.ANY if is_pattern else Rule.NAME)
                found.append(position)
        self.skip("}")
        return found

    def _operand(self, quoting: Quoting) -> list[Position]:
        found = self.until('}"', quoting)
        while self.skip('"'):
            found += self._double_quotes() + self.until('}"', quoting)
        return found
