"""Renders a destination's templates with the Variables and Connections of the moment."""

from collections.abc import Mapping

from tradewind.notify.notice import Notification
from tradewind.templating.inputs import ANY_TASK, NoSuchTask, Value
from tradewind.templating.outputs import Template, Text
from tradewind.templating.renderer import Renderer
from tradewind.vault.vault import Vault


class DestinationRenderer:
    def __init__(self, renderer: Renderer, vault: Vault) -> None:
        self._renderer, self._vault = renderer, vault

    async def render(self, notification: Notification, sources: Mapping[str, str]) -> Mapping[str, Text]:
        """Raises TemplateError, which names the field by its key in `sources`."""
        results, task_ids = notification.notice.results, notification.notice.task_ids

        def result(task_id: str) -> Value | None:
            if task_ids is not None and task_id not in (ANY_TASK, *task_ids):
                raise NoSuchTask(task_id, task_ids)
            tasks = results.values() if task_id == ANY_TASK else [results.get(task_id, {})]
            return Value.of_results({key: Value(value) for task in tasks for key, value in task.items()})

        lookups = self._vault.lookups(notification.namespace, result)
        templates = {field: Template(source) for field, source in sources.items()}
        return (await self._renderer.render(templates, notification.notice.facts, lookups)).fields
