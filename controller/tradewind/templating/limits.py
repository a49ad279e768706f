"""What a template may cost, and the count of the work that it does in the controller's own process."""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import Any, TypeVar

from tradewind.templating.outputs import TemplateError

MIB = 1024 * 1024

MAX_SOURCE = MIB  # characters
MAX_TOKENS = 10_000
MAX_DEPTH = 64
MAX_FIELD = MIB  # bytes
MAX_RENDERING = 8 * MIB  # characters in all the fields, values and secrets of one rendering
MAX_PULLED = 64 * MIB  # bytes of large results that one rendering reads
MAX_SHELL_VALUES = 1_000
MAX_SECRETS = 10_000
CPU_SECONDS = 2
WALL_SECONDS = 15
MEMORY = 256 * MIB

SHORT_SOURCE = 16 * 1024

T = TypeVar("T")


def over_limit(what: str, limit: str) -> TemplateError:
    return TemplateError(f"{what} is over the limit of {limit}", fix="move this work or data into the task itself")


def cached_by_source(function: Callable[[str], T]) -> Callable[[str], T]:
    """Remembers the answers for many short sources, and for a few long ones."""
    short, long = lru_cache(2048)(function), lru_cache(8)(function)
    return lambda source: short(source) if len(source) <= SHORT_SOURCE else long(source)


# A unit is about the cost of handling one character in C.
QUICK = 400_000
UNLIMITED = math.inf
ITEM = 16  # an item of a list or a mapping
_SCANNED_CHARACTER = 8  # a character that Python code looks at


class TooCostly(BaseException):
    """The template must go to a worker. Not an Exception, which a filter might swallow."""


class Budget:
    def __init__(self, units: float) -> None:
        self.limited = units != UNLIMITED
        self._left = units

    def spend(self, units: int) -> None:
        self._left -= units
        if self._left < 0:
            raise TooCostly

    def scan(self, text: str) -> None:
        self.spend(len(text) * _SCANNED_CHARACTER)

    def weigh(self, value: T) -> T:
        """Pays for one pass over the value."""
        if self.limited:
            self._pay_for(value)
        return value

    def apply(self, subject: Any, *arguments: Any) -> None:
        """Pays for an operation such as `replace`, whose cost can be the product of the sizes that it is given."""
        size = sum(map(self._pay_for, arguments))
        self.spend((self._pay_for(subject) + size) * size)

    def _pay_for(self, value: Any) -> int:
        total, pending = 0, [value]
        while pending:
            item = pending.pop()
            if isinstance(item, str | bytes):
                size = len(item)
            elif isinstance(item, int):
                size = 1 + item.bit_length()
            elif isinstance(item, list | tuple | dict):
                size = ITEM * len(item)
            else:
                size = ITEM
            self.spend(size)
            total += size
            if isinstance(item, list | tuple | dict):
                pending += item
                pending += item.values() if isinstance(item, dict) else ()
        return total


FREE: set[Callable[..., Any]] = set()


def free(method: T) -> T:
    """Marks a method that pays for its own work, so that templates may call it in the controller's process."""
    FREE.add(method)  # type: ignore[arg-type]
    return method
