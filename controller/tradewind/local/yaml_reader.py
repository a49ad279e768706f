"""YAML as kubectl reads it, with the line of every value.

kubectl's parser and PyYAML disagree on plain values such as `n`, `1e3`, `12:30` and dates. Only libyaml's events are
used here, which also lets a limit stop the work before it is done.
"""

import json
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from tradewind.definition.problems import FieldPath, Problem
from tradewind.formats.documents import YAML_TYPOS, typo_fix

MAX_DEPTH = 64
MAX_VALUES = 500_000  # in one document, with aliases expanded; each costs a hundred times its two characters
MAX_PROBLEMS = 200  # that are told for one document
ALIAS_ALLOWANCE = 2**20  # characters that aliases may add, beyond ALIAS_FACTOR times the file's size
ALIAS_FACTOR = 20

_WORDS: dict[str, bool | None] = {
    spelling: value
    for value, words in ((True, "y yes true on"), (False, "n no false off"), (None, "null ~ "))
    for word in words.split(" ")
    for spelling in (word, word.capitalize(), word.upper())
}
_INTEGER = re.compile(r"[-+]?(0[xX][0-9a-fA-F]{1,16}|0[oO][0-7]{1,22}|0[bB][01]{1,64}|[1-9][0-9]{0,19})")
_OCTAL = re.compile(r"[-+]?0[0-7]{0,22}")
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
_NOT_FINITE = re.compile(r"[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN)")
_JSON_START = re.compile(rb"\s*\{")  # by which kubectl tells JSON
_BACKSLASH_OR_PAIR = re.compile(rb"\\\\|\\u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2}")
_TOO_DEEP = (f"is nested deeper than the limit of {MAX_DEPTH} levels", "flatten it")
_STRING_TAG = "tag:yaml.org,2002:str"


@dataclass(slots=True)
class Place:
    """Where a value stands in its file."""

    line: int
    text_line: int = 0  # where a scalar's text begins
    children: dict[str | int, "Place"] | None = None
    rewritten: bool = False  # a number or a boolean whose JSON is not what was typed, such as 1.10 or yes
    file: Path | None = None  # of Python, where a task may be made in another than its DAG

    def find(self, path: FieldPath) -> "Place":
        """The place of `path`, or of as much of it as exists."""
        place = self
        for step in path:
            if not place.children or step not in place.children:
                break
            place = place.children[step]
        return place

    def line_of(self, problem: Problem) -> int:
        place = self.find(problem.path)
        return place.text_line + problem.line - 1 if problem.line and place.text_line else place.line


@dataclass(slots=True)
class YamlDocument:
    value: Any
    place: Place
    problems: list[tuple[int, Problem]] = field(default_factory=list)  # each with its line


class YamlError(Exception):
    """The rest of the file cannot be read."""

    def __init__(self, line: int, problem: Problem) -> None:
        super().__init__(line, problem)
        self.line, self.problem = line, problem


@dataclass(slots=True)
class _Node:
    value: Any
    place: Place
    size: int  # in characters, with aliases expanded
    height: int = 0
    values: int = 1


def read_documents(data: bytes) -> Iterator[YamlDocument]:
    if _JSON_START.match(data):
        data = _BACKSLASH_OR_PAIR.sub(_as_yaml_escape, data)
    return _Reader(data).documents()


def _as_yaml_escape(found: re.Match[bytes]) -> bytes:
    """JSON writes an emoji as two escapes, which YAML refuses."""
    return found[0] if found[0] == b"\\\\" else b"\\U%08x" % ord(json.loads(b'"%s"' % found[0]))


def plain_value(text: str) -> Any:
    """What kubectl makes of an unquoted scalar."""
    if text in _WORDS:
        return _WORDS[text]
    if text[0] not in "+-.0123456789":
        return text
    digits = text if text[0] == "." else text.replace("_", "")
    if (octal := _OCTAL.fullmatch(digits)) or _INTEGER.fullmatch(digits):
        integer = int(digits, 8 if octal else 0)
        return integer if -(2**63) <= integer < 2**63 else float(integer)
    if _FLOAT.fullmatch(digits) and math.isfinite(number := float(digits)):
        return int(number) if number.is_integer() and abs(number) < 2**63 else number
    return text


class _Reader:
    def __init__(self, data: bytes) -> None:
        self._data = data
        self._next_event: Any = yaml.CSafeLoader(data).get_event
        self._alias_budget = ALIAS_ALLOWANCE + ALIAS_FACTOR * len(data)
        self._anchors: dict[str, _Node] = {}
        self._values = 0
        self._path: list[str | int] = []
        self._problems: list[tuple[int, Problem]] = []

    def documents(self) -> Iterator[YamlDocument]:
        try:
            while (event := self._next_event()) is not None:
                if isinstance(event, yaml.DocumentStartEvent):
                    self._anchors, self._problems, self._values = {}, [], 0
                    node = self._node(self._next_event())
                    if node.value is not None:
                        yield YamlDocument(node.value, node.place, self._problems)
        except yaml.MarkedYAMLError as error:
            mark = error.problem_mark or error.context_mark
            line = mark.line + 1 if mark else 1
            message, fix = _explain(error)
            line = 1 if self._data.startswith(b"//") else line  # it reads on past a first comment, as text
            typo = typo_fix(line, self._data.decode(errors="replace"), YAML_TYPOS)
            raise self._error(line, message, typo or fix) from None
        except yaml.reader.ReaderError as error:
            line = self._data.count(b"\n", 0, error.position) + 1
            raise YamlError(line, Problem((), f"is not text: {error.reason}", "save the file as UTF-8")) from None

    def _node(self, event: Any) -> _Node:
        line = event.start_mark.line + 1
        if isinstance(event, yaml.AliasEvent):
            return self._alias(str(event.anchor), line)
        self._count(line, 1)
        if event.tag not in (None, _STRING_TAG):
            self._note(line, "a value that begins with ! is read as a YAML tag", "quote it")
        if isinstance(event, yaml.ScalarEvent):
            node = self._scalar(event, line)
        else:
            self._check_depth(line, 1)
            node = self._mapping(line) if isinstance(event, yaml.MappingStartEvent) else self._sequence(line)
        if event.anchor:
            self._anchors[event.anchor] = node
        return node

    def _scalar(self, event: Any, line: int) -> _Node:
        value = text = event.value
        if not event.style and event.tag is None:
            value = plain_value(text)
            if _NOT_FINITE.fullmatch(text):
                self._note(line, "is read as a number that JSON cannot hold", "quote it")
        rewritten = isinstance(value, int | float) and json.dumps(value) != text
        return _Node(value, Place(line, line + (event.style in ("|", ">")), None, rewritten), len(text) + 1)

    def _alias(self, anchor: str, line: int) -> _Node:
        node = self._anchors.get(anchor)
        if node is None:
            raise self._error(
                line, "a value that begins with * is read as an alias, and this has no anchor", "quote it"
            )
        self._check_depth(line, node.height)
        self._alias_budget -= node.size
        if self._alias_budget < 0:
            limit = f"1 MiB plus {ALIAS_FACTOR} times the file's size"
            raise self._error(line, f"aliases expand to more than the limit of {limit}", "use defaultArgs instead")
        self._count(line, node.values)
        return node

    def _sequence(self, line: int) -> _Node:
        items: list[_Node] = []
        while not isinstance(event := self._next_event(), yaml.SequenceEndEvent):
            self._path.append(len(items))
            items.append(self._node(event))
            self._path.pop()
        places: dict[str | int, Place] = {index: item.place for index, item in enumerate(items)}
        return _parent([item.value for item in items], Place(line, 0, places), items)

    def _mapping(self, line: int) -> _Node:
        values: dict[str, Any] = {}
        places: dict[str | int, Place] = {}
        written: set[str] = set()
        nodes: list[_Node] = []
        while not isinstance(event := self._next_event(), yaml.MappingEndEvent):
            key = self._node(event)
            name, key_line = self._key_name(key, event), event.start_mark.line + 1
            self._path.append(name)
            node = self._node(self._next_event())
            nodes += (key, node)
            if name == "<<" and not getattr(event, "style", None):
                self._merge(node, key_line, values, places)
            else:
                if name in written:
                    self._note(key_line, f"is set twice, first on line {places[name].line}", "keep one of them")
                written.add(name)
                place = node.place
                values[name], places[name] = (
                    node.value,
                    Place(key_line, place.text_line, place.children, place.rewritten),
                )
            self._path.pop()
        return _parent(values, Place(line, 0, places), nodes)

    def _key_name(self, key: _Node, event: Any) -> str:
        if isinstance(key.value, str):
            return key.value
        if not isinstance(event, yaml.ScalarEvent):
            raise self._error(event.start_mark.line + 1, "a value that begins with {{ is read as a map", "quote it")
        if key.place.rewritten or key.value is None:
            self._note(key.place.line, f"kubectl reads the key {event.value} as {json.dumps(key.value)}", "quote it")
        return str(event.value)

    def _merge(self, node: _Node, line: int, values: dict[str, Any], places: dict[str | int, Place]) -> None:
        listed = isinstance(node.value, list)
        merged: set[str] = set()
        for index, source in enumerate(node.value if listed else [node.value]):
            if not isinstance(source, dict):
                self._note(line, "can merge only maps", "give it the alias of a map")
            elif clash := [name for name in source if name in values and name not in merged]:
                self._note(line, f"kubectl would let it override {clash[0]} above", "put << first in its map")
            else:
                for name in [name for name in source if name not in values]:
                    merged.add(name)
                    values[name], places[name] = source[name], node.place.find((index, name) if listed else (name,))

    def _check_depth(self, line: int, height: int) -> None:
        if len(self._path) + height > MAX_DEPTH:
            raise YamlError(line, Problem((), *_TOO_DEEP))

    def _count(self, line: int, values: int) -> None:
        self._values += values
        if self._values > MAX_VALUES:
            message = f"has more than the limit of {MAX_VALUES:,} keys and values, with any aliases expanded"
            raise YamlError(line, Problem((), message, "split it"))

    def _note(self, line: int, message: str, fix: str) -> None:
        if len(self._problems) < MAX_PROBLEMS:
            self._problems.append((line, Problem(tuple(self._path), message, fix)))

    def _error(self, line: int, message: str, fix: str) -> YamlError:
        return YamlError(line, Problem(tuple(self._path), message, fix))


def _parent(value: Any, place: Place, children: list[_Node]) -> _Node:
    height = max((child.height for child in children), default=0)
    return _Node(
        value, place, 1 + sum(child.size for child in children), 1 + height, 1 + sum(child.values for child in children)
    )


def _explain(error: yaml.MarkedYAMLError) -> tuple[str, str]:
    problem, context = error.problem or "", error.context or ""
    message = f"is not valid YAML: {problem} {context}".strip()
    if "nesting depth" in problem:
        return _TOO_DEEP
    if "alias" in context:
        return "a value that begins with * is read as an alias", "quote it"
    if "cannot start any token" in problem:
        return message, "if a value begins with @, % or `, quote it; indent with spaces, not tabs"
    if "escape" in problem:
        return message, "write the character itself, or use single quotes"
    if "quoted scalar" in context and error.context_mark:
        return message, f"close the quote that opens on line {error.context_mark.line + 1}"
    return message, "check the indentation; if a value holds ': ' or begins with a quote or a bracket, quote it"
