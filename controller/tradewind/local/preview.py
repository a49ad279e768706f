"""Renders a task as a scheduled run would, without running anything."""

import asyncio
from datetime import datetime
from typing import Any

from tradewind.definition.model import Container, Dag, SendEmail, Task
from tradewind.engine import facts
from tradewind.engine.rendering import RenderedTask, render
from tradewind.local.files import Loaded
from tradewind.scheduling.states import RunType
from tradewind.settings import Settings
from tradewind.templating.renderer import Renderer
from tradewind.vault.keyring import KeyRing
from tradewind.vault.vault import Vault


def render_task(loaded: Loaded, dag: Dag, namespace: str, task: Task, logical_date: datetime) -> dict[str, Any]:
    """Raises `TemplateError`. Secrets are masked, and no task has a result."""
    rendered = asyncio.run(_render(_vault(loaded, logical_date), dag, namespace, task, logical_date))
    shown = rendered.masked
    fields: dict[str, Any] = {}
    if script := rendered.fields.get("bash"):
        fields["bash"] = shown(script)
    elif isinstance(task.body, Container):
        fields["container"] = {
            part: [*map(shown, rendered.listed(f"container.{part}"))] for part in ("command", "args")
        }
    elif isinstance(task.body, SendEmail):
        texts = {part: shown(rendered.fields[f"sendEmail.{part}"]) for part in ("subject", "body")}
        fields["sendEmail"] = {"to": [*map(shown, rendered.listed("sendEmail.to"))], **texts}
    return fields | {"env": {name: shown(text) for name, text in rendered.env.items()}}


def _vault(loaded: Loaded, now: datetime) -> Vault:
    key = Settings().fernet_key
    vault = Vault(KeyRing(key.get_secret_value() if key else None))
    for document in loaded.documents:
        if document.kind in ("Variable", "Connection", "Secret", "ConfigMap"):
            vault.put(document.kind, document.namespace, document.name, document.value, created_at=now)
    return vault


async def _render(vault: Vault, dag: Dag, namespace: str, task: Task, logical_date: datetime) -> RenderedTask:
    interval = dag.schedule.interval_for(logical_date)
    run = facts.of_interval(dag, f"scheduled__{logical_date.isoformat()}", RunType.SCHEDULED, logical_date, interval)
    renderer = Renderer()
    try:
        return await render(renderer, vault, namespace, task, facts.of_definition(dag, run, task), lambda _: None)
    finally:
        await renderer.close()
