"""The `{{ }}` of a script: where each stands, who can set its value, and what it gives if nobody does."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property

from jinja2 import StrictUndefined, nodes
from jinja2.sandbox import SandboxedEnvironment

from tradewind.importer.conversion import Conversion, texts_in
from tradewind.importer.loader import Json
from tradewind.importer.templates import macros_of, tokens
from tradewind.templating.names import RUN_NAMES
from tradewind.templating.shell.commands import find_positions
from tradewind.templating.shell.positions import HOLE, Position, Quoting, Rule
from tradewind.templating.syntax import local_names, parse, sole_expression

SHELLS = ("sh", "bash", "dash", "ash", "zsh", "ksh")

# Commands that run a program which a later word names: the operands before that word, and the options with a value.
_LAUNCHERS = {
    **dict.fromkeys((*SHELLS, "source", ".", "exec", "nohup", "setsid", "busybox"), (0, "o")),
    **dict.fromkeys(("python", "perl", "ruby", "node", "Rscript"), (0, "IWX")),
    **dict.fromkeys(("sudo", "doas", "env"), (0, "ugC")),
    **dict.fromkeys(("nice", "ionice", "watch"), (0, "cn")),
    **dict.fromkeys(("chroot", "gosu"), (1, "")),
    "flock": (1, "w"),
    "ssh": (1, "FJilop"),
    "stdbuf": (0, "eio"),
    "timeout": (1, "ks"),
    "xargs": (0, "ILPdn"),
}
# Given several words, these can be made to run a command: `test -v 'a[$(...)]'`, `find -exec`.
_TAKE_EXPRESSIONS = ("[", "test", "find", "case", "read", "unset", "wait", "declare", "typeset", "local", "export")
_VERSION = re.compile(r"(?<=[a-z])[\d.]+$")
_QUOTES = str.maketrans("", "", "'\"")

_JINJA = SandboxedEnvironment(undefined=StrictUndefined)
_FIXED_NAMES = {*RUN_NAMES, *_JINJA.globals, "macros"} - {"dag_run", "partition_key", "run_id"}
_FIXED_ATTRIBUTES = {"dag_id", "task_id", "try_number", "map_index", "owner", *_FIXED_NAMES}
_VIEWS = ("dag_run", "task", "ti", "task_instance")
_STATEMENT = re.compile(r"\{%[-+]?\s*(\w+)")
_BEFORE_AN_INNER_COMMAND = re.compile(r"""(?:[;&|\n]|\$\(|<<<|\s-[a-z]*c\s|\b(?:eval|trap)\s)\s*["']?$""")
_ALL_OF_A_FILES_NAME = re.compile(rf"(?:\S*/)?{HOLE}+")
_NEVER_DATA = (Rule.DELIMITER, Rule.NAME, Rule.ESCAPED_IN_BACKTICKS)


class Role(Enum):
    PROGRAM = auto()
    ARGUMENT = auto()  # any number of words may stand here
    SINGLE = auto()  # a second word here could be taken for a program


def role_of(words: Sequence[str]) -> Role:
    """The role of the last of a command's words so far. An assignment or a redirection has none."""
    role, operands, options, is_value = Role.SINGLE, 0, "", False
    for index, word in enumerate(map(unquoted, words)):
        if is_value or (index and word.startswith("-")) or re.match(r"\w+=", word):
            role, is_value = Role.SINGLE, not is_value and word.startswith("-") and word[-1] in options
        elif operands:
            role, operands = Role.SINGLE, operands - 1
        elif index == len(words) - 1:
            return Role.PROGRAM
        elif (name := _VERSION.sub("", word.rpartition("/")[2])) in _LAUNCHERS:
            operands, options = _LAUNCHERS[name]
        else:
            is_format = name == "printf" and index == len(words) - 2
            return Role.SINGLE if is_format or name in _TAKE_EXPRESSIONS else Role.ARGUMENT
    return role


def unquoted(word: str) -> str:
    return word.translate(_QUOTES)


@dataclass(slots=True)
class Part:
    """A stretch of the template."""

    source: str
    shell: str  # what the shell sees of it, with `HOLE` for a value
    branches: dict[int, int]  # of each `if` and `for` around it, by the index of the part that opens that


class Script:
    def __init__(self, conversion: Conversion, task: Json, source: str) -> None:
        self.parts = list(_parts(source))
        self.source, self.task, self.macros = source, task, macros_of(conversion.dag)
        tree = parse(source)
        self.local = local_names(tree)
        self.blocks = {it.name for it in tree.find_all(nodes.Macro)}
        self.blocks |= {it.target.name for it in tree.find_all(nodes.AssignBlock) if isinstance(it.target, nodes.Name)}
        has_own_items = all("values" in values for values in task["expand"].values())
        self._fixed = {*_FIXED_NAMES, *self.macros, *(["item"] if has_own_items else [])} - self.local
        if set(self.sources_of(tree)) <= self.local:
            self._fixed |= self.local

    def __str__(self) -> str:
        return "".join(part.source for part in self.parts)

    def placeholders(self) -> Iterator["Placeholder"]:
        """Finds each placeholder's position only when it is asked for, so that edits to earlier parts count."""
        for part in [part for part in self.parts if part.shell == HOLE]:
            beside = [it for it in self.parts if all(part.branches.get(k, 0) == n for k, n in it.branches.items())]
            at = next(index for index, it in enumerate(beside) if it is part)
            before, after = ("".join(it.shell for it in side) for side in (beside[:at], beside[at + 1 :]))
            position = find_positions(f"{before}{HOLE}{after}")[before.count(HOLE)]
            yield Placeholder(self, part, position, before, after)

    def sources_of(self, node: nodes.Node) -> Iterator[str]:
        """The names in the node whose values others than the file's author can set."""
        match node:
            case nodes.Getattr(node=nodes.Name(name=name), attr=attribute) if (
                name in _VIEWS and name not in self.local and attribute in _FIXED_ATTRIBUTES
            ):
                return
            case nodes.Name(name=name) if name not in self._fixed:
                yield name
        for child in node.iter_child_nodes():
            yield from self.sources_of(child)


@dataclass
class Placeholder:
    script: Script
    part: Part
    position: Position
    before: str
    after: str

    @cached_property
    def expression(self) -> nodes.Expr:
        expression = sole_expression(parse(self.part.source.rstrip()))
        assert expression
        return expression

    @cached_property
    def sources(self) -> set[str]:
        """The sources of what the placeholder prints. A condition only chooses between the author's texts."""
        return {name for choice in _alternatives(self.expression) for name in self.script.sources_of(choice)}

    @property
    def prints_a_block(self) -> bool:
        """The values inside a macro or a `set` block are placeholders of their own."""
        callee = self.expression.node if isinstance(self.expression, nodes.Call) else self.expression
        return isinstance(callee, nodes.Name) and callee.name in self.script.blocks

    @property
    def is_bare(self) -> bool:
        return self.position.quoting is Quoting.BARE and self.position.rule is Rule.ANY and not self.position.takes

    @property
    def is_a_whole_word(self) -> bool:
        return bool(self._words) and not self._words[-1].strip(HOLE)

    @property
    def is_an_argument(self) -> bool:
        return self.is_bare and role_of(self._words) is Role.ARGUMENT

    @property
    def is_a_whole_command(self) -> bool:
        if self.position.rule is Rule.ANY:
            return len(self.position.command) <= 1
        return not re.match(r" +[^\s;&|)\"']", self.after)

    @property
    def is_code(self) -> bool:
        """Whether the value chooses what runs even if it is one plain word."""
        if self.position.takes or self.position.rule in _NEVER_DATA:
            return True
        if self.after.lstrip("\"'").startswith("/"):
            return False
        word = unquoted(self._words[-1]) if self._words else ""
        if self.position.rule in (Rule.EVALUATED, Rule.REMOTE):
            if _BEFORE_AN_INNER_COMMAND.search(self.before):
                return True
            word = word.partition(" ")[0] if self.before.endswith(("'", '"')) else word
            if self._words[:-1] in (["echo"], ["printf"]):  # into a shell
                return word.startswith(HOLE)
        return role_of(self._words) is Role.PROGRAM and bool(_ALL_OF_A_FILES_NAME.fullmatch(word))

    @cached_property
    def known(self) -> list[str]:
        """The texts that the file itself gives for the placeholder."""
        if isinstance(self.expression, nodes.Name) and self.expression.name in self.script.local:
            return self._named_in(self.script.source)
        params = self.script.task["params"]
        defaults = {name: param["value"] for name, param in params.items() if "value" in param}
        choices = [
            defaults | {name: choice}
            for name, param in params.items()
            if name in self.part.source
            for choice in param["schema"].get("enum", ())
        ]
        texts = [str(it.value) for it in _alternatives(self.expression) if isinstance(it, nodes.Const)]
        names: Json = self.script.macros | {"dag_run": {"conf": {}}, "var": {"value": {}, "json": {}}}
        for values in (defaults, *choices):
            with suppress(Exception):  # it needs what only a run has
                texts.append(_JINJA.from_string(self.part.source.rstrip()).render(names, params=values))
        return [text for text in dict.fromkeys(texts) if text != "None"]

    @property
    def ingredients(self) -> list[str]:
        """The file's texts that may go into the value."""
        return [*_constants(self.expression), *self._named_in(self.part.source)]

    @property
    def _words(self) -> list[str]:
        return self.position.command[: self.position.word + 1]

    def _named_in(self, source: str) -> list[str]:
        named = {name: param.get("value") for name, param in self.script.task["params"].items()} | self.script.macros
        return list(texts_in([value for name, value in named.items() if re.search(rf"\b{re.escape(name)}\b", source)]))


def _parts(source: str) -> Iterator[Part]:
    branches: dict[int, int] = {}
    tag = ""
    for index, (kind, text) in enumerate(tokens(source)):
        if not (tag or kind in ("variable_begin", "block_begin")):
            yield Part(text, text if kind == "data" else "", branches)
            continue
        tag += text
        if kind == "block_end":
            branches = _after(tag, index, branches)
        if kind in ("variable_end", "block_end"):
            yield Part(tag, HOLE if kind == "variable_end" else "", branches)
            tag = ""


def _after(tag: str, index: int, branches: dict[int, int]) -> dict[int, int]:
    statement, (*outer, innermost) = _STATEMENT.findall(tag)[0], branches or [index]
    if statement in ("if", "for"):
        return branches | {index: 0}
    if statement in ("elif", "else"):
        return branches | {innermost: branches[innermost] + 1}
    return {key: branches[key] for key in outer} if statement in ("endif", "endfor") else branches


def _alternatives(node: nodes.Node | None) -> list[nodes.Node]:
    if isinstance(node, nodes.CondExpr):
        return [*_alternatives(node.expr1), *_alternatives(node.expr2)]
    return [node] if node else []


def _constants(node: nodes.Node) -> Iterator[str]:
    """Without those that are only looked up or looked for."""
    children = list(node.iter_child_nodes())
    match node:
        case nodes.Const(value=str(text)):
            yield text
        case nodes.Compare() | nodes.Call(node=nodes.Getattr(attr="xcom_pull")):
            return
        case (
            nodes.Filter(name="replace" | "trim", args=[sought, *_])
            | nodes.Call(node=nodes.Getattr(attr="get" | "replace" | "split" | "strip"), args=[sought, *_])
            | nodes.Getitem(arg=sought)
        ):
            children = [child for child in children if child is not sought]
    for child in children:
        yield from _constants(child)
