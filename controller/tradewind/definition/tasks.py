"""Task and action specs to what the engine runs, with `defaultArgs` applied."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from functools import lru_cache
from typing import Any

from tradewind.definition import model
from tradewind.definition.pod_overlay import pod_overlay
from tradewind.definition.problems import FieldPath, Problem
from tradewind.definition.templates import Templates
from tradewind.resources.action import Action, Notification, Webhook
from tradewind.resources.body import AttemptSettings, Body, InheritedSettings
from tradewind.resources.task import DefaultArgs, TaskSettings, TaskSpec
from tradewind.scheduling.graph import Node
from tradewind.scheduling.retries import RetryPolicy
from tradewind.scheduling.trigger_rules import ALIASES, TriggerRule

# Settings that were written, by attribute name and already converted. None is an explicit null: the built-in default.
Settings = dict[str, Any]
# An action whose body has no id yet, since `defaultArgs` gives the same one to many tasks.
Unbound = model.EmailAction | model.WebhookAction | model.Task

_HOOKS = {"on_execute": "onExecute", "on_success": "onSuccess", "on_failure": "onFailure", "on_retry": "onRetry"}
_RETRY_FIELDS = {
    "retries": "retries",
    "retry_delay": "delay",
    "retry_exponential_backoff": "exponential",
    "max_retry_delay": "max_delay",
}
_POD_FIELDS = {name: name for name in ("image", "resources", "service_account_name", "run_as_user")} | {
    "pod": "overlay"
}
_SETTINGS = frozenset(TaskSettings.model_fields)
_INHERITED = frozenset(InheritedSettings.model_fields)
_TASK_FIELDS = frozenset(field.name for field in fields(model.Task)) - {"pod"}
_BODIES = {name: str(field.alias) for name, field in Body.model_fields.items()}

_ENV_NAME = re.compile(r"[-._a-zA-Z][-._a-zA-Z0-9]{0,252}")
_HEADER_NAME = re.compile(r"[-!#$%&'*+.^_`|~0-9A-Za-z]{1,256}")

# Shared between tasks, of which there may be hundreds of thousands.
_NOTHING: Mapping[str, Any] = {}
_retry_policy = lru_cache(maxsize=256)(RetryPolicy)


class TaskCompiler:
    """For one resource. What is wrong goes to `problems`, and the results then mean nothing."""

    def __init__(
        self,
        templates: Templates,
        problems: list[Problem],
        defaults: DefaultArgs | None = None,
        owner: str | None = None,
    ) -> None:
        self.action_tasks: dict[str, model.Task] = {}
        self._templates, self._problems, self._owner = templates, problems, owner
        path = ("spec", "defaultArgs")
        settings = self._settings(defaults, path, templates) if defaults else {}
        self._default_pod = model.PodSettings(**_renamed(settings, _POD_FIELDS))
        self._inherited = {name: value for name, value in settings.items() if name in _INHERITED}
        self._defaults = settings | (self._hooks(defaults, path) if defaults else {})

    def task(self, spec: TaskSpec, path: FieldPath) -> tuple[model.Task, Node]:
        own = self._settings(spec, path, self._templates) | self._hooks(spec, path)
        settings = _over(self._defaults, own)
        for hook in _HOOKS.keys() & settings.keys():
            settings[hook] = self.bind(settings[hook], f"{spec.id}:{_HOOKS[hook]}")
        body = self._body(spec, path, self._templates)
        if spec.branch or spec.short_circuit:
            self._check_decision(spec, path)
            settings["branch"] = spec.branch
        if spec.short_circuit:
            settings["short_circuit"] = True
            settings["ignore_downstream_trigger_rules"] = spec.short_circuit.ignore_downstream_trigger_rules
        rule = settings.get("trigger_rule", TriggerRule.ALL_SUCCESS)
        return self._assemble(spec.id, body, settings, own), Node(spec.id, tuple(spec.depends_on), rule)

    def actions(self, specs: Sequence[Notification], path: FieldPath) -> tuple[Unbound, ...]:
        return tuple(self._action(spec, (*path, index)) for index, spec in enumerate(specs))

    def bind(self, actions: tuple[Unbound, ...], prefix: str) -> tuple[model.Action, ...]:
        """Give each body among the actions its id, and keep it in `action_tasks`."""
        bound: list[model.Action] = []
        for index, action in enumerate(actions):
            if isinstance(action, model.Task):
                task = self.action_tasks[f"{prefix}:{index}"] = replace(action, id=f"{prefix}:{index}")
                bound.append(model.TaskAction(task.id))
            else:
                bound.append(action)
        return tuple(bound)

    def _assemble(self, task_id: str, body: model.Body, settings: Settings, own: Settings) -> model.Task:
        given = {name: value for name, value in settings.items() if name in _TASK_FIELDS}
        same_pod = own.keys().isdisjoint(_POD_FIELDS)
        return model.Task(
            id=task_id,
            body=body,
            retry=_retry_policy(**_renamed(settings, _RETRY_FIELDS)),
            pod=self._default_pod if same_pod else model.PodSettings(**_renamed(settings, _POD_FIELDS)),
            **{"env": _NOTHING, "params": _NOTHING, "owner": self._owner, **given},
        )

    def _settings(self, spec: AttemptSettings, path: FieldPath, templates: Templates) -> Settings:
        settings: Settings = {}
        for name in sorted(spec.model_fields_set & _SETTINGS - _HOOKS.keys()):
            value = getattr(spec, name)
            key = "skip_on_exit_codes" if name == "skip_on_exit_code" else name
            settings[key] = None if value is None else self._convert(name, value, path, templates)
        return settings

    def _convert(self, name: str, value: Any, path: FieldPath, templates: Templates) -> Any:
        match name:
            case "email":
                return self._addresses(value, (*path, "email"), templates.for_actions)
            case "env":
                return self._env(value, (*path, "env"), templates)
            case "pod":
                return pod_overlay(value, (*path, "pod"), self._problems) or None
            case "resources":
                return value.model_dump(exclude_none=True) or None
            case "outlets" | "inlets":
                return tuple(dict.fromkeys(value))
            case "skip_on_exit_code":
                return frozenset(value)
            case "trigger_rule":
                return ALIASES.get(value) or TriggerRule(value)
            case _:
                return value

    def _hooks(self, spec: TaskSettings, path: FieldPath) -> Settings:
        return {
            name: self.actions(getattr(spec, name) or (), (*path, alias))
            for name, alias in _HOOKS.items()
            if name in spec.model_fields_set
        }

    def _action(self, spec: Notification, path: FieldPath) -> Unbound:
        templates = self._templates.for_actions
        if spec.email:
            return model.EmailAction(self._addresses(spec.email, (*path, "email"), templates))
        if spec.webhook:
            return self._webhook(spec.webhook, (*path, "webhook"), templates)
        assert isinstance(spec, Action)
        own = self._settings(spec, path, templates)
        return self._assemble("", self._body(spec, path, templates), _over(self._inherited, own), own)

    def _webhook(self, spec: Webhook, path: FieldPath, templates: Templates) -> model.WebhookAction:
        if not spec.url.lower().startswith(("http://", "https://", "{{", "{%")):
            self._problems.append(Problem((*path, "url"), "is not an HTTP URL", "begin it with https:// or http://"))
        templates.check(spec.url, (*path, "url"))
        for name, value in spec.headers.items():
            where = (*path, "headers", name)
            if not _HEADER_NAME.fullmatch(name):
                self._problems.append(Problem(where, "is not a header's name", "use letters, digits and '-'"))
            templates.check(value, where)
        return model.WebhookAction(spec.url, spec.format, spec.headers)

    def _body(self, spec: Body, path: FieldPath, templates: Templates) -> model.Body:
        given = [alias for name, alias in _BODIES.items() if getattr(spec, name) is not None]
        if not given:
            fix = "give it one of bash, bashFrom, container, sendEmail or `empty: {}`"
            self._problems.append(Problem(path, "has no body", fix))
        elif len(given) > 1:
            self._problems.append(Problem((*path, given[1]), f"the task already has the body {given[0]}", "keep one"))
        if spec.bash is not None:
            templates.check(spec.bash, (*path, "bash"), shell=True)
            return model.Bash(spec.bash)
        if spec.bash_from:
            return model.BashFrom(spec.bash_from.config_map_key_ref.name, spec.bash_from.config_map_key_ref.key)
        if spec.container:
            return model.Container(
                templates.check_each(spec.container.command or (), (*path, "container", "command")),
                templates.check_each(spec.container.args or (), (*path, "container", "args")),
            )
        if mail := spec.send_email:
            templates.check(mail.subject, (*path, "sendEmail", "subject"))
            templates.check(mail.body, (*path, "sendEmail", "body"))
            return model.SendEmail(
                self._addresses(mail.to, (*path, "sendEmail", "to"), templates), mail.subject, mail.body
            )
        return model.Empty()

    def _addresses(self, entries: Sequence[str], path: FieldPath, templates: Templates) -> tuple[str, ...]:
        return tuple(filter(None, templates.check_each(entries, path)))

    def _env(self, env: Mapping[str, str], path: FieldPath, templates: Templates) -> Mapping[str, str]:
        for name, value in env.items():
            if problem := _env_name_problem(name):
                self._problems.append(Problem((*path, name), *problem))
            templates.check(value, (*path, name))
        return env

    def _check_decision(self, spec: TaskSpec, path: FieldPath) -> None:
        where = (*path, "branch" if spec.branch else "shortCircuit")
        if spec.branch and spec.short_circuit:
            self._problems.append(Problem(where, "cannot be set together with shortCircuit", "keep one of them"))
        if spec.empty or spec.send_email:
            self._problems.append(Problem(where, "needs a body that gives a result", "use bash or container"))


def _env_name_problem(name: str) -> tuple[str, str] | None:
    if name in ("true", "false"):
        return "is what kubectl makes of an unquoted Y, N, ON, OFF, YES or NO", "quote the name"
    if name.startswith("TRADEWIND_"):
        return "TRADEWIND_ begins only the variables that Tradewind sets", "rename it"
    if not _ENV_NAME.fullmatch(name):
        return "is not a name for an environment variable", "use letters, digits and '_', with no digit first"
    return None


def _over(defaults: Settings, own: Settings) -> Settings:
    settings = {name: value for name, value in (defaults | own).items() if value is not None}
    for name in ("env", "params"):
        if own.get(name) is not None and defaults.get(name):
            settings[name] = defaults[name] | own[name]
    return settings


def _renamed(settings: Settings, names: Mapping[str, str]) -> Settings:
    return {new: settings[old] for old, new in names.items() if old in settings}
