"""A WorkerPool as the engine sees it, and whether a task's own Pod settings fit it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from tradewind.definition.layers import pod_fields
from tradewind.definition.model import PodSettings, Task
from tradewind.definition.parse import parse_spec
from tradewind.definition.pod_overlay import pod_overlay
from tradewind.definition.problems import FieldPath, Invalid, Problem
from tradewind.resources.body import PodFields
from tradewind.resources.worker_pool import WorkerPoolSpec

DEFAULT_WORKER_POOL = "default"  # every namespace has it, until a resource of this name takes its place
_FIELDS = {
    "image": "image",
    "resources": "resources",
    "service_account_name": "serviceAccountName",
    "run_as_user": "runAsUser",
    "overlay": "pod",
}


@dataclass(frozen=True, slots=True)
class WorkerPool:
    name: str
    spec: WorkerPoolSpec
    pod: PodSettings
    overrides: tuple[FieldPath, ...]  # what it would change in an operator's Pod
    defaults: PodSettings = field(default_factory=PodSettings)  # from policies

    def over(self, defaults: Sequence[PodFields]) -> "WorkerPool":
        """With the policies' defaults, of which the first wins, beneath its own settings."""
        layers = [_pod_settings(each, []) for each in defaults]
        return replace(self, pod=_first_set([self.pod, *layers]), defaults=_first_set(layers))

    def clash(self, task: Task) -> Problem | None:
        """Its path begins at the task."""
        for name, written in _FIELDS.items():
            if getattr(task.pod, name) not in (None, getattr(self.pod, name), getattr(self.defaults, name)):
                fix = "remove it, give the WorkerPool the same, or set `workerPool: none`"
                return Problem((written,), f"differs from that of the WorkerPool {self.name}", fix)
        return None

    def applied_to(self, task: Task) -> Task:
        """The task as a policy should judge it."""
        call = task.call and replace(task.call, overrides=(*task.call.overrides, *self.overrides))
        return replace(task, pod=self.pod, call=call, worker_pool=None)


def compile_worker_pool(name: str, spec: Any) -> WorkerPool:
    """Raises `Invalid`."""
    parsed, problems = parse_spec("WorkerPool", spec), list[Problem]()
    pod = _pod_settings(parsed, problems)
    if problems:
        raise Invalid(problems)
    replaced = [
        (_FIELDS[it],) for it in ("image", "service_account_name", "run_as_user") if getattr(pod, it) is not None
    ]
    return WorkerPool(
        name, parsed, pod, (*replaced, *pod_fields(pod.overlay or {}), *[("preload",)] * bool(parsed.preload))
    )


def _pod_settings(spec: PodFields, problems: list[Problem]) -> PodSettings:
    resources = spec.resources.model_dump(exclude_none=True) if spec.resources else None
    overlay = pod_overlay(spec.pod, ("spec", "pod"), problems) if spec.pod else None
    return PodSettings(
        spec.image, resources or None, spec.service_account_name, spec.run_as_user, overlay=overlay or None
    )


def _first_set(layers: Sequence[PodSettings]) -> PodSettings:
    given = ((name, getattr(layer, name)) for layer in reversed(layers) for name in _FIELDS)
    return PodSettings(**{name: value for name, value in given if value is not None})
