"""Backfills that a command asks for. They live in the engine, so the command may go away."""

from dataclasses import dataclass
from datetime import datetime
from uuid import uuid4

from tradewind.engine.decide.backfills import backfills
from tradewind.engine.decide.backfills.planning import Span
from tradewind.engine.refusals import Conflict, NotFound, Refused
from tradewind.engine.session import Session
from tradewind.engine.state.world import World
from tradewind.resources.backfill import BackfillSpec
from tradewind.store import queries
from tradewind.store.records import BackfillRecord


@dataclass(frozen=True, slots=True)
class Planned:
    logical_date: datetime
    data_interval_start: datetime
    data_interval_end: datetime
    action: str


async def plan(session: Session, spec: BackfillSpec) -> list[Planned]:
    span, total = await _measure(session, spec)
    steps = await span.plan(session.database, total)
    return [Planned(interval.start, interval.start, interval.end, step.value) for interval, step in steps]


async def start(session: Session, spec: BackfillSpec) -> BackfillRecord:
    if spec.dry_run:
        raise Refused("a dry run starts nothing; ask for its plan")
    span, total = await _measure(session, spec)
    backfill_id = f"{span.now:%Y%m%d-%H%M%S}-{uuid4().hex[:6]}"

    def handler(world: World) -> BackfillRecord:
        by_id = spec.model_copy(update={"dag_id": span.dag.dag_id})
        record = backfills.create(world, backfill_id, session.namespace, by_id, None).record
        record.created_at, record.total = span.now, total
        return record

    detail = {"id": backfill_id, **spec.model_dump(mode="json", exclude_defaults=True, exclude={"dag_id", "conf"})}
    return await session.change("backfill", span.dag.dag_id, detail, handler)


async def stop(session: Session, backfill_id: str) -> BackfillRecord:
    async def handler(world: World) -> BackfillRecord:
        backfill = world.backfills.get(backfill_id)
        record = backfill.record if backfill else await queries.find_backfill(world.database, backfill_id)
        if record is None or record.namespace != session.namespace:
            raise NotFound(f"there is no backfill {backfill_id}; `tradewind dags list-backfills` lists them")
        if backfill is None:
            raise Conflict(f"the backfill {backfill_id} has already ended")
        backfills.stop(world, backfill, f"stopped by {session.user}")
        return record

    return await session.change("stop backfill", None, {"id": backfill_id}, handler)


async def _measure(session: Session, spec: BackfillSpec) -> tuple[Span, int]:
    async with session.reading() as world:
        span = Span.of(session.present_dag(world, spec.dag_id), spec, session.now())
    return span, await span.count(session.database)
