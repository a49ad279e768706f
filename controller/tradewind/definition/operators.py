"""An operator's spec to an `Operator`, or to everything that is wrong with it."""

import re
from collections.abc import Iterator, Mapping
from functools import cache, lru_cache
from importlib.resources import files
from typing import Any

import orjson

from tradewind.definition import no_effect
from tradewind.definition.arguments import default_problems, defaults_of, names_in_params, parameter_named_by
from tradewind.definition.model import Operator
from tradewind.definition.parse import parse_model
from tradewind.definition.problems import Invalid, Problem
from tradewind.definition.tasks import TaskCompiler
from tradewind.definition.templates import Templates
from tradewind.resources.kinds import KINDS
from tradewind.resources.operator import TaskOperatorSpec
from tradewind.templating.structures import sources_in
from tradewind.templating.syntax import is_template

_PARAMETERS = ("spec", "parameters")
_PROSE = ("description", "docMd", "title", "examples")
# Anything else at the top of the schema is most likely a parameter that belongs under `properties`.
_KEYWORDS = re.compile(
    r"\$.*|x-.*|type|title|description|examples|properties|required|additionalProperties|propertyNames|definitions"
    r"|m(in|ax)Properties|dependen(cies|tRequired|tSchemas)|(all|any|one)Of|not|if|then|else"
)


def compile_operator(kind: str, name: str, spec: Any) -> Operator:
    """Raises `Invalid`, with every problem."""
    parsed = _parsed(kind, {} if spec is None else spec)
    # The bundled ones are on every cluster, and checking a schema loads a library that an idle controller can spare.
    if not (kind == "ClusterTaskOperator" and spec == _bundled_specs().get(name)):
        problems = [*_body_problems(kind, parsed), *_parameter_problems(parsed), *_connection_problems(parsed)]
        if problems:
            raise Invalid(problems)
    return Operator(kind, name, parsed, _essence(spec))


@lru_cache(maxsize=1024)
def restore_operator(kind: str, name: str, essence: bytes) -> Operator:
    """One object serves all the DAGs that call this version."""
    return Operator(kind, name, _parsed(kind, orjson.loads(essence)), essence)


def bundled_operators() -> list[Operator]:
    return [compile_operator("ClusterTaskOperator", name, spec) for name, spec in _bundled_specs().items()]


@cache
def _bundled_specs() -> Mapping[str, Any]:
    import yaml

    text = (files("tradewind") / "operators" / "bundled.yaml").read_bytes()
    return {each["metadata"]["name"]: each["spec"] for each in yaml.load_all(text, yaml.CSafeLoader)}


def _parsed(kind: str, spec: Any) -> TaskOperatorSpec:
    parsed = parse_model(KINDS[kind].spec, spec, ("spec",))
    assert isinstance(parsed, TaskOperatorSpec)
    return parsed


def _essence(spec: Mapping[str, Any]) -> bytes:
    """Without its prose, so that rewording it gives no DAG a new version."""

    def plain(node: Any) -> Any:
        return {key: value for key, value in node.items() if key not in _PROSE} if isinstance(node, dict) else node

    schema = plain(spec.get("parameters") or {})
    schema["properties"] = {name: plain(each) for name, each in schema.get("properties", {}).items()}
    return bytes(memoryview(orjson.dumps(plain(spec) | {"parameters": schema}, option=orjson.OPT_SORT_KEYS)))


def _body_problems(kind: str, spec: TaskOperatorSpec) -> list[Problem]:
    problems: list[Problem] = []
    templates = Templates({}, problems)
    own = templates if (names := names_in_params(spec)) is None else templates.with_params(names)
    body, _ = TaskCompiler(own, problems).operator_parts(spec, own)
    problems += no_effect.in_operator(spec, body)
    for steps, source in sources_in(defaults_of(spec)):
        templates.check(source, (*_PARAMETERS, "properties", steps[0], "default", *steps[1:]))
    if kind == "ClusterTaskOperator" and spec.bash_from:
        message = "would be read in each caller's namespace, where anyone could replace it"
        problems.append(Problem(("spec", "bashFrom"), message, "put the script under `bash`"))
    return problems


def _parameter_problems(spec: TaskOperatorSpec) -> Iterator[Problem]:
    if not (schema := spec.parameters):
        return
    from tradewind.definition.params_schema import schema_problems  # slow to import

    if strays := [key for key in schema if not _KEYWORDS.fullmatch(key)]:
        fix = "name each parameter under `properties`"
        yield from (Problem((*_PARAMETERS, key), "is not a keyword for the top of the schema", fix) for key in strays)
    elif problems := schema_problems(schema, _PARAMETERS):
        yield from problems
    elif schema.get("type", "object") != "object":
        yield Problem((*_PARAMETERS, "type"), "must be object, since `with` is a map", "write `type: object`")
    else:
        for index, name in enumerate(schema.get("required", ())):
            if name not in schema.get("properties", {}):
                yield Problem((*_PARAMETERS, "required", index), f"{name} is not among `properties`", "add it there")
        yield from default_problems(spec, (*_PARAMETERS, "properties"))


def _connection_problems(spec: TaskOperatorSpec) -> Iterator[Problem]:
    declared = spec.parameters.get("properties")
    for index, entry in enumerate(spec.connections):
        path, name = ("spec", "connections", index), parameter_named_by(entry)
        if name is None and is_template(entry):
            yield Problem(path, "is neither an id nor one parameter", 'write an id, or "{{ params.NAME }}"')
        elif name and not (isinstance(declared, dict) and name in declared):
            yield Problem(path, f"there is no parameter {name}", "declare it under parameters.properties")
