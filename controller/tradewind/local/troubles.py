"""What a cluster would show in the status of a resource whose own file has no error."""

from tradewind.engine.resource import Key
from tradewind.engine.state.dataset_catalog import describe_loop
from tradewind.engine.state.live import Request
from tradewind.engine.state.world import World
from tradewind.store.records import BackfillState


def trouble_with(world: World, key: Key, request: Request | None) -> str | None:
    if request:
        return request.obstacle[1] if request.obstacle else None
    resource = world.resources.get(key)
    if resource is None:
        return None
    if key.kind == "DAG" and (stall := world.stalled.get((key.namespace, resource.dag_id))):
        return stall
    if resource.problems or resource.breaches:
        return "\n".join(map(str, resource.problems)) or "\n".join(f"warning: {each}" for each in resource.breaches)
    if key.kind in ("Variable", "Connection"):
        return world.vault.health(*key).problem
    if backfill := world.backfill_of.get(key):
        record = backfill.record
        return record.reason or None if record.state in (BackfillState.RUNNING, BackfillState.FAILED) else None
    if dag := world.dags.get((key.namespace, resource.dag_id)):
        if dag.record.resource != key.name:
            return f"the DAG {dag.record.resource} has the id {resource.dag_id}; this one counts once that is gone"
        if loop := world.loops.get(dag.ident):
            return describe_loop(key.namespace, loop)
    return None
