"""Parts of results that lie in a blob. A template can only pass one on, so any other use of it is an error."""

import json
from typing import Any, NoReturn

from tradewind.sdk.encoding import REFERENCE

_FIXES = {
    "path": ("a file or a folder", "return str(path) for its name, or give the file to a script with `outputs`"),
    "numpy": ("an array", "return array.tolist() for a list"),
    "json": ("past the 1 MiB that a template can read", "return less"),
    "bytes": ("bytes", "return text"),
}


class NotAvailable(Exception):
    """Not a LookupError, which Jinja would take for an undefined name. The message may come from a secret."""

    def __init__(self, message: str, fix: str) -> None:
        super().__init__(message)
        self.fix = fix


def why_opaque(reference: dict[str, Any]) -> NotAvailable:
    what, fix = _FIXES.get(str(reference[REFERENCE]), ("a table", "return a list or a map"))
    return NotAvailable(f"the result is {what}", f"pass it whole in a Python task's kwargs, or {fix}")


class Opaque:
    __slots__ = ("_reference",)

    def __init__(self, reference: dict[str, Any]) -> None:
        self._reference = reference

    def _refuse(self, *_: object) -> NoReturn:
        raise why_opaque(self._reference)

    __repr__ = __iter__ = __len__ = __getitem__ = __contains__ = __eq__ = __int__ = __float__ = _refuse
    __hash__ = object.__hash__


def reference_of(opaque: Opaque) -> dict[str, Any]:
    return opaque._reference


def parse_result(text: str) -> Any:
    if REFERENCE not in text:
        return json.loads(text)
    return json.loads(text, object_hook=lambda members: Opaque(members) if REFERENCE in members else members)
