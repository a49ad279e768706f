"""Parses a template, within limits and without evaluating any of it."""

import re
from collections.abc import Iterator
from enum import Enum, auto

from jinja2 import Environment, TemplateSyntaxError, nodes
from jinja2.lexer import Token, TokenStream
from jinja2.parser import Parser

from tradewind.templating.limits import MAX_DEPTH, MAX_SOURCE, MAX_TOKENS, over_limit
from tradewind.templating.outputs import TemplateError

EXTENSIONS = ["jinja2.ext.do"]

_GRAMMAR = Environment(extensions=EXTENSIONS)
_MARKER = re.compile(r"\{(?:[{%]|(?<!\$\{)#)")
# The shell's `${#name}` would open a Jinja comment, so the lexer is shown it with a NUL inside.
_LENGTH, _DISGUISED_LENGTH = "${#", "${\0#"
_NO_FILES = "a template cannot use other files", "put shared text in the DAG's `macros`"
_REFUSED: dict[type[nodes.Node], tuple[str, str]] = {
    **dict.fromkeys((nodes.Include, nodes.Import, nodes.FromImport, nodes.Extends, nodes.Block), _NO_FILES),
    nodes.ScopedEvalContextModifier: ("`autoescape` is not supported", "write `| escape` after each value"),
}


def is_template(text: str) -> bool:
    return _MARKER.search(text) is not None


def parse(source: str, max_tokens: int = MAX_TOKENS) -> nodes.Template:
    if len(source) > MAX_SOURCE:
        raise over_limit("the template", "1 MiB")
    if "\0" in source:
        raise TemplateError("the template holds a NUL character", fix="remove it")
    try:
        parser = Parser(_GRAMMAR, "")
        parser.stream = TokenStream(_tokens(source, max_tokens), None, None)
        tree = parser.parse()
    except TemplateSyntaxError as error:
        fix = "correct it, or put text that is not a template between {% raw %} and {% endraw %}"
        raise TemplateError(str(error.message).rstrip("."), fix=fix, line=error.lineno) from None
    except RecursionError:
        raise _too_deep() from None
    except (ValueError, SyntaxError):
        raise TemplateError("the template holds a number that cannot be read", fix="put it in quotes") from None
    _check_nodes(tree, MAX_DEPTH)
    return tree


def _tokens(source: str, limit: int) -> Iterator[Token]:
    for count, token in enumerate(_GRAMMAR.lexer.tokenize(source.replace(_LENGTH, _DISGUISED_LENGTH))):
        if count >= limit:
            raise over_limit("the template", f"{limit:,} names, values and operators")
        if token.type in ("data", "string"):
            token = token._replace(value=token.value.replace(_DISGUISED_LENGTH, _LENGTH))
        yield token


def _check_nodes(node: nodes.Node, depth_left: int) -> None:
    if depth_left < 0:
        raise _too_deep()
    if type(node) in _REFUSED:
        message, fix = _REFUSED[type(node)]
        raise TemplateError(message, fix=fix, line=node.lineno)
    for child in node.iter_child_nodes():
        _check_nodes(child, depth_left - 1)


def _too_deep() -> TemplateError:
    return TemplateError(
        "the template is nested too deeply", fix=f"keep it well within the limit of {MAX_DEPTH} levels"
    )


def local_names(tree: nodes.Template) -> set[str]:
    """The names that the template itself binds, anywhere."""
    names = {name.name for name in tree.find_all(nodes.Name) if name.ctx != "load"}
    names.update(macro.name for macro in tree.find_all(nodes.Macro))
    if tree.find(nodes.For):
        names.add("loop")
    if any(tree.find_all((nodes.Macro, nodes.CallBlock))):
        names.update(("caller", "varargs", "kwargs"))
    return names


def sole_expression(tree: nodes.Template) -> nodes.Expr | None:
    """What the template prints, if it is one whole `{{ }}`."""
    match tree.body:
        case [nodes.Output(nodes=[only])] if not isinstance(only, nodes.TemplateData):
            return only
    return None


_GIVEN = ("params", "item", "var", "conn", "dag_run", "ti", "task_instance")
_GETTERS = ("get", "xcom_pull")


class LastPart(Enum):
    WRITTEN = auto()  # text in the template, which nothing can follow
    LOOKED_UP = auto()  # a last `{{ }}` that only reads a value
    COMPUTED = auto()


def last_part_of(source: str) -> LastPart:
    match parse(source).body:
        case [*_, nodes.Output(nodes=[*_, last])] if _is_written(last):
            return LastPart.WRITTEN
        case [*_, nodes.Output(nodes=[*_, last])] if _is_looked_up(last):
            return LastPart.LOOKED_UP
    return LastPart.COMPUTED


def _is_written(node: nodes.Node) -> bool:
    match node:
        case nodes.Concat(nodes=[*_, last]) | nodes.Add(right=last):
            return _is_written(last)
        case nodes.TemplateData(data=text) | nodes.Const(value=text):
            return text != ""
    return False


def _is_looked_up(node: nodes.Node) -> bool:
    match node:
        case nodes.Getattr(node=owner) | nodes.Getitem(node=owner, arg=nodes.Const()):
            return _is_looked_up(owner)
        case nodes.Call(node=nodes.Getattr(node=owner, attr=name)) if name in _GETTERS:
            arguments = (*node.args, *(keyword.value for keyword in node.kwargs))
            return _is_looked_up(owner) and all(isinstance(each, nodes.Const) for each in arguments)
    return isinstance(node, nodes.Name) and node.name in _GIVEN
