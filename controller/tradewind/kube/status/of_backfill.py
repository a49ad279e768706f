"""A Backfill's status."""

from tradewind.engine.resource import Resource
from tradewind.engine.state.world import World
from tradewind.kube.client import Json
from tradewind.kube.status.conditions import brief, in_progress, listing, stalled, succeeded, unsuccessful
from tradewind.store.records import BackfillState


def status(world: World, resource: Resource) -> Json:
    if (backfill := world.backfill_of.get(resource.key)) is None:
        return {"conditions": stalled("Invalid", listing(resource.problems))}
    record = backfill.record
    if record.ended_at is None:
        conditions = in_progress("Running", record.reason)
    elif record.state is BackfillState.SUCCESS:
        conditions = succeeded()
    else:
        conditions = unsuccessful(record.state.capitalize(), record.reason)
    done = record.succeeded + record.failed + record.left_alone
    return {
        "id": record.id,
        "state": record.state,
        "reason": brief(record.reason) or None,
        "total": record.total,
        "succeeded": record.succeeded,
        "failed": record.failed,
        "leftAlone": record.left_alone,
        "active": len(backfill.active),
        "progress": None if record.total is None else f"{done}/{record.total}",
        "endDate": record.ended_at,
        "planned": [{"logicalDate": date, "action": action} for date, action in backfill.planned],
        "conditions": conditions,
    }
