"""A task's `expand`: the lists over which it fans out."""

import math
from typing import Annotated, Any

from pydantic import AfterValidator, Field, PlainValidator, WithJsonSchema

from tradewind.resources.fields import SHORT_FORM, TYPE_NAME
from tradewind.scheduling.errors import RuleError, shown

MAX_FAN_OUT = 10_000


def _list_or_template(value: object) -> list[Any] | str:
    if not isinstance(value, list | str):
        raise RuleError("must be a list or a template", 'write it as [a, b], or as "{{ ... }}" in quotes')
    return value


def _checked(expand: dict[str, list[Any] | str]) -> dict[str, list[Any] | str]:
    for name in expand:
        if name in ("true", "false"):
            raise RuleError(f"{name} is what kubectl makes of an unquoted y, n, on, off, yes or no", "quote the name")
        if not name.isidentifier() or name.startswith("_"):
            raise RuleError(f"{shown(name)} cannot follow `item.`", "use a letter, then letters, digits and _")
    size = math.prod(len(values) or 1 for values in expand.values() if isinstance(values, list))
    if size > MAX_FAN_OUT:
        raise RuleError(f"makes {size:,} tasks, over the limit of {MAX_FAN_OUT:,}", "give each task a batch of items")
    return expand


_Values = Annotated[
    list[Any] | str,
    PlainValidator(_list_or_template),
    WithJsonSchema({"type": "array", "maxItems": MAX_FAN_OUT, TYPE_NAME: "list or template", SHORT_FORM: "template"}),
]
Expand = Annotated[dict[str, _Values], Field(min_length=1, max_length=32), AfterValidator(_checked)]
