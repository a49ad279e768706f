"""JSON Schema for params and parameters, cut down to what cannot stall the process or reach the network."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextvars import ContextVar
from datetime import datetime
from functools import cache
from itertools import islice
from typing import Any, NamedTuple

import orjson
from jsonschema import Draft202012Validator, FormatChecker, SchemaError, ValidationError, validators
from jsonschema.protocols import Validator
from referencing import Registry, Resource
from referencing.exceptions import Unresolvable

from tradewind.definition.problems import MAX_PROBLEMS, FieldPath, Problem
from tradewind.definition.regexes import searcher
from tradewind.scheduling.errors import RuleError
from tradewind.templating.check import is_whole
from tradewind.templating.structures import sources_in
from tradewind.templating.syntax import is_template

MAX_SCHEMA_BYTES = 32 * 1024
MAX_CHECK_SECONDS = 0.5

# jsonschema evaluates these with a backtracking regex engine, or outside the reach of the time limit.
_REFUSED_KEYWORDS = ("patternProperties", "unevaluatedProperties", "unevaluatedItems")
_REFERENCES = ("$ref", "$dynamicRef", "$recursiveRef")
# A template anywhere inside a value can turn these either way.
_NEED_WHOLE_VALUE = ("enum", "const", "uniqueItems", "contains", "oneOf", "not", "if")
_NO_DOCUMENTS: Registry[Any] = Registry()
_deadline: ContextVar[float] = ContextVar("deadline")

_FORMATS = FormatChecker(("date", "email", "ipv4", "ipv6", "uuid"))
_FORMATS.checks("date-time", ValueError)(
    lambda value: not isinstance(value, str) or bool(datetime.fromisoformat(value))
)


class _OutOfTime(Exception):
    pass


class Misfit(NamedTuple):
    path: FieldPath
    keyword: str
    message: str  # may show the value


def schema_problems(schema: Mapping[str, Any], path: FieldPath) -> list[Problem]:
    if len(orjson.dumps(schema)) > MAX_SCHEMA_BYTES:
        return [Problem(path, "is over the limit of 32 KiB", "shorten it")]
    try:
        _draft(schema).check_schema(dict(schema), format_checker=None)  # type: ignore[call-arg]
    except SchemaError as error:
        message = f"is not valid JSON Schema: {error.message[:200]}"
        return [Problem((*path, *error.absolute_path), message, "see https://json-schema.org")]
    except RecursionError:
        return [Problem(path, "is nested too deeply", "flatten it with $defs and $ref")]
    return list(_unsafe_parts(schema, schema, path))


def misfits(schema: Mapping[str, Any], values: Mapping[str, Any], *, templated: bool = False) -> list[Misfit]:
    """Check `values` against a schema that has no `schema_problems`. Raises `RuleError`.

    With `templated`, report only what would be wrong whatever the templates among the values gave.
    """
    # With `$schema` left in, a reference to the root would return to the unbounded validator.
    root = {key: value for key, value in schema.items() if key != "$schema"}
    validator = _bounded(_draft(schema), templated)(root, registry=_NO_DOCUMENTS, format_checker=_FORMATS)
    _deadline.set(time.thread_time() + MAX_CHECK_SECONDS)
    try:
        return [
            Misfit(tuple(error.absolute_path), str(error.validator), _shortened(_in_words(error)))
            for error in islice(validator.iter_errors(values), MAX_PROBLEMS + 1)
        ]
    except (_OutOfTime, RecursionError):
        message = f"cannot be checked against its schema within {MAX_CHECK_SECONDS} s"
        raise RuleError(message, "make it smaller, or look for a $ref that leads back to itself") from None
    except Exception as error:  # A `$ref` may lead to any part of the document, also one that is no schema.
        raise RuleError(f"its schema cannot be applied: {_shortened(str(error))}", "check each $ref in it") from None


@cache
def _bounded(draft: type[Validator], templated: bool) -> Any:
    keywords = {**draft.VALIDATORS, "pattern": _pattern, "uniqueItems": _unique_items}
    if templated:
        keywords = {name: _sparing_templates(name, check) for name, check in keywords.items()}
    return validators.extend(draft, {name: _in_time(check) for name, check in keywords.items()})  # type: ignore[no-untyped-call]


def _sparing_templates(keyword: str, check: Callable[..., Any]) -> Callable[..., Any]:
    def sparing(validator: Validator, rule: Any, instance: Any, schema: Any) -> Any:
        if isinstance(instance, str):
            unknown = is_template(instance) and (keyword != "type" or is_whole(instance))
        else:
            unknown = keyword in _NEED_WHOLE_VALUE and any(sources_in(instance))
        return () if unknown else check(validator, rule, instance, schema)

    return sparing


def _draft(schema: Mapping[str, Any]) -> type[Validator]:
    named = {"$schema": str(schema.get("$schema"))}
    return validators.validator_for(named, default=Draft202012Validator)


def _unsafe_parts(root: Mapping[str, Any], node: Any, path: FieldPath) -> Iterator[Problem]:
    """Looks at every map, since a `$ref` can make a schema of any."""
    if isinstance(node, list):
        for index, item in enumerate(node):
            yield from _unsafe_parts(root, item, (*path, index))
    elif isinstance(node, dict):
        for key, value in node.items():
            where = (*path, key)
            if key in _REFUSED_KEYWORDS:
                yield Problem(where, "is not supported", "use properties, propertyNames or additionalProperties")
            elif key in ("$schema", "$id") and node is not root:
                yield Problem(where, "is allowed only at the top of the schema", "remove it")
            elif key in _REFERENCES and isinstance(value, str) and not _resolves(root, value):
                yield Problem(where, "must point into this schema", "write it as #/$defs/NAME, and define that")
            elif key == "pattern" and isinstance(value, str):
                yield from _pattern_problems(value, where)
            else:
                yield from _unsafe_parts(root, value, where)


def _resolves(root: Mapping[str, Any], reference: str) -> bool:
    try:
        Registry().resolver_with_root(Resource.opaque(root)).lookup(reference)
    except (Unresolvable, ValueError, TypeError):
        return False
    return reference.startswith("#")


def _pattern_problems(pattern: str, path: FieldPath) -> Iterator[Problem]:
    try:
        searcher(pattern)
    except RuleError as error:
        yield Problem(path, error.message, error.fix)


def _pattern(_validator: Validator, pattern: str, instance: Any, _schema: Any) -> Iterator[ValidationError]:
    if isinstance(instance, str) and not searcher(pattern)(instance):
        yield ValidationError(f"{instance!r} does not match {pattern!r}")


def _unique_items(_validator: Validator, unique: bool, instance: Any, _schema: Any) -> Iterator[ValidationError]:
    """jsonschema's own compares every pair."""
    if unique and isinstance(instance, list):
        distinct = {orjson.dumps(item, option=orjson.OPT_SORT_KEYS) for item in instance}
        if len(distinct) < len(instance):
            yield ValidationError("has the same item twice")


def _in_time(check: Callable[..., Any]) -> Callable[..., Any]:
    def bounded(*arguments: Any) -> Any:
        if time.thread_time() > _deadline.get():
            raise _OutOfTime
        return check(*arguments)

    return bounded


def _in_words(error: ValidationError) -> str:
    """A schema's `x-meaning` says what a value must be, where its pattern would tell a user little."""
    meaning = error.schema.get("x-meaning") if isinstance(error.schema, dict) else None
    return f"must be {meaning}" if meaning else error.message


def _shortened(message: str) -> str:
    return message if len(message) <= 200 else f"{message[:80]} ... {message[-115:]}"
