"""A spec to its model, with Pydantic's errors put in plain words."""

from collections.abc import Collection
from functools import reduce
from operator import getitem
from typing import Any, TypeVar, cast, get_args

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from tradewind.definition.problems import MAX_PROBLEMS, FieldPath, Invalid, Problem
from tradewind.definition.runs import task_matcher
from tradewind.definition.unknown_fields import did_you_mean, explain_unknown
from tradewind.resources.backfill import BackfillSpec
from tradewind.resources.fields import NOT_TEMPLATED, PATTERNS_IN_WORDS, Model, looks_templated
from tradewind.resources.kinds import KINDS
from tradewind.scheduling.errors import RuleError

M = TypeVar("M", bound=Model)

_EXPECTED = {
    "int_type": ("a whole number", "write digits, without quotes"),
    "bool_type": ("true or false", "write true or false, without quotes"),
    "list_type": ("a list", "write it as [a, b], or begin each item with '- '"),
    "dict_type": ("a map", "write it as {key: value}"),
    "model_type": ("a map", "write it as {key: value}, or as {} if it has no settings"),
}
_FOUND = {bool: "a boolean", int: "a number", float: "a number", str: "text", list: "a list", dict: "a map"}


def parse_spec(kind: str, spec: Any) -> Any:
    """Return the spec as its kind's model, or raise `Invalid`."""
    parsed = parse_model(KINDS[kind].spec, {} if spec is None else spec, ("spec",))
    if isinstance(parsed, BackfillSpec) and parsed.task_regex is not None:
        task_matcher(parsed.task_regex)
    return parsed


def parse_model(model: type[M], data: Any, path: FieldPath) -> M:
    try:
        return model.model_validate(data, by_alias=True, by_name=False)
    except ValidationError as invalid:
        errors = invalid.errors(include_url=False)[: MAX_PROBLEMS + 1]
        raise Invalid(Problem((*path, *error["loc"]), *_explain(model, data, error)) for error in errors) from None


def _explain(root: type[Model], data: Any, error: ErrorDetails) -> tuple[str, str]:
    """The message and the fix. Neither holds the value, which may be a secret."""
    kind, value, context = error["type"], error["input"], error.get("ctx", {})
    match kind:
        case "value_error" if isinstance(cause := context["error"], RuleError):
            return cause.message, cause.fix
        case "extra_forbidden":
            parent = error["loc"][:-1]
            return explain_unknown(_model_at(root, parent), str(error["loc"][-1]), _fields_at(data, parent))
        case "string_pattern_mismatch" | "literal_error" | "int_type" | "bool_type" if looks_templated(value):
            return NOT_TEMPLATED
        case "missing":
            return "is required", "add it"
        case "string_type" if isinstance(value, int | float):
            return f"must be text, but YAML reads it as {_FOUND[type(value)]}", "quote it"
        case "string_type" if value is None:
            return "must be text, but has no value", 'write "" for empty text'
        case "string_type":
            return f"must be text, not {_FOUND.get(type(value), 'another type')}", _text_shape(error["loc"])
        case _ if kind in _EXPECTED:
            expected, fix = _EXPECTED[kind]
            return f"must be {expected}, not {_FOUND.get(type(value), 'null')}", fix
        case "literal_error":
            choices = context["expected"].replace(" or ", ", ").replace("'", "").split(", ")
            return f"must be one of {', '.join(choices)}", did_you_mean(str(value), choices) or "choose one of them"
        case "string_pattern_mismatch":
            return "is not allowed as written", PATTERNS_IN_WORDS[context["pattern"]]
        case "string_too_long":
            return f"is longer than the limit of {context['max_length']:,} characters", "shorten it"
        case "too_long":
            return f"has more than the limit of {context['max_length']:,} entries", "split it up or remove some"
        case "too_short" | "string_too_short":
            return "must not be empty", "fill it in"
        case _:
            return error["msg"].replace("Input should", "must"), "change the value"


def _text_shape(path: FieldPath) -> str:
    name = next(step for step in reversed(path) if isinstance(step, str))
    shape = '["...", "..."]' if isinstance(path[-1], int) else '"..."'
    return f"write it as {name}: {shape}"


def _fields_at(data: Any, path: FieldPath) -> Collection[str]:
    try:
        return cast(dict[str, Any], reduce(getitem, path, data))
    except (LookupError, TypeError):  # a short form lies on the way
        return ()


def _model_at(model: type[Model], path: FieldPath) -> type[Model]:
    for step in path:
        if isinstance(step, str):
            field = next(field for field in model.model_fields.values() if field.alias == step)
            [model] = _models_in(field.annotation)
    return model


def _models_in(annotation: Any) -> list[type[Model]]:
    if isinstance(annotation, type) and issubclass(annotation, Model):
        return [annotation]
    return [model for argument in get_args(annotation) for model in _models_in(argument)]
