"""Facts and lookups to render against."""

from dataclasses import dataclass, field, replace
from datetime import UTC, datetime

from tradewind.templating.inputs import Facts, RunFacts, TaskFacts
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

    def result(self, task_id):
        return self._get(self.results, task_id)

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
