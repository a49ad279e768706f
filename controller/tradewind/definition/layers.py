"""Lays settings over one another. From the bottom: a policy's defaults, `defaultArgs`, an operator's, a task's own."""

from collections.abc import Iterator, Mapping
from typing import Any

from tradewind.definition import model
from tradewind.definition.pod_overlay import MAIN, merge
from tradewind.definition.problems import FieldPath

# Settings that were written, by attribute name and already converted. None is an explicit null: the built-in default.
Settings = dict[str, Any]

# These decide what code runs, and as whom. A task's null lifts the defaults for them, but not what its operator sets.
_REPLACED = {"image": "image", "run_as_user": "runAsUser", "service_account_name": "serviceAccountName"}
_GUARDED = (*_REPLACED, "env", "pod")


def layered(lower: Settings, upper: Settings) -> Settings:
    settings = lower | upper
    for name in ("env", "params"):
        if upper.get(name) is not None and lower.get(name):
            settings[name] = lower[name] | upper[name]
    return settings


def of_call(
    operator: model.Operator,
    arguments: Mapping[str, Any],
    *,
    defaults: Settings,
    default_args: Settings,
    fixed: Settings,
    own: Settings,
) -> Settings:
    """`defaults` include `default_args`, and `fixed` are the operator's."""
    lifted = {name for name in _GUARDED if name in own and own[name] is None}
    own = {name: value for name, value in own.items() if name not in lifted}
    if operator.spec.python and operator.spec.python.callable:
        lifted.add("image")  # its code is in its own image, or else in the install's
    defaults, default_args = ({k: v for k, v in each.items() if k not in lifted} for each in (defaults, default_args))
    # An operator's `params` are for its own templates, and the task's are for `with`.
    settings = layered(layered(defaults, {name: value for name, value in fixed.items() if name != "params"}), own)
    if pod := fixed.get("pod"):
        settings["pod"] = merge(pod, own["pod"]) if "pod" in own else _over(defaults.get("pod"), pod)

    from_dag = {name: value for name, value in default_args.items() if name == "pod" or name not in fixed} | own
    inherited = (default_args.get("env") or {}).items()
    env = {name: value for name, value in inherited if name not in fixed.get("env", ())} | own.get("env", {})
    settings["env"] = {name: value for name, value in (settings.get("env") or {}).items() if name not in env} or None
    overrides = (*_replaced(from_dag, fixed), *(("env", name) for name in env), *pod_fields(from_dag.get("pod") or {}))
    return settings | {"call": model.BoundCall(operator, arguments, env, tuple(dict.fromkeys(overrides)))}


def _over(lower: Mapping[str, Any] | None, upper: Mapping[str, Any]) -> Any:
    return merge(lower, upper) if lower else upper


def _replaced(from_dag: Settings, fixed: Settings) -> Iterator[FieldPath]:
    for name, field in _REPLACED.items():
        if from_dag.get(name) not in (None, fixed.get(name)):
            yield (field,)


def pod_fields(overlay: Mapping[str, Any]) -> Iterator[FieldPath]:
    """Named as if each stood directly under `pod`."""
    for part in overlay.values():
        for field, value in part.items():
            if field != "containers" or not value:
                yield "pod", field
                continue
            for container in value:
                names = container.keys() - {"name"} if container["name"] == MAIN else {field}
                yield from (("pod", name) for name in sorted(names))
