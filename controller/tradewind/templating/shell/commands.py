"""Scans a script's commands, to find the position of each hole in it."""

import re
from dataclasses import dataclass
from itertools import pairwise

from tradewind.templating.shell.interpreters import Invocation, Pipeline
from tradewind.templating.shell.positions import (
    ALPHANUMERIC,
    HOLE,
    NO_OPERATORS,
    NOTHING,
    Position,
    Quoting,
    Rule,
    Spelling,
)
from tradewind.templating.shell.words import WordScanner

_BEFORE_A_COMMAND = frozenset({"if", "then", "elif", "else", "while", "until", "do", "time", "coproc", "!", "{"})
_RESERVED = _BEFORE_A_COMMAND | {"fi", "done", "case", "esac", "for", "select", "in", "function"}
_LONGEST_RESERVED = max(map(len, _RESERVED))
_DECLARATIONS = frozenset({"declare", "typeset", "local", "export", "readonly"})
_COMPARISONS = frozenset({"-eq", "-ne", "-lt", "-le", "-gt", "-ge"})

_WORD_ENDS = " \t\n;&|()<>"
_BLANKS = re.compile(r"(?:[ \t]|\\\n)+")
_COMMENT = re.compile(r"#[^\n]*")
_REDIRECTION = re.compile(r"<<<|<<-?|[<>]&|&>>?|>[>|]|<>|[<>](?!\()")
_DELIMITER = re.compile(r"""(?:[^ \t\n;&|()<>'"\\]|\\.|'[^']*'|"(?:[^"\\]|\\.)*+")++""", re.DOTALL)
_DELIMITER_QUOTES = re.compile(r"""\\\n|\\(.)|\$?'([^']*)'|\$?"((?:[^"\\]|\\.)*+)\"""", re.DOTALL)
# `name[` and `[` open a subscript only in an assignment. The look ahead is bounded, and past the bound assumes one.
_ELEMENT = re.compile(r"\[(?=[^\n]{0,200}?\]\+?=|[^\]]{200})")
_SUBSCRIPTED = re.compile(rf"[A-Za-z_\0][\w\0]*+{_ELEMENT.pattern}", re.ASCII)
_ASSIGNMENT = re.compile(r"([A-Za-z_\0][\w\0]*+)(\[.*?\])?\+?=", re.ASCII | re.DOTALL)
_LINE = re.compile(r"[^\n]*")
_CONTINUED_LINE = re.compile(r"(?:[^\n\\]|\\.?)*+", re.DOTALL)


@dataclass(frozen=True, slots=True)
class _Word:
    text: str
    positions: list[Position]

    def restrict(self, rule: Rule) -> None:
        for position in self.positions:
            position.restrict(rule)


@dataclass(frozen=True, slots=True)
class _HereDocument:
    delimiter: str
    quoted: bool
    strips_tabs: bool
    pipeline: Pipeline


class Scanner(WordScanner):
    def __init__(self, text: str, positions: list[Position], *, in_backticks: bool = False) -> None:
        super().__init__(text, positions, in_backticks=in_backticks)
        self._pending: list[_HereDocument] = []
        self._integers = {"RANDOM", "SRANDOM", "SECONDS", "OPTIND", "HISTCMD"}  # assigning to one evaluates the value

    def substitution(self) -> None:
        outer, self._pending = self._pending, []
        self._commands()
        self._pending = outer + self._pending

    def _commands(self) -> None:
        command: list[_Word] = []  # from its name on
        invocation, pipeline, open_cases = Invocation(), Pipeline(), 0
        while self._skip_filler():
            if redirection := self.take(_REDIRECTION):
                self._redirect(redirection, pipeline)
            elif self.skip("<(") or self.skip(">("):
                self.substitution()
            elif self.peek() in _WORD_ENDS:
                pipeline.end_command(invocation)
                if self.text.startswith("||", self.at) or (command and self.peek() != "|"):
                    pipeline = Pipeline()
                command, invocation = [], Invocation()
                if not self._operator(in_case=open_cases > 0):
                    return
            else:
                word = self._word(_SUBSCRIPTED if not command or command[0].text in _DECLARATIONS else NOTHING)
                if not command and word.text == "case" and self.peek() in " \t":
                    open_cases += 1
                elif open_cases and word.text == "esac" and (not command or command[0].text == "case"):
                    open_cases -= 1
                self._add(word, command)
                if command and command[-1] is word:
                    word.restrict(invocation.add(word.text))
                    for position in word.positions:
                        position.command, position.word = invocation.words, len(invocation.words) - 1
                    pipeline.feed(word.positions if invocation.prints_its_words else [])
                elif not command:
                    invocation = Invocation()
        pipeline.end_command(invocation)

    def _skip_filler(self) -> bool:
        """Skips blanks and a comment, and says whether any text is left."""
        self.take(_BLANKS)
        for _ in range(self.take(_COMMENT).count(HOLE)):
            self.place(Quoting.DOUBLE)
        return bool(self.peek())

    def _operator(self, *, in_case: bool) -> bool:
        """Says whether the list of commands goes on."""
        if self.skip("(("):
            self.double_parentheses()
        elif self.skip("("):
            self._commands()
        elif self.skip(")"):
            return in_case  # there, it ends a pattern
        else:
            self._separator()
        return True

    def _separator(self) -> None:
        if self.skip("\n"):
            pending, self._pending = self._pending, []
            for document in pending:
                self._here_document(document)
        else:
            self.at += 1

    def _add(self, word: _Word, command: list[_Word]) -> None:
        name = command[0].text if command else ""
        assignment = _ASSIGNMENT.match(word.text)
        if name in _DECLARATIONS and any(option.text.startswith("-") and "i" in option.text for option in command[1:4]):
            self._integers.add(assignment[1] if assignment else word.text)
        if assignment and (not name or name in _DECLARATIONS):
            self._assignment(word, assignment[1], names_it=not name)
        elif name == "let":
            word.restrict(Rule.INTEGER)
        elif name in ("eval", "trap", "alias"):
            word.restrict(Rule.EVALUATED)
        elif name == "function" and word.text == "{":
            command.clear()
        elif not name and word.text == "[[":
            self._condition()
        elif name or not (word.text in _BEFORE_A_COMMAND or word.text in ("command", "builtin") or self._is_fd(word)):
            command.append(word)

    def _assignment(self, word: _Word, variable: str, *, names_it: bool) -> None:
        if names_it:
            for position in word.positions[: variable.count(HOLE)]:
                position.restrict(Rule.NAME)
        if word.text.endswith("=") and self.skip("("):
            word = _Word(
                "", [position for element in self._words_until(")", _ELEMENT) for position in element.positions]
            )
        if variable in self._integers:
            word.restrict(Rule.INTEGER)

    def _condition(self) -> None:
        words = self._words_until("]]", NOTHING)
        for word in words:
            for position in word.positions:
                if position.quoting is Quoting.BARE:  # it could be an operator, or part of a regular expression
                    position.narrow(NO_OPERATORS)
        for left, right in pairwise(words):
            if right.text in _COMPARISONS:
                left.restrict(Rule.INTEGER)
            if left.text in _COMPARISONS:
                right.restrict(Rule.INTEGER)
            if left.text == "-v":
                right.restrict(Rule.EVALUATED)

    def _words_until(self, closer: str, subscripted: re.Pattern[str]) -> list[_Word]:
        words = []
        while self._skip_filler() and not self.skip(closer):
            if self.peek() in _WORD_ENDS:
                self._separator()
            else:
                words.append(self._word(subscripted))
        return words

    def _word(self, subscripted: re.Pattern[str] = NOTHING) -> _Word:
        start, first_hole = self.at, len(self.positions)
        found = []
        if name := self.take(subscripted):
            found = [self.place(Quoting.BARE) for _ in range(name.count(HOLE))] + self.arithmetic("[", "]")
        found += self.until(_WORD_ENDS, Quoting.BARE)
        word = _Word(self.text[start : self.at].replace("\\\n", ""), found)
        if found:
            self._guard_syntax(word, first_hole)
        return word

    def _guard_syntax(self, word: _Word, first_hole: int) -> None:
        """Keeps plain values out of a word where they would join the author's text to make syntax."""
        in_syntax = self._is_fd(word) or self.peek() == "(" or re.search(r"~[\w.-]{0,64}\0|\0~", word.text)
        in_pattern = re.search(r"(?<!\$)\{|\[", word.text)
        for position in word.positions:
            if position.quoting is Quoting.BARE:
                if in_syntax or in_pattern:
                    position.narrow(NOTHING if in_syntax else ALPHANUMERIC)
                if len(word.text) <= _LONGEST_RESERVED:
                    position.spellings += (Spelling(word.text, first_hole, _RESERVED),)

    def _is_fd(self, word: _Word) -> bool:
        return self.peek() in ("<", ">") and not word.text.strip("0123456789" + HOLE)

    def _redirect(self, operator: str, pipeline: Pipeline) -> None:
        self.take(_BLANKS)
        if operator in ("<<", "<<-"):
            written = self.take(_DELIMITER)
            for _ in range(written.count(HOLE)):
                self.place(Quoting.BARE, Rule.DELIMITER)
            delimiter = _DELIMITER_QUOTES.sub(r"\1\2\3", written)
            quoted = delimiter != written.replace("\\\n", "")
            self._pending.append(_HereDocument(delimiter, quoted, operator == "<<-", pipeline))
        else:
            target = self._word()
            if operator in (">&", "<&"):  # bash expands a word here twice unless it is a number
                target.restrict(Rule.EVALUATED)
            elif operator == "<<<":
                pipeline.feed(target.positions)

    def _here_document(self, document: _HereDocument) -> None:
        start = end = self.at
        hole = len(self.positions)
        spellings: list[Spelling | None] = []
        while self.peek():
            line = self.take(_LINE if document.quoted else _CONTINUED_LINE).replace("\\\n", "")
            line = line.lstrip("\t") if document.strips_tabs else line
            self.skip("\n")
            if line == document.delimiter:
                break
            could_end_it = len(line) - line.count(HOLE) <= len(document.delimiter)
            spelling = Spelling(line, hole + len(spellings), frozenset({document.delimiter})) if could_end_it else None
            spellings += [spelling] * line.count(HOLE)
            end = self.at
        if document.quoted:
            for _ in spellings:
                self.place(Quoting.DOUBLE, Rule.VERBATIM)
        else:
            document.pipeline.feed_document(self.nested(self.text[start:end]).until("", Quoting.DOUBLE))
        for position, spelling in zip(self.positions[hole:], spellings, strict=True):
            if spelling:
                position.spellings += (spelling,)


def find_positions(script: str) -> list[Position]:
    scanner = Scanner(script, [])
    while scanner.peek():
        scanner.substitution()
    return scanner.positions
