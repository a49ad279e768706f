"""Renders the fields of a task's body."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from tradewind.definition.arguments import connections_of
from tradewind.definition.model import (
    Airflow,
    Bash,
    BashFrom,
    Container,
    PodBody,
    Python,
    SdkBody,
    SendEmail,
    Task,
    TriggerDag,
    WaitApproval,
    WaitHttp,
    WaitUntil,
)
from tradewind.engine.act.operator_call import render_call
from tradewind.engine.decide import facts, fan_out, results
from tradewind.engine.state.live import LiveTask
from tradewind.engine.state.world import World
from tradewind.sdk.encoding import strictly_json
from tradewind.store.history.datasets import list_events
from tradewind.templating.inputs import Arguments, Facts, NamespaceLookups, Unreadable, Value
from tradewind.templating.masking import MASK, longest_first, mask
from tradewind.templating.outputs import Template, TemplateError, Text
from tradewind.templating.renderer import Renderer
from tradewind.templating.structures import filled, sensitive_members, templates_in
from tradewind.vault.vault import Vault

_INLET_EVENTS = 100  # the latest of each inlet that templates see


@dataclass(frozen=True, slots=True)
class RenderedTask:
    fields: dict[str, Text]  # by their place in the task, such as `bash` or `container.args[0]`
    env: dict[str, Text]
    secrets: tuple[str, ...]
    task: Task
    facts: Facts
    params: Mapping[str, Any]  # the task's own, from which an operator class is built
    connections: frozenset[str] | None  # those that the task API gives it; None: all of its namespace

    @property
    def kwargs(self) -> dict[str, Any]:
        """Of a `python` body."""
        return self._kwargs(self.fields)

    def listed(self, field: str) -> list[Text]:
        return [text for name, text in self.fields.items() if name.startswith(f"{field}[")]

    def masked(self, text: Text) -> str:
        """Text that only depends on a secret, with no secret to be found in it, is hidden whole."""
        if not text.sensitive:
            return text.value
        masked = mask(text.value, self.secrets)
        return masked if masked != text.value else MASK

    def shown(self) -> dict[str, Any]:
        """For people, with secrets masked: the fields nested as in the task, and `env`."""
        call = self.task.call
        operator = {"operator": {"name": call.operator.name, "with": self.facts.params}} if call else {}
        env = {name: self.masked(text) for name, text in self.env.items()}
        return dict(strictly_json(operator | self._shown_body() | {"env": env}))

    def _shown_body(self) -> dict[str, Any]:
        if isinstance(python := self.task.body, Python):
            code = {"callable": python.callable} if python.callable else {"source": python.source}
            kwargs = self._kwargs({name: self._masked_json(text) for name, text in self.fields.items()})
            return {"python": code | {"kwargs": kwargs}}
        if isinstance(airflow := self.task.body, Airflow):  # Airflow renders the operator's fields, as it runs
            names = {"dagId": airflow.dag_id, "taskId": airflow.task_id, "callback": airflow.callback}
            return {"airflow": {"file": airflow.file} | {field: name for field, name in names.items() if name}}
        nested: dict[str, Any] = {}
        for name, text in self.fields.items():
            body, _, part = name.partition(".")
            if not part:
                nested[body] = self.masked(text)
            elif (listed := part.partition("[")[0]) in ("command", "args", "to"):
                nested.setdefault(body, {}).setdefault(listed, []).append(self.masked(text))
            else:
                nested.setdefault(body, {})[part] = self.masked(text)
        return nested

    def _kwargs(self, fields: Mapping[str, Text]) -> dict[str, Any]:
        assert isinstance(self.task.body, Python)
        return dict(filled(self.task.body.kwargs, "python.kwargs", fields))

    def _masked_json(self, text: Text) -> Text:
        if not text.sensitive:
            return text
        value = json.loads(text.value)
        return Text(json.dumps(self.masked(Text(value, sensitive=True)) if isinstance(value, str) else MASK))


async def render(
    renderer: Renderer, vault: Vault, namespace: str, task: Task, known: Facts, result: Callable[[str], Value | None]
) -> RenderedTask:
    """Raises `TemplateError`."""
    lookups = vault.lookups(namespace, result)
    if task.call is None:
        return await _render_body(renderer, lookups, _body_templates(vault, namespace, task), task, known)
    call = await render_call(renderer, lookups, task.call, known)
    own = await _render_body(renderer, lookups, _body_templates(vault, namespace, task), task, call.facts)
    params = call.arguments.values
    return replace(
        own,
        env=own.env | call.env if isinstance(task.body, PodBody) else {},
        secrets=longest_first({*own.secrets, *call.arguments.secrets}),
        facts=replace(call.facts, extra={}),  # which held the secrets
        params=params,
        connections=connections_of(task.call.operator, params),
    )


async def _render_body(
    renderer: Renderer, lookups: NamespaceLookups, body: dict[str, Template], task: Task, known: Facts
) -> RenderedTask:
    env = task.env if isinstance(task.body, PodBody) else {}
    templates = body | {f"env.{name}": Template(source) for name, source in env.items()}
    rendering = await renderer.render(templates, known, lookups)
    secrets = rendering.secrets
    if isinstance(task.body, SdkBody) and isinstance(item := known.extra.get("item"), Arguments):
        # Its context has the whole item, whatever its templates read.
        secrets = longest_first({*secrets, *item.secrets})
        known = replace(known, extra={**known.extra, "item": item.values})
    return RenderedTask(
        fields={name: rendering.fields[name] for name in body},
        env={name: rendering.fields[f"env.{name}"] for name in env} | dict(rendering.shell_values),
        secrets=secrets,
        task=task,
        facts=known,
        params=task.params,
        connections=None,
    )


async def render_live(renderer: Renderer, world: World, task: LiveTask) -> RenderedTask:
    """A task of a run, with the Variables, results and dataset events of this moment. Raises `TemplateError`."""
    namespace, known = task.run.record.namespace, _with_item(world, task, live_facts(world, task))
    if task.spec.inlets and known.task:
        events = []
        for key in task.spec.inlets:
            recent = await list_events(world.database, *world.datasets.origin(namespace, key), None, _INLET_EVENTS)
            events += [facts.of_event(key, event) for event in reversed(recent)]
        known = replace(known, task=replace(known.task, inlet_events=tuple(events)))
    return await render(renderer, world.vault, namespace, task.spec, known, partial(results.read, world, task.run))


def live_facts(world: World, task: LiveTask) -> Facts:
    """With the present URIs of its datasets."""
    known, trigger = facts.of_task(task), task.run.definition.datasets
    assert known.run is not None
    keys = (*(trigger.condition.keys if trigger else ()), *(known.task.inlets if known.task else ()))
    uris = (world.datasets.uri(task.run.record.namespace, key) for key in keys)
    return replace(known, run=replace(known.run, datasets=(*keys, *uris)))


def _with_item(world: World, task: LiveTask, known: Facts) -> Facts:
    """Facts may be stored, so they come with masks in place of sensitive items. An action has its task's item."""
    if "item" not in known.extra or known.task is None:
        return known
    try:
        item = fan_out.sensitive_item(world, task.run.task(known.task.task_id), known.task.map_index)
    except Unreadable as error:
        raise TemplateError(f"its sensitive items cannot be read: {error}", field="expand") from None
    return replace(known, extra={**known.extra, "item": item}) if item else known


async def render_lists(renderer: Renderer, lookups: NamespaceLookups, task: Task, known: Facts) -> Arguments:
    """The task's `expand`. Raises `TemplateError`."""
    lists = dict(task.expand or {})
    rendering = await renderer.render(templates_in(lists, "expand"), known, lookups)
    sensitive = sensitive_members(lists, "expand", rendering)
    return Arguments(filled(lists, "expand", rendering.fields), sensitive, rendering.secrets)


def refuse_secrets(fields: Mapping[str, Text]) -> None:
    """For fields that are stored and shown as they are."""
    for name, text in fields.items():
        if text.sensitive:
            fix = "read the secret in the task that needs it, or set `sensitive: false` on the Variable"
            raise TemplateError("would put a secret in the run's history", fix=fix, field=name)


def _body_templates(vault: Vault, namespace: str, task: Task) -> dict[str, Template]:
    match task.body:
        case Bash(script):
            return {"bash": Template(script, shell=True)}
        case BashFrom(config_map, key):
            try:
                return {"bash": Template(vault.config_map_text(namespace, config_map, key), shell=True)}
            except Unreadable as error:
                raise TemplateError(str(error).removeprefix("bashFrom: "), field="bashFrom") from error
        case Container(command, args):
            return _listed("container.command", command) | _listed("container.args", args)
        case Python(kwargs=kwargs):
            return templates_in(kwargs, "python.kwargs")
        case SendEmail(to, subject, body):
            texts = {"sendEmail.subject": Template(subject), "sendEmail.body": Template(body)}
            return _listed("sendEmail.to", to) | texts
        case TriggerDag(run_id=run_id, conf=conf, logical_date=logical_date):
            given = {"triggerDag.runId": run_id, "triggerDag.logicalDate": logical_date}
            return {name: Template(text) for name, text in given.items() if text} | templates_in(
                conf, "triggerDag.conf"
            )
        case WaitUntil(until):
            return {"wait.until": Template(until)}
        case WaitApproval(message):
            return {"wait.approval.message": Template(message)}
        case WaitHttp(url, headers):
            named = {f"wait.http.headers.{name}": Template(text) for name, text in headers.items()}
            return {"wait.http.url": Template(url)} | named
    return {}


def _listed(field: str, sources: tuple[str, ...]) -> dict[str, Template]:
    return {f"{field}[{index}]": Template(source) for index, source in enumerate(sources)}
