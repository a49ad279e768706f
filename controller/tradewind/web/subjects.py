"""The DAG or the run that a page is about, with what its heading shows."""

from dataclasses import dataclass
from functools import lru_cache
from types import SimpleNamespace

from tradewind.api import lookup
from tradewind.api.caller import Caller
from tradewind.api.routes import backfills, dags, runs, tasks
from tradewind.api.schemas.dags import DagDetails
from tradewind.definition.compile import restore_dag
from tradewind.definition.model import Dag
from tradewind.engine.resource import Key
from tradewind.engine.state.world import World
from tradewind.scheduling.states import TaskState
from tradewind.store import queries
from tradewind.store.history import overviews
from tradewind.store.records import RunRecord
from tradewind.web.rendering import aside
from tradewind.web.visit import Visit

_restored = lru_cache(maxsize=8)(restore_dag)


@dataclass(frozen=True, slots=True)
class ShownDag:
    id: str
    details: DagDetails
    definition: Dag
    problems: list[str]  # of its resource, while its last valid version goes on
    stall: str | None
    may: SimpleNamespace


@dataclass(frozen=True, slots=True)
class ShownRun:
    caller: Caller
    record: RunRecord
    definition: Dag
    states: overviews.States
    may: SimpleNamespace

    @property
    def first_failure(self) -> str | None:
        return next((each for each in self.definition.graph.order if self.states.get(each) is TaskState.FAILED), None)

    @property
    def finished(self) -> bool:
        return self.record.finished


async def shown_dag(visit: Visit, name: str) -> ShownDag:
    details, caller = await visit.call(dags.get_dag, name), await visit.admitted(dags.get_dag)

    def gather(world: World) -> tuple[Dag, list[str], str | None]:
        resource = world.resources.get(Key("DAG", caller.namespace, details.resource or ""))
        dag = caller.session.dag(world, name)
        return dag.definition, list(map(str, resource.problems if resource else ())), world.stalled.get(dag.ident)

    may = await visit.may(
        trigger=runs.trigger, pause=dags.set_paused, clear=tasks.clear, backfill=backfills.start_backfill
    )
    return ShownDag(details.dag_id, details, *await caller.session.look(gather), may)


async def shown_run(visit: Visit, dag_id: str, run_id: str) -> ShownRun:
    """Also of a DAG that has been deleted."""
    caller = await visit.admitted(runs.get_run, tasks.list_task_instances)
    record = await lookup.find_run(caller, dag_id, run_id)
    states = await overviews.states_in(caller.database, record.id)
    may = await visit.may(
        trigger=runs.trigger, stop=runs.stop, clear=tasks.clear, mark=tasks.mark, approve=tasks.approve
    )
    return ShownRun(caller, record, await version_of(caller, record.dag_id, record.version), states, may)


async def version_of(caller: Caller, dag_id: str, version: str) -> Dag:
    """Versions are stored by content alone, so the caller must know that this one is the DAG's."""
    live = await caller.session.look(lambda world: world.dags.get((caller.namespace, dag_id)))
    if live and live.definition.version == version:
        return live.definition
    stored = (await queries.dag_versions(caller.database, [version]))[version]
    return await aside(_restored, dag_id, stored.source, stored.format)
