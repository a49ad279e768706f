"""Renders a destination's templates with the Variables and Connections of the moment."""

from collections.abc import Mapping

from tradewind.notify.notice import Notification
from tradewind.templating.inputs import Value
from tradewind.templating.outputs import Template, Text
from tradewind.templating.renderer import Renderer
from tradewind.vault.vault import Vault


class DestinationRenderer:
    def __init__(self, renderer: Renderer, vault: Vault) -> None:
        self._renderer, self._vault = renderer, vault

    async def render(self, notification: Notification, sources: Mapping[str, str]) -> Mapping[str, Text]:
        """Raises TemplateError, which names the field by its key in `sources`."""
        results = notification.notice.results
        lookups = self._vault.lookups(
            notification.namespace, lambda task_id: Value(results[task_id]) if task_id in results else None
        )
        templates = {field: Template(source) for field, source in sources.items()}
        return (await self._renderer.render(templates, notification.notice.facts, lookups)).fields
