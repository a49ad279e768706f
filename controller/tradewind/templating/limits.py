"""What a template may cost."""

from collections.abc import Callable
from functools import lru_cache
from typing import TypeVar

from tradewind.templating.outputs import TemplateError

MIB = 1024 * 1024

MAX_SOURCE = MIB  # characters
MAX_TOKENS = 10_000
MAX_DEPTH = 64
MAX_FIELD = MIB  # bytes
MAX_RENDERING = 8 * MIB  # characters in all the fields, values and secrets of one rendering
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
