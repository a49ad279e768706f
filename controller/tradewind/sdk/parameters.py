"""An operator's parameters: read from its annotations, shown as a JSON Schema, and checked against values."""

from __future__ import annotations

import re
from collections.abc import Mapping
from copy import deepcopy
from functools import cache
from typing import Annotated, Any, ClassVar, NamedTuple, Union, get_args, get_origin, get_type_hints

from tradewind.sdk.errors import FailTask
from tradewind.sdk.parameter_types import (
    UNIONS,
    ConnectionId,
    Matches,
    Mismatch,
    Range,
    Schema,
    ValueType,
    as_json,
    value_type,
)

_REQUIRED = object()


class ParameterError(FailTask):
    """A task gave an operator a wrong parameter, which no retry would mend."""


class NotTemplate(NamedTuple):
    """Marks a parameter that is code, such as SQL: a DAG that puts a template in it is refused with `fix`."""

    fix: str


class WholePath:
    """Marks a path: a task fails if its last template gives nothing, so that `logs/{{ day }}` is never `logs/`."""


class Parameter(NamedTuple):
    attribute: str
    name: str  # as a task writes it, in camelCase
    type: ValueType
    default: Any
    is_connection: bool
    keywords: Schema

    @property
    def required(self) -> bool:
        return self.default is _REQUIRED

    @property
    def schema(self) -> Schema:
        if self.default is None:  # kubectl drops a null default, so the type says it
            return self.keywords | _or_null(self.type.schema)
        return self.keywords | self.type.schema | ({} if self.required else {"default": as_json(self.default)})


@cache
def parameters_of(operator: type) -> tuple[Parameter, ...]:
    """Each annotated attribute, a base class's first, that is not private or a ClassVar."""
    found = []
    for attribute, annotation in get_type_hints(operator, include_extras=True).items():
        if not attribute.startswith("_") and ClassVar not in (annotation, get_origin(annotation)):
            try:
                found.append(_parameter(attribute, annotation, getattr(operator, attribute, _REQUIRED)))
            except TypeError as error:
                raise TypeError(f"{operator.__name__}.{attribute}: {error}") from None
    return tuple(found)


def json_schema(operator: type) -> Schema:
    parameters = parameters_of(operator)
    required = [parameter.name for parameter in parameters if parameter.required]
    return {
        "type": "object",
        "additionalProperties": False,
        **({"required": required} if required else {}),
        "properties": {parameter.name: parameter.schema for parameter in parameters},
    }


def converted(operator: type, values: Mapping[str, Any]) -> dict[str, Any]:
    """The value of each attribute, from values by name. A null stands for the default. Every fault is named at once."""
    parameters = {parameter.name: parameter for parameter in parameters_of(operator)}
    faults = [_unknown(name, list(parameters)) for name in values if name not in parameters]
    attributes = {}
    for name, parameter in parameters.items():
        if values.get(name) is None and parameter.required:
            faults.append(f"{name} is required")
            continue
        value = deepcopy(parameter.default) if values.get(name) is None else values[name]
        try:
            attributes[parameter.attribute] = None if value is None else parameter.type.convert(value)
        except Mismatch as mismatch:
            faults.append(f"{name}{mismatch.place} must be {mismatch.wanted}")
    if faults:
        raise ParameterError(f"{operator.__name__}: {'; '.join(faults)}")
    return attributes


def camel_case(attribute: str) -> str:
    """A trailing underscore is dropped, so that `from_` can be written `from`."""
    return re.sub(r"_+(.?)", lambda match: match[1].upper(), attribute)


def _parameter(attribute: str, annotation: Any, default: Any) -> Parameter:
    annotation, *marks = _with_marks(annotation)
    if get_origin(annotation) in UNIONS and type(None) in get_args(annotation):
        others = tuple(each for each in get_args(annotation) if each is not type(None))
        annotation, *marks = (*_with_marks(Union[others]), *marks)
        if default not in (None, _REQUIRED):
            raise TypeError("a parameter that may be None must default to None, since null stands for the default")
        default = None
    if annotation is not ConnectionId and _mentions_connection(annotation):
        raise TypeError("a ConnectionId cannot be part of another type; give each connection a parameter")
    kind, keywords = value_type(annotation), Schema()
    for mark in marks:
        if isinstance(mark, str):
            keywords["description"] = mark
        elif isinstance(mark, NotTemplate):
            keywords |= {"x-template": False, "x-template-fix": mark.fix}
        elif isinstance(mark, WholePath):
            keywords["x-whole-path"] = True
        elif isinstance(mark, (Range, Matches)):
            kind = mark.narrow(kind)
        else:
            raise TypeError(f"{mark!r} is not a description, Range, Matches, NotTemplate or WholePath")
    if default not in (None, _REQUIRED):
        try:
            kind.convert(default)
        except Mismatch as mismatch:
            raise TypeError(f"the default{mismatch.place} must be {mismatch.wanted}") from None
    return Parameter(attribute, camel_case(attribute), kind, default, annotation is ConnectionId, keywords)


def _with_marks(annotation: Any) -> tuple[Any, ...]:
    return get_args(annotation) if get_origin(annotation) is Annotated else (annotation,)


def _mentions_connection(annotation: Any) -> bool:
    return annotation is ConnectionId or any(map(_mentions_connection, get_args(annotation)))


def _or_null(schema: Schema) -> Schema:
    if "type" in schema:
        types = schema["type"] if isinstance(schema["type"], list) else [schema["type"]]
        return schema | {"type": [*types, "null"]}
    return {"anyOf": [schema, {"type": "null"}]} if schema else {}


def _unknown(name: str, known: list[str]) -> str:
    from difflib import get_close_matches

    close = get_close_matches(name, known, n=1)
    hint = f"did you mean {close[0]!r}?" if close else f"it has {', '.join(known) or 'none'}"
    return f"there is no parameter {name!r} ({hint})"
