"""Airflow pastes a template's values into a script as code. Here only the file's own texts are code."""

import re

from jinja2 import nodes

from tradewind.importer.conversion import Conversion
from tradewind.importer.loader import Json
from tradewind.importer.placeholders import Placeholder, Script
from tradewind.importer.templates import filtered
from tradewind.templating.macros import DATE_FILTERS
from tradewind.templating.names import RUN_NAMES
from tradewind.templating.shell.positions import BARE_TEXT, Quoting, Rule
from tradewind.templating.syntax import parse, sole_expression

_ONE_WORD_NAMES = {"run_id", "task_instance_key_str", *DATE_FILTERS, *(it for it in RUN_NAMES if "_ds" in it)}
_ONE_WORD_ATTRIBUTES = {"dag_id", "task_id", "run_id", "try_number", "map_index", "year", "month", "day", "hour"}
_STORED = {"var", "conn"}  # no trigger can set these

# What makes the shell read a pasted text in another way than it reads a value, in each place.
_BEYOND_WORDS = re.compile(r"[$`;&|<>(){}\[~#\n]")
_IN_QUOTES = {
    Quoting.DOUBLE: re.compile(r'[$`\\"]'),
    Quoting.SINGLE: re.compile("'"),
    Quoting.ANSI: re.compile(r"['\\]"),
}
_BEYOND_A_WORD = re.compile(r"[^\w./:@%+,=-]")
_BEYOND_PLAIN_TEXT = re.compile(r"^-|^$|[^\w./:@%+,=-]", re.ASCII)
_BEYOND_AN_INTEGER = re.compile(r"^(?!-?[0-9]+$)")


def for_bash(conversion: Conversion, task: Json, source: str) -> str:
    script = Script(conversion, task, source)
    for tag in script.placeholders():
        if tag.prints_a_block:
            continue
        if tag.sources:
            _keep_as_data(conversion, tag)
        elif not _is_same_as_a_value(tag):
            tag.part.source = filtered(tag.part.source, tag.expression, "raw")
    return str(script)


def for_a_container(conversion: Conversion, task: Json, source: str) -> tuple[str, dict[str, str]]:
    """Gives the script and its variables. Unlike a `bash`, a container's argument takes a value as it is."""
    script = Script(conversion, task, source)
    names: dict[str, str] = {}
    for tag in script.placeholders():
        if not tag.sources or tag.prints_a_block:
            continue
        printed, position = tag.part.source.rstrip(), tag.position
        if tag.part.branches or tag.sources & script.local or position.rule is not Rule.ANY or position.takes:
            conversion.refuse(f"its Pod's shell would run {printed} as code; pass that value in env_vars", task)
            continue
        if _must_be_code(tag) or any(_is_read(tag, text) for text in (*tag.known, *tag.ingredients)):
            conversion.lose("pasted_code", task, printed)
        name = names.setdefault(printed, f"SCRIPT_VALUE_{len(names) + 1}")
        tag.part.source = f"${{{name}}}" if _splits(tag) else position.quoting.value % name
        conversion.note("values reach its Pod's script in variables, so the shell does not run them as code", task)
    return str(script), {name: printed for printed, name in names.items()}


def _keep_as_data(conversion: Conversion, tag: Placeholder) -> None:
    task, printed, filters = tag.script.task, tag.part.source.rstrip(), []
    splits = _splits(tag) or (tag.is_code and tag.is_bare)
    if _must_be_code(tag) and tag.known:
        filters, splits = [f"code({_listed(tag.known)}, only=true)"], False
        tag.part.shell = tag.known[-1]
        conversion.note("a value that its script runs as code may only be one that the file gives", task)
    elif _must_be_code(tag):
        conversion.lose("pasted_code", task, printed)
    elif _is_one_word(tag):
        return
    else:
        escaped = set() if splits else _drop_escaping(tag)
        if code := [text for text in tag.known if _is_read(tag, text) and escaped.isdisjoint(text)]:
            filters = [f"code({_listed(code)})"]
        elif not (tag.known or escaped) and any(_is_read(tag, text) for text in tag.ingredients if text):
            conversion.lose("pasted_code", task, printed)
        conversion.note("the shell does not evaluate `$`, `;` and the like in a value that its script is given", task)
    if filters := filters + ["words"] * splits:
        tag.part.source = filtered(tag.part.source, tag.expression, " | ".join(filters))


def _must_be_code(tag: Placeholder) -> bool:
    """A Variable may name a program, as in `{{ var.value.dbt }} run`, since it needs no evaluation for that."""
    return tag.is_code and (tag.is_a_whole_command or bool(tag.position.takes) or not tag.sources <= _STORED)


def _splits(tag: Placeholder) -> bool:
    """A part of a word, as in `--day={{ v }}`, does so only if the template itself puts blanks or quotes in it."""
    is_quoted = "tojson" in tag.part.source or any(set(text) & set(" '\"") for text in tag.ingredients)
    return tag.is_an_argument and (tag.is_a_whole_word or is_quoted)


def _is_read(tag: Placeholder, text: str) -> bool:
    """Whether pasting the text in this place does more than passing it as a value does."""
    position = tag.position
    if position.rule in (Rule.ARITHMETIC, Rule.INTEGER):
        return bool(_BEYOND_AN_INTEGER.search(text))
    if position.rule is not Rule.ANY or position.takes:
        return bool(_BEYOND_PLAIN_TEXT.search(text))
    if not tag.is_bare:
        return bool(_IN_QUOTES[position.quoting].search(text))
    if _splits(tag):
        return bool(_BEYOND_WORDS.search(text))
    return bool(_BEYOND_A_WORD.search(text)) if text else tag.is_a_whole_word


def _drop_escaping(tag: Placeholder) -> set[str]:
    """A `| replace` that escapes a sign for the shell would now leave its backslash in the value. Gives those signs."""
    signs = set()
    while isinstance(last := tag.expression, nodes.Filter) and last.name == "replace":
        sign, escape, *_ = (*(it.value if isinstance(it, nodes.Const) else "" for it in last.args), "", "")
        escapes = ("'\\''", "'\"'\"'") if tag.position.quoting is Quoting.SINGLE else (f"\\{sign}",)
        head, tail = tag.part.source.rpartition("|")[0], tag.part.source.rpartition(")")[2]
        if not (tag.position.rule is Rule.ANY and escape in escapes and sign != "|" and _is_read(tag, sign)):
            break
        signs.add(sign)
        tag.part.source = head.rstrip() + tail
        tag.expression = sole_expression(parse(tag.part.source.rstrip())) or last
    return signs


def _is_same_as_a_value(tag: Placeholder) -> bool:
    """Whether quoting changes nothing, for a placeholder whose value only the file's author sets."""
    position = tag.position
    if _is_one_word(tag):
        return position.rule in (Rule.ANY, Rule.EVALUATED, Rule.VERBATIM)
    is_quoted = position.quoting is not Quoting.BARE and position.rule is Rule.ANY and not position.takes
    return is_quoted and not any(_is_read(tag, text) for text in (*tag.known, *tag.ingredients))


def _is_one_word(tag: Placeholder) -> bool:
    match tag.expression:
        case nodes.Name(name=name):
            return name in _ONE_WORD_NAMES or bool(BARE_TEXT.fullmatch(str(tag.script.macros.get(name, ""))))
        case nodes.Filter(name=name):
            return name in ("int", "length", *DATE_FILTERS)
        case nodes.Call(node=nodes.Getattr(attr="strftime"), args=[nodes.Const(value=str(pattern))]):
            return bool(re.fullmatch(r"(%[YymdHMSjs]|[\w./:-])+", pattern))
        case nodes.Call(node=nodes.Getattr(attr=name)):
            return name in ("ds_add", "isoformat")
        case nodes.Getattr(node=nodes.Name(name=owner), attr=name):
            return owner not in ("params", "item") and name in _ONE_WORD_ATTRIBUTES
    return False


def _listed(texts: list[str]) -> str:
    return ", ".join(map(repr, texts))
