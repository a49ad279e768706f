"""An operator's `params` or a fan-out's `item`, as templates read them."""

from collections.abc import Iterator, Mapping
from typing import Any

from tradewind.templating.inputs import Arguments
from tradewind.templating.taint import Taint


class Params(dict[str, Any]):
    """Reading a sensitive value counts as reading a secret. Whatever gets round these methods finds only a mask."""

    def __init__(self, arguments: Arguments, taint: Taint) -> None:
        super().__init__(arguments.masked())
        self._arguments, self._taint = arguments, taint

    def __getitem__(self, name: str) -> Any:
        if name not in self._arguments.sensitive:
            return super().__getitem__(name)
        self._taint.read(self._arguments.secrets)
        return self._arguments.values[name]

    def __iter__(self) -> Iterator[str]:
        return super().__iter__()  # overriding it makes `dict(params)` go through `__getitem__`

    def __repr__(self) -> str:
        return repr(self.copy())

    def get(self, name: str, default: Any = None) -> Any:
        return self[name] if name in self else default  # noqa: SIM401

    def copy(self) -> dict[str, Any]:
        return {name: self[name] for name in self}

    def items(self) -> Any:
        return self.copy().items()

    def values(self) -> Any:
        return self.copy().values()


def params_of(arguments: Arguments, taint: Taint) -> Mapping[str, Any]:
    return Params(arguments, taint) if arguments.sensitive else dict(arguments.values)
