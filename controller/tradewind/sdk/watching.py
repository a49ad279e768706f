"""The context of a task that has a `cache`. The controller hears of each part that is read, for the key."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Callable, Iterator, Mapping
from types import SimpleNamespace

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_WHOLE = "*"
_NOT_GIVEN = ("outlet_events", "state")  # the first is for writing, and the second reports its own reads


def fingerprint(described: Mapping[str, Any], path: str) -> str:
    """Of one part of a context as the task API gives it, such as `ds` or `ti.try_number`."""
    name, _, attribute = path.partition(".")
    value = {**described["run"], **described, **described["extra"], _WHOLE: described}.get(name)
    text = json.dumps(value.get(attribute) if attribute and isinstance(value, dict) else value)
    return hashlib.sha256(text.encode()).hexdigest()


class WatchedContext(dict):  # type: ignore[type-arg]
    def __init__(self, context: dict[str, Any], report: Callable[[str], object]) -> None:
        told: set[str] = set()

        def note(path: str) -> None:
            if path not in told:
                report(path)  # at once, since this may be a child process
                told.add(path)

        self._note, self._parts = note, {name for name, it in context.items() if isinstance(it, SimpleNamespace)}
        super().__init__(context)
        for name in self._parts:
            self[name] = _watched(context[name], name.replace("task_instance", "ti"), note)

    def __getitem__(self, name: str) -> Any:
        if name not in self._parts and name not in _NOT_GIVEN:
            self._note(str(name))
        return super().__getitem__(name)

    def get(self, name: str, default: Any = None) -> Any:
        return self[name] if name in self else default  # noqa: SIM401

    def __iter__(self) -> Iterator[str]:
        return super().__iter__()  # overriding it makes `{**context}` go through `__getitem__`


def _reading_all(name: str) -> Callable[..., Any]:
    def method(self: WatchedContext, *arguments: Any) -> Any:
        self._note(_WHOLE)
        return getattr(dict, name)(self, *arguments)

    return method


for _name in ("items", "values", "copy", "pop", "popitem", "setdefault", "__repr__", "__eq__", "__or__", "__ror__"):
    setattr(WatchedContext, _name, _reading_all(_name))


def _watched(part: SimpleNamespace, path: str, note: Callable[[str], None]) -> Any:
    class Watched(type(part)):  # type: ignore[misc]
        def __getattribute__(self, name: str) -> Any:
            if name in vars(part) or name == "__dict__":
                note(path if name == "__dict__" else f"{path}.{name}")
            return super().__getattribute__(name)

        def __repr__(self) -> str:
            note(path)
            return repr(part)

    return Watched(**vars(part))
