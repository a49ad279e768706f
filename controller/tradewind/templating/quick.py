"""Decides what may be rendered in the controller's own process.

The allowed syntax has no loops or macros, so each node runs at most once. Each allowed operation costs at most a
constant times what it first pays to the budget. Anything else raises `TooCostly`, and goes to a worker.
"""

from collections.abc import Callable
from datetime import date, datetime, timedelta
from types import BuiltinMethodType, MethodType
from typing import Any

import jinja2
from dateutil.relativedelta import relativedelta
from jinja2 import nodes, pass_context
from jinja2.runtime import Context

from tradewind.templating.instrument import scope_of
from tradewind.templating.limits import FREE, SHORT_SOURCE, Budget, TooCostly, cached_by_source
from tradewind.templating.macros import DATE_FILTERS, QUICK_FUNCTIONS
from tradewind.templating.outputs import TemplateError
from tradewind.templating.sandbox import SANDBOX, Sandbox
from tradewind.templating.syntax import parse


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_MAX_TOKENS = 600
_NODE = 200  # the cost of compiling and running one
_NODES = _words("""Output TemplateData If Assign Name Const List Tuple Dict Pair Getattr Getitem Slice Call Keyword
    Filter Test CondExpr And Or Not Compare Operand Concat Add Sub Mul Div FloorDiv Mod Neg Pos""")
_TESTS = _words("defined undefined none boolean true false integer float number string mapping sequence iterable")
_FREE_FILTERS = _words("default d length count first last")
_PAID_FILTERS = {*DATE_FILTERS} | _words(
    "raw code words string int float abs lower upper capitalize trim replace join list tojson urlencode escape e"
)
_TEXT_METHODS = _words("lower upper strip lstrip rstrip replace split rsplit startswith endswith join")
_DATE_METHODS = _words("""strftime isoformat format timestamp date time weekday isoweekday replace astimezone add
    subtract start_of end_of in_timezone in_tz to_date_string to_datetime_string to_time_string to_iso8601_string
    to_rfc3339_string total_seconds in_days in_hours in_minutes in_seconds""")
_FUNCTIONS = (*QUICK_FUNCTIONS, relativedelta, datetime.now, datetime.utcnow, datetime.strptime, datetime.fromisoformat)


def _allowed(node: nodes.Node) -> bool:
    if isinstance(node, nodes.Call | nodes.Filter | nodes.Test) and (node.dyn_args or node.dyn_kwargs):
        return False
    if isinstance(node, nodes.Filter):
        indented = node.name == "tojson" and (node.args or node.kwargs)
        return not indented and (node.name in _FREE_FILTERS or node.name in _PAID_FILTERS)
    if isinstance(node, nodes.Test):
        return node.name in _TESTS
    return type(node).__name__ in _NODES


def _paid(name: str) -> Callable[..., Any]:
    @pass_context
    def paid(context: Context, value: Any, /, *args: Any, **kwargs: Any) -> Any:
        scope_of(context).budget.apply(value, *args, *kwargs.values())
        return SANDBOX.call_filter(name, value, args, kwargs, context=context)

    return paid


class _QuickSandbox(Sandbox):
    intercepted_binops = frozenset({"+", "-", "*", "/", "//", "%"})

    def __init__(self) -> None:
        super().__init__()
        self.filters.update({name: _paid(name) for name in _PAID_FILTERS})

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        repeats_or_pads = operator in "*%" and not all(isinstance(x, int | float | timedelta) for x in (left, right))
        if repeats_or_pads:
            raise TooCostly
        scope_of(context).budget.weigh((left, right))
        return super().call_binop(context, operator, left, right)

    def call(self, context: Context, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        if isinstance(function, jinja2.Undefined):
            return function()  # raises its own error
        is_method = isinstance(function, MethodType | BuiltinMethodType)
        owner, name = (function.__self__, function.__name__) if is_method else (None, "")
        if (isinstance(owner, dict) and name == "get") or (is_method and getattr(function, "__func__", None) in FREE):
            return function(*args, **kwargs)
        if not (
            (isinstance(owner, str) and name in _TEXT_METHODS)
            or (isinstance(owner, date | timedelta) and name in _DATE_METHODS)
            or function in _FUNCTIONS
        ):
            raise TooCostly
        scope_of(context).budget.apply(owner, *args, *kwargs.values())
        return function(*args, **kwargs)


_QUICK_SANDBOX = _QuickSandbox()


@cached_by_source
def _build(source: str) -> tuple[jinja2.Template, int] | None:
    try:
        tree = parse(source, _MAX_TOKENS)
    except TemplateError:
        return None  # perhaps only too long for this process
    found = list(tree.find_all(nodes.Node))
    return (_QUICK_SANDBOX.build(tree), len(found) * _NODE) if all(map(_allowed, found)) else None


def quick_template(source: str, budget: Budget) -> jinja2.Template:
    budget.scan(source)
    built = _build(source) if len(source) <= SHORT_SOURCE else None
    if built is None:
        raise TooCostly
    template, cost = built
    budget.spend(cost)
    return template
