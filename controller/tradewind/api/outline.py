"""How a namespace's DAGs and datasets hang together. It holds only what never changes, so a thread can work on it."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

from tradewind.api.schemas.dags import Dependency
from tradewind.api.schemas.datasets import DatasetLink
from tradewind.definition.links import dag_links
from tradewind.definition.model import Dag
from tradewind.engine.queries import dags as dag_queries
from tradewind.engine.session import Session
from tradewind.resources.dataset import DatasetSpec


@dataclass(frozen=True)
class Outline:
    dags: Mapping[str, Dag]
    declared: Mapping[str, DatasetSpec]
    emitted: frozenset[str]  # the URIs that have had an event

    @classmethod
    async def of(cls, session: Session) -> "Outline":
        dags = {dag_id: dag for (_, dag_id), dag in (await dag_queries.definitions(session)).items()}
        return cls(dags, *await dag_queries.known_datasets(session))

    def uris(self) -> dict[str, list[str]]:
        """Every dataset that is declared, used or emitted, with the names of the Datasets that declare it."""
        used = (uri for dag in self.dags.values() for uri, _ in self._uses(dag))
        names: dict[str, list[str]] = {uri: [] for uri in (*self.emitted, *used)}
        for name in sorted(self.declared):
            names.setdefault(self._uri(name), []).append(name)
        return names

    def dataset_links(self, dag: Dag) -> Iterator[DatasetLink]:
        for uri, task_id in self._uses(dag):
            yield DatasetLink(uri=uri, dag_id=dag.dag_id, role="producer" if task_id else "consumer", task_id=task_id)

    def dependencies(self, dag: Dag) -> Iterator[Dependency]:
        """Those that this DAG's definition makes."""
        for uri in self._inputs(dag):
            for producer, task_id in self._producers.get(uri, ()):
                yield Dependency(
                    kind="dataset",
                    upstream_dag_id=producer,
                    upstream_task_id=task_id,
                    downstream_dag_id=dag.dag_id,
                    downstream_task_id=None,
                    uri=uri,
                )
        for link in dag_links(dag):
            ends = (dag.dag_id, link.task_id), (link.dag_id, link.other_task_id)
            upstream, downstream = ends if link.kind == "triggers" else ends[::-1]
            yield Dependency(
                kind=link.kind,
                upstream_dag_id=upstream[0],
                upstream_task_id=upstream[1],
                downstream_dag_id=downstream[0],
                downstream_task_id=downstream[1],
                uri=None,
            )

    @cached_property
    def _producers(self) -> dict[str, list[tuple[str, str]]]:
        producers = defaultdict(list)
        for dag_id in sorted(self.dags):
            for uri, task_id in self._uses(self.dags[dag_id]):
                if task_id:
                    producers[uri].append((dag_id, task_id))
        return producers

    def _uses(self, dag: Dag) -> Iterator[tuple[str, str | None]]:
        """Each URI that the DAG consumes, then each that it produces, with the task."""
        yield from ((uri, None) for uri in self._inputs(dag))
        yield from ((self._uri(key), task.id) for task in dag.tasks.values() for key in task.outlets)

    def _inputs(self, dag: Dag) -> list[str]:
        return sorted({self._uri(key) for key in dag.datasets.condition.keys}) if dag.datasets else []

    def _uri(self, key: str) -> str:
        spec = self.declared.get(key)
        return (spec and spec.uri) or key
