"""The reference page for the resources, made from the models."""

from collections.abc import Iterator

from hack.reference.markdown import code, codes, table
from tradewind.resources.action import Action, Notification
from tradewind.resources.body import AttemptSettings, Body
from tradewind.resources.crds import JsonSchema, schema_tree
from tradewind.resources.fields import SHORT_FORM, TYPE_NAME, Model
from tradewind.resources.kinds import API_VERSION, KINDS
from tradewind.resources.operator import OperatorInterface, OperatorSettings
from tradewind.resources.pod import Pod
from tradewind.resources.status import Condition
from tradewind.resources.task import POD_ONLY, DefaultArgs, TaskIdentity, TaskSettings, TaskSpec

_INTRODUCTION = f"""\
# Resources

Every kind has `apiVersion: {API_VERSION}`, and all but ClusterTaskOperator and DAGPolicy are namespaced.
`kubectl get tradewind` lists them all, and `kubectl explain dag.spec` shows the text of this page.
`tradewind validate PATH` checks files with no cluster.

- A **duration** is `90s`, `1h30m`, `2d` or a number of seconds.
- A **date** is ISO 8601, with or without a time and an offset.
- **Text** must be text to YAML too: quote `"30"`, `"1.10"`, `"yes"`, `"@daily"` and `"{{{{ ds }}}}"`. Quote the keys
  `"y"`, `"n"`, `"on"` and `"off"` as well, which kubectl reads as booleans.
"""

_SECTIONS: dict[type[Model], str] = {
    TaskSpec: "Task",
    DefaultArgs: "Task settings",
    Action: "Action",
    Notification: "Action",
    Pod: "Pod",
    Condition: "Condition",
}
_TYPES = {"string": "text", "integer": "integer", "boolean": "boolean", "object": "map"}


def page() -> str:
    parts = [_INTRODUCTION]
    for kind in KINDS.values():
        spec = schema_tree(kind.spec)
        parts += [f"## {kind.name}\n\n{spec['description']}\n"]
        if kind.name == "ClusterTaskOperator":
            parts += ["It has the fields and the status of a [TaskOperator](#taskoperator), but not `bashFrom`.\n"]
            continue
        parts += _operator_sections() if kind.name == "TaskOperator" else [_table(kind.spec)]
        if kind.name == "DAG":
            parts += _task_sections()
        parts += [f"### {kind.name} status\n", _table(kind.status)]
    return "\n".join([*parts, "## Condition\n", _table(Condition)])


def _task_sections() -> list[str]:
    settings = codes(field.alias for field in AttemptSettings.model_fields.values())
    pod_only = codes(POD_ONLY.values())
    return [
        "### Task\n\nA task has these fields, any [task settings](#task-settings), and exactly one body.\n",
        _table(TaskIdentity),
        _table(Body, "Body"),
        "### Task settings\n\nSet these on a task or in `defaultArgs`. The task's value wins, also when it is `[]`, "
        "`0` or `false`.\n`env` and `params` are merged by key. A null restores the built-in default, but only "
        "`kubectl apply --server-side`\nkeeps nulls; `none` lifts a time limit however the DAG is applied.\n",
        _table(TaskSettings),
        f"Only a body that runs in a Pod takes {pod_only}. On another task these are refused; in `defaultArgs` they "
        "pass it by.\nA DAG with no `startDate` takes the earliest of its tasks', if every task has one, and likewise "
        "the latest `endDate`.\n",
        "### Action\n\nAn action is one of these, or (except in a Dataset) a [task's body](#task) that does not "
        "wait and is not\n`latestOnly`. Its templates also see `reason`, `exception`, `failed_task_ids` "
        "and `missed_task_ids`.\n",
        _table(Notification),
        f"A body takes these settings: {settings}.\n"
        "From `defaultArgs` it inherits only the Pod settings, `env`, `params` and the timeouts.\n",
        "### Pod\n\nTradewind sets the Pod's name, owner and restart policy, its `tradewind.dev/` labels, and the "
        "command of `main`.\n",
        _table(Pod),
    ]


def _operator_sections() -> list[str]:
    settings = codes(field.alias for field in OperatorSettings.model_fields.values())
    return [
        _table(OperatorInterface),
        "Beside these it has one [body](#task) other than `operator` and `latestOnly`, and any of these "
        f"[settings](#task-settings):\n{settings}.\n",
    ]


def _table(model: type[Model], heading: str = "Field") -> str:
    return table((heading, "Type", "Meaning"), _rows(schema_tree(model), ""))


def _rows(parent: JsonSchema, prefix: str) -> Iterator[tuple[str, str, str]]:
    for name, field in parent["properties"].items():
        required = "Required. " if name in parent.get("required", ()) else ""
        yield code(prefix + name), _type(field), required + field["description"]
        inner = field.get("items", field)
        if "model" in inner and inner["model"] not in _SECTIONS:
            yield from _rows(inner, f"{prefix}{name}{'[]' if 'items' in field else ''}.")


def _type(field: JsonSchema) -> str:
    if TYPE_NAME in field:
        return str(field[TYPE_NAME])
    if "enum" in field:
        return codes(field["enum"])
    if section := _SECTIONS.get(field.get("model", Model)):
        return f"[{section}](#{section.lower().replace(' ', '-')})"
    if "items" in field:
        name = f"list of {_type(field['items'])} (up to {field['maxItems']:,})"
    elif isinstance(values := field.get("additionalProperties"), dict):
        name = f"map of {_type(values)}"
    else:
        name = _TYPES[field["type"]]
    return f"{name}, or {field[SHORT_FORM]}" if SHORT_FORM in field else name
