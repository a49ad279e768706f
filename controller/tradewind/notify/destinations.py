"""Renders a destination's templates with the Variables and Connections of the moment."""

from collections.abc import Mapping, Sequence
from functools import partial

from tradewind.notify.notice import Notice, Notification
from tradewind.templating.inputs import ANY_TASK, NoSuchTask, Pulled, Value
from tradewind.templating.outputs import Template, Text
from tradewind.templating.renderer import Renderer
from tradewind.vault.vault import Vault


class DestinationRenderer:
    def __init__(self, renderer: Renderer, vault: Vault) -> None:
        self._renderer, self._vault = renderer, vault

    async def render(self, notification: Notification, sources: Mapping[str, str]) -> Mapping[str, Text]:
        """Raises TemplateError, which names the field by its key in `sources`."""
        lookups = self._vault.lookups(notification.namespace, partial(_pull, notification.notice))
        templates = {field: Template(source) for field, source in sources.items()}
        return (await self._renderer.render(templates, notification.notice.facts, lookups)).fields


def _pull(notice: Notice, task_id: str, map_indexes: Sequence[int] | None) -> Pulled:
    if notice.task_ids is not None and task_id not in (ANY_TASK, *notice.task_ids):
        raise NoSuchTask(task_id, notice.task_ids)
    by_index: dict[int, dict[str, Value]] = {}
    for label, results in (*notice.results.items(), *notice.large_results.items()):
        name, _, index = label.removesuffix("]").partition("[")
        if task_id in (name, ANY_TASK):
            place = int(index) if index and task_id == name else -1
            by_index.setdefault(place, {}).update({key: Value(value) for key, value in results.items()})
    indexes = sorted(by_index) if map_indexes is None else map_indexes
    return Pulled([by_index[index] for index in indexes if index in by_index], mapped=max(by_index, default=-1) >= 0)
