"""Joins the author's text and the values into a script, passing all but plain values in environment variables."""

import re
from collections.abc import Sequence
from functools import cache

from tradewind.templating.limits import MAX_SHELL_VALUES, cached_by_source, over_limit
from tradewind.templating.outputs import Piece, TemplateError, Text
from tradewind.templating.shell.commands import find_positions
from tradewind.templating.shell.positions import HOLE, QUOTED_TEXT, Position, Rule, Spelling

_INTEGER = re.compile(r"-?[0-9]+")
_TRUSTED = "; if the value is trusted, write `| raw`"
_NOT_AN_INTEGER = (
    "the shell evaluates a value here as arithmetic, and this one is not an integer",
    "write `| int`; for the key of an associative array, assign it to a shell variable first",
)
_REFUSALS = {
    Rule.ARITHMETIC: _NOT_AN_INTEGER,
    Rule.INTEGER: _NOT_AN_INTEGER,
    Rule.EVALUATED: (
        "a shell evaluates this text a second time, and the value is not plain text",
        "assign it to a shell variable, and let the evaluated text refer to that; "
        """with `sh -c`, pass it as an argument: bash -c 'echo "$1"' _ {{ v }}""",
    ),
    Rule.REMOTE: (
        "ssh hands its arguments to another shell, and this value is not plain text, or looks like an option",
        """quote it for that shell: ssh host "load $(printf %q {{ v }})"; or send it as input""",
    ),
    Rule.VERBATIM: (
        "a quoted here-document can hold only a plain value that does not end it",
        "take the quotes off the delimiter, or pass the value in `env`",
    ),
    Rule.DELIMITER: ("a value cannot be the delimiter of a here-document", "use a fixed word"),
    Rule.NAME: ("a value cannot name a shell variable", "use a fixed name"),
    Rule.ESCAPED_IN_BACKTICKS: ("a value cannot follow `$` or a backslash inside backticks", "use $(...)"),
}
_NEVER = (Rule.DELIMITER, Rule.NAME, Rule.ESCAPED_IN_BACKTICKS)


def check_positions(pieces: Sequence[Piece]) -> None:
    """Refuses a script that has a value where none could be safe."""
    _, values, positions = _scan(pieces)
    for value, position in zip(values, positions, strict=True):
        if position.rule in _NEVER:
            raise _refusal(position, value)


def assemble(pieces: Sequence[Piece], first_number: int, *, controls_flow: bool) -> tuple[Text, dict[str, Text]]:
    """Gives the script and its variables. `controls_flow` says that a secret had a part in choosing the pieces."""
    if any(HOLE in piece.text for piece in pieces):
        raise TemplateError("a value holds a NUL character, which no shell can take", fix="pass it through `| tojson`")
    texts, values, positions = _scan(pieces)
    sensitive = controls_flow or any(piece.code and piece.sensitive for piece in pieces)
    names: dict[Text, str] = {}

    @cache
    def is_reserved(spelling: Spelling) -> bool:
        fill = (values[index].text for index in range(spelling.first_hole, len(values)))
        return re.sub(HOLE, lambda _: next(fill), spelling.text) in spelling.reserved

    script = []
    for text, value, position in zip(texts, values, positions, strict=False):
        fits = _fits(value.text, position) and not any(map(is_reserved, position.spellings))
        if not _allowed(value.text, position, fits=fits):
            raise _refusal(position, value)
        if fits and (not value.sensitive or position.rule is Rule.VERBATIM):
            written = value.text
            sensitive |= value.sensitive
        else:
            passed = Text(position.gives + value.text, value.sensitive or controls_flow)
            written = position.quoting.value % names.setdefault(passed, f"TRADEWIND_VALUE_{first_number + len(names)}")
        if position.rule is Rule.ARITHMETIC and value.text.startswith("-"):
            written = f"({written})"  # or `x-` and `-1` would make `x--1`, and `${x:` and `-1` a default
        script += [text.removesuffix(position.takes), written]
    if len(names) > MAX_SHELL_VALUES:
        raise over_limit("the number of values that the script needs variables for", f"{MAX_SHELL_VALUES:,}")
    return Text("".join(script) + texts[-1], sensitive), {name: passed for passed, name in names.items()}


def _fits(value: str, position: Position) -> bool:
    """Whether the value means the same if it is written straight into the script."""
    if position.rule is Rule.ARITHMETIC or (position.rule is Rule.VERBATIM and not value):
        return True
    return all(plain.fullmatch(value) for plain in position.plain)


def _allowed(value: str, position: Position, *, fits: bool) -> bool:
    match position.rule:
        case Rule.ARITHMETIC | Rule.INTEGER:
            return not position.takes and _INTEGER.fullmatch(value) is not None
        case Rule.EVALUATED:
            return not position.takes and QUOTED_TEXT.fullmatch(value) is not None
        case Rule.REMOTE:  # an option such as -oProxyCommand runs a command here
            return not position.takes and QUOTED_TEXT.fullmatch(value) is not None and not value.startswith("-")
        case Rule.VERBATIM:
            return fits
        case rule:
            return rule is Rule.ANY


def _refusal(position: Position, value: Piece) -> TemplateError:
    message, fix = _REFUSALS[position.rule]
    return TemplateError(message, fix=fix + _TRUSTED, line=value.line)


def _scan(pieces: Sequence[Piece]) -> tuple[list[str], list[Piece], list[Position]]:
    """The stretches of script, the values between them, and where each value stands."""
    script = "".join(piece.text if piece.code else HOLE for piece in pieces)
    values = [piece for piece in pieces if not piece.code]
    return script.split(HOLE), values, _positions(script) if values else []


@cached_by_source
def _positions(script: str) -> list[Position]:
    try:
        positions = find_positions(script)
    except RecursionError:
        raise TemplateError("the script is nested too deeply", fix="simplify it") from None
    assert len(positions) == script.count(HOLE)
    return positions
