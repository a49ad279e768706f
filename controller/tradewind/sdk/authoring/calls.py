"""A task's call of a function: which arguments its resource holds, and what they all become when it runs."""

from __future__ import annotations

import inspect
import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from tradewind.sdk.authoring.graph import DefinitionError, Result

_EACH = "arguments"  # the one list of `expand_kwargs`
_ABSENT = object()
_LARGEST_SHOWN = 10_000  # characters; a larger constant stays in the file


class Param:
    """Stands for an argument of a `@dag` function, which a run's conf may override."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __repr__(self) -> str:
        return f"{{{{ params[{self.name!r}] }}}}"

    def __bool__(self) -> bool:
        raise DefinitionError(f"{self.name} has no value until the DAG runs; use it inside a task")


class Call:
    def __init__(
        self,
        function: Callable[..., Any],
        args: tuple[Any, ...],
        kwargs: Mapping[str, Any],
        lists: Mapping[str, Any] | None = None,
        each: Any = None,
    ) -> None:
        """`lists` are the arguments of `expand`, and `each` is that of `expand_kwargs`."""
        self.function, self._spreads = function, each is not None
        self._lists = {_EACH: each} if self._spreads else dict(lists or {})
        self._given = {**{f"_{place}": value for place, value in enumerate(args)}, **kwargs}
        self._positions = len(args)
        try:
            signature = inspect.signature(function)
            self.bound = set(signature.bind_partial(*args, **kwargs, **(lists or {})).arguments)
        except TypeError as error:
            raise DefinitionError(f"{function.__name__} cannot take these arguments: {error}") from None

    def results(self) -> Iterator[Result]:
        """Those that it needs."""
        return (part for part in _parts([self._given, self._lists]) if isinstance(part, Result))

    def kwargs(self) -> dict[str, Any]:
        """Its constants and templates, which the controller renders and shows."""
        return {name: it for name, it in self._given.items() if _is_json(it) and len(repr(it)) <= _LARGEST_SHOWN}

    def expand(self) -> dict[str, Any]:
        """A list that is not JSON stays in the file, and its places stand for it."""
        expand: dict[str, Any] = {}
        for name, values in self._lists.items():
            if isinstance(values, (Result, Param)):
                expand[name] = repr(values)
            elif isinstance(values, (list, tuple, range)):
                expand[name] = list(values if _is_json(list(values)) else range(len(values)))
            else:
                raise DefinitionError(f"expand takes a list or a task's result for {name}, not {type(values).__name__}")
        return expand

    def arguments(self, rendered: Mapping[str, Any], context: dict[str, Any]) -> tuple[list[Any], dict[str, Any]]:
        kwargs = {name: rendered[name] if name in rendered else _value(it, context) for name, it in self._given.items()}
        items = {name: self._item(values, context["item"][name], context) for name, values in self._lists.items()}
        args = [kwargs.pop(f"_{place}") for place in range(self._positions)]
        return args, {**kwargs, **(items[_EACH] if self._spreads else items)}

    @staticmethod
    def _item(values: Any, item: Any, context: dict[str, Any]) -> Any:
        if isinstance(values, Result):
            for function in filter(callable, values.steps):
                item = function(item)
            return item
        return item if isinstance(values, Param) or _is_json(list(values)) else _value(values[item], context)


def _value(node: Any, context: dict[str, Any]) -> Any:
    if isinstance(node, Param):
        return context["params"][node.name]
    if isinstance(node, Result):
        return _pulled(node, context["ti"])
    if not any(isinstance(part, (Result, Param)) for part in _parts(node)):
        return node
    if isinstance(node, dict):
        return {key: _value(member, context) for key, member in node.items()}
    members = [_value(member, context) for member in node]
    return type(node)(*members) if hasattr(node, "_fields") else type(node)(members)


def _pulled(result: Result, ti: Any) -> Any:
    task_id, steps = result.task.task_id, list(result.steps)
    if steps and isinstance(steps[0], str):  # which spares loading the other members
        if (value := ti.xcom_pull(task_id, key=(key := steps.pop(0)), default=_ABSENT)) is _ABSENT:
            raise KeyError(f"the result of {task_id} has no {key!r}")
    else:
        value = ti.xcom_pull(task_id)
    for step in steps:
        value = list(map(step, value)) if callable(step) else value[step]
    return value


def _parts(node: Any) -> Iterator[Any]:
    yield node
    if isinstance(node, (dict, list, tuple)):
        for member in node.values() if isinstance(node, dict) else node:
            yield from _parts(member)


def _is_json(node: Any) -> bool:
    """So that it would come back exactly as it is."""
    if type(node) is dict:
        return all(type(key) is str and member is not None and _is_json(member) for key, member in node.items())
    if type(node) is list:
        return all(map(_is_json, node))
    if type(node) is float:
        return math.isfinite(node) and not node.is_integer()  # Kubernetes would make 1.0 an integer
    return type(node) in (str, bool) or (type(node) is int and abs(node) < 2**53)
