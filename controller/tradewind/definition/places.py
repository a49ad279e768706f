"""Where in a DAG's spec the field of a task or of an action is written."""

from functools import cached_property
from typing import Any

import orjson

from tradewind.definition.model import Dag
from tradewind.definition.problems import FieldPath


class Places:
    """The spec is read only once it is asked about."""

    def __init__(self, dag: Dag) -> None:
        self._dag = dag

    @cached_property
    def spec(self) -> dict[str, Any]:
        return dict(orjson.loads(self._dag.source))

    @cached_property
    def _index(self) -> dict[str, int]:
        return {name: index for index, name in enumerate(self._dag.tasks)}

    def of(self, task_id: str, field: FieldPath) -> FieldPath:
        """In `defaultArgs`, if the task takes it from there."""
        return ("spec", *self._holder(self._path(task_id), field), *field)

    def written(self, task_id: str) -> tuple[FieldPath, dict[str, Any]]:
        """The place of the task or the action itself, and what stands there."""
        node: Any = self.spec
        for step in (path := self._path(task_id)):
            node = node[step]
        return ("spec", *path), node

    def _path(self, task_id: str) -> FieldPath:
        owner, *action = task_id.split(":")
        path: FieldPath = ("tasks", self._index[owner]) if owner else ()
        return (*self._holder(path, (action[0],)), action[0], int(action[1])) if action else path

    def _holder(self, path: FieldPath, field: FieldPath) -> FieldPath:
        written = field if field[0] == "env" else field[:1]
        from_defaults = not self._has((*path, *written)) and self._has(("defaultArgs", *written))
        return ("defaultArgs",) if path and from_defaults else path

    def _has(self, path: FieldPath) -> bool:
        node: Any = self.spec
        for step in path:
            if not (isinstance(node, list) or (isinstance(node, dict) and step in node)):
                return False
            node = node[step]  # type: ignore[index]
        return True
