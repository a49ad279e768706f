"""What task code imports. It needs only Python 3.9 and its standard library.

Every Python task pays for what this package imports, so `typing`, `dataclasses` and their like are kept off that path.
"""

from tradewind.sdk.context import Connection, Variable, get_context
from tradewind.sdk.errors import Defer, FailTask, NotFound, SkipTask, TaskApiError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tradewind.sdk.operator import BaseHook, BaseOperator, Context
    from tradewind.sdk.parameter_types import ConnectionId, Matches, Range
    from tradewind.sdk.parameters import NotTemplate, ParameterError, WholePath
else:
    _FOR_OPERATORS = {
        "operator": ("BaseHook", "BaseOperator", "Context"),
        "parameter_types": ("ConnectionId", "Matches", "Range"),
        "parameters": ("NotTemplate", "ParameterError", "WholePath"),
    }

    def __getattr__(name):
        from importlib import import_module

        for module, names in _FOR_OPERATORS.items():
            if name in names:
                return getattr(import_module(f"{__name__}.{module}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


__all__ = [
    "BaseHook",
    "BaseOperator",
    "Connection",
    "ConnectionId",
    "Context",
    "Defer",
    "FailTask",
    "Matches",
    "NotFound",
    "NotTemplate",
    "ParameterError",
    "Range",
    "SkipTask",
    "TaskApiError",
    "Variable",
    "WholePath",
    "get_context",
]
