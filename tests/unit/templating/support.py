"""Facts and lookups to render against."""

from dataclasses import dataclass, field, replace
from datetime import UTC, datetime

from tradewind.templating.inputs import Facts, Pulled, RunFacts, TaskFacts
from tradewind.templating.outputs import Template

START, END = datetime(2024, 2, 29, tzinfo=UTC), datetime(2024, 3, 1, tzinfo=UTC)
RUN = RunFacts("sales", "scheduled__2024-02-29T00:00:00+00:00", "scheduled", START, START, END)
# A loop is never rendered in the controller's own process.
IN_A_WORKER = "{% for _ in [] %}{% endfor %}"


@dataclass
class Store:
    variables: dict = field(default_factory=dict)
    connections: dict = field(default_factory=dict)
    results: dict = field(default_factory=dict)
    asked: list = field(default_factory=list)
    namespace: str = "team"

    def variable(self, key):
        return self._get(self.variables, key)

    def connection(self, conn_id):
        return self._get(self.connections, conn_id)

    def pull(self, task_id, map_indexes):
        """A result is a task's return value, a map of its results by key, or a list of those for a fan-out."""
        found = self._get(self.results, task_id)
        mapped = isinstance(found, list)
        by_index = dict(enumerate(found)) if mapped else {} if found is None else {-1: found}
        chosen = [by_index[index] for index in (by_index if map_indexes is None else map_indexes) if index in by_index]
        return Pulled([it if isinstance(it, dict) else {"return_value": it} for it in chosen], mapped)

    def _get(self, values, key):
        self.asked.append(key)
        if isinstance(values.get(key), Exception):
            raise values[key]
        return values.get(key)


def facts(params=None, task=None, **run):
    return Facts(replace(RUN, **run), task or TaskFacts("load"), params or {})


async def render(renderer, source, given=None, store=None, *, shell=False):
    return await renderer.render({"field": Template(source, shell)}, given or facts(), store or Store())


async def text(renderer, source, given=None, store=None, *, shell=False):
    return (await render(renderer, source, given, store, shell=shell)).fields["field"].value
