"""The error for input that breaks a rule, and help with wording it."""

import difflib
import heapq
from collections.abc import Iterable
from itertools import takewhile
from operator import eq

_MAX_SHOWN = 80
_SHORTLIST = 20


class RuleError(ValueError):
    """What is wrong, and what to do about it."""

    def __init__(self, message: str, fix: str) -> None:
        super().__init__(message, fix)
        self.message = message
        self.fix = fix

    def __str__(self) -> str:
        return f"{self.message}; {self.fix}"


def shown(value: object) -> str:
    """A user's value, quoted and short enough for a message."""
    text = repr(value)
    return text if len(text) <= _MAX_SHOWN else f"{text[:_MAX_SHOWN]}..."


def did_you_mean(name: str, known: Iterable[str]) -> str | None:
    """A question that suggests the known name most like `name`, if any is close."""
    wanted = name[:_MAX_SHOWN].lower()

    def shared_ends(candidate: str) -> int:
        lowered = candidate.lower()
        return _shared_start(wanted, lowered) + _shared_start(wanted[::-1], lowered[::-1])

    # difflib is too slow for thousands of names, and a slip leaves a name's start or end intact.
    shortlist = {each[:_MAX_SHOWN].lower(): each for each in heapq.nlargest(_SHORTLIST, known, key=shared_ends)}
    matches = difflib.get_close_matches(wanted, shortlist, n=1)
    return f"did you mean {shortlist[matches[0]]!r}?" if matches else None


def _shared_start(one: str, other: str) -> int:
    return sum(takewhile(bool, map(eq, one, other)))
