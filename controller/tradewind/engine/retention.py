"""Sweeps old history away. Each batch runs inside a turn of the loop, so that no clear can race with it."""

from collections.abc import AsyncIterator
from datetime import timedelta
from functools import partial

from tradewind.engine.faults import contained
from tradewind.engine.state.world import World
from tradewind.store import retention

FIRST_SWEEP_AFTER = timedelta(minutes=5)
BETWEEN_SWEEPS = timedelta(hours=1)
_BETWEEN_BATCHES = timedelta(seconds=0.1)
_TIMER = "retention"


def start(world: World, keep: timedelta) -> None:
    if world.follows_schedules:
        _after(world, FIRST_SWEEP_AFTER, keep, None)


def _after(world: World, delay: timedelta, keep: timedelta, sweep: AsyncIterator[None] | None) -> None:
    world.timers.set(_TIMER, world.now + delay, partial(world.gather, _TIMER, partial(_batch, world, keep, sweep)))


async def _batch(world: World, keep: timedelta, sweep: AsyncIterator[None] | None) -> None:
    _after(world, BETWEEN_SWEEPS, keep, None)  # stands if this batch is the last, or fails
    sweep = sweep or retention.sweep(world.database, world.now - keep, world.now)
    await world.flush()
    with contained("the sweep of old history"):
        async for _ in sweep:
            _after(world, _BETWEEN_BATCHES, keep, sweep)
            return
    world.effects.collects = True
