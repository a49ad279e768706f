"""Users' regular expressions, which RE2 matches in linear time."""

from collections.abc import Callable

import re2

from tradewind.scheduling.errors import RuleError

_QUIET = re2.Options()
_QUIET.log_errors = False


def searcher(pattern: str) -> Callable[[str], bool]:
    """Tells whether a text holds a match. Raises `RuleError`."""
    try:
        compiled = re2.compile(pattern, _QUIET)
    except (re2.error, UnicodeEncodeError):
        raise RuleError("is not an RE2 regular expression", "check it; RE2 has no lookaround or \\1") from None
    return lambda text: compiled.search(text) is not None
