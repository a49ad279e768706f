"""The Jinja environment that templates run in."""

from collections.abc import Callable, Iterator
from functools import partial, wraps
from typing import Any

import jinja2
from jinja2 import nodes
from jinja2.runtime import Context
from jinja2.sandbox import SandboxedEnvironment

from tradewind.templating.instrument import HOOKS, instrument, scope_of
from tradewind.templating.macros import DATE_FILTERS, raw
from tradewind.templating.outputs import splice
from tradewind.templating.shell.filters import code, words
from tradewind.templating.views import Undefined

_MUTATORS = ("add", "append", "clear", "extend", "insert", "pop", "remove", "reverse", "setdefault", "sort", "update")


def _eager(lazy: Callable[..., Any]) -> Callable[..., Iterator[Any]]:
    """A lazy filter would read a secret later than the expression that is watched for it."""

    @wraps(lazy)
    def eager(*args: Any, **kwargs: Any) -> Iterator[Any]:
        return iter(list(lazy(*args, **kwargs)))

    return eager


class Sandbox(SandboxedEnvironment):
    concat = staticmethod(splice)

    def __init__(self) -> None:
        super().__init__(undefined=Undefined, optimized=False, cache_size=0)
        self.filters.update(DATE_FILTERS, raw=raw, words=words, code=code, **HOOKS)
        self.filters.update(
            {name: _eager(self.filters[name]) for name in ("map", "selectattr", "rejectattr", "unique")}
        )

    def build(self, tree: nodes.Template) -> jinja2.Template:
        return self.from_string(instrument(tree).set_environment(self))  # type: ignore[arg-type]

    def call(self, context: Context, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        taint = scope_of(context).taint
        if _mutates(function):
            taint.mutate()
        return taint.follow(partial(super().call, context, function, *args, **kwargs))


def _mutates(function: Any) -> bool:
    if getattr(function, "__name__", None) not in _MUTATORS:
        return False
    owner = getattr(function, "__self__", None)  # None in `dict.update(mapping)`
    return owner is None or isinstance(owner, list | dict | set)


SANDBOX = Sandbox()
