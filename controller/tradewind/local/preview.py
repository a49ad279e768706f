"""Renders a task as a scheduled run would, without running anything."""

import asyncio
from dataclasses import replace
from datetime import datetime
from typing import Any

from tradewind.definition.model import Dag, Task
from tradewind.engine.act.rendering import RenderedTask, render, render_lists
from tradewind.engine.decide import facts, fan_out
from tradewind.local.files import Loaded
from tradewind.scheduling.states import RunType
from tradewind.settings import Settings
from tradewind.templating.inputs import ANY_TASK, NoSuchTask
from tradewind.templating.outputs import TemplateError
from tradewind.templating.renderer import Renderer
from tradewind.vault.keyring import KeyRing
from tradewind.vault.vault import Vault


def render_task(loaded: Loaded, dag: Dag, namespace: str, task: Task, logical_date: datetime) -> dict[str, Any]:
    """Raises `TemplateError`. Secrets are masked, and no task has a result."""
    return asyncio.run(_render(_vault(loaded, logical_date), dag, namespace, task, logical_date)).shown()


def _vault(loaded: Loaded, now: datetime) -> Vault:
    key = Settings().fernet_key
    vault = Vault(KeyRing(key.get_secret_value() if key else None))
    for document in loaded.documents:
        if document.kind in ("Variable", "Connection", "Secret", "ConfigMap"):
            vault.put(document.kind, document.namespace, document.name, document.value, created_at=now)
    return vault


async def _render(vault: Vault, dag: Dag, namespace: str, task: Task, logical_date: datetime) -> RenderedTask:
    interval = dag.schedule.interval_for(logical_date)
    run = facts.of_interval(dag, RunType.SCHEDULED.run_id(logical_date), RunType.SCHEDULED, logical_date, interval)
    known, renderer = facts.of_definition(dag, run, task), Renderer()

    def no_result(task_id: str) -> None:
        if task_id != ANY_TASK and task_id not in dag.tasks:
            raise NoSuchTask(task_id, dag.tasks)

    try:
        if task.expand is not None:  # its first instance stands for them all
            lists = await render_lists(renderer, vault.lookups(namespace, no_result), task, known)
            if isinstance(width := fan_out.width_of(lists.values), str) or not width:
                raise TemplateError(str(width or "gives no instance to render"), field="expand")
            known = replace(
                facts.of_definition(dag, run, task, map_index=0), extra={"item": fan_out.items_of(lists)(0)}
            )
        return await render(renderer, vault, namespace, task, known, no_result)
    finally:
        await renderer.close()
