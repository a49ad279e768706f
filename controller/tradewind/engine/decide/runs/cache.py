"""What a task with a `cache` adds to it, and takes from it."""

from collections.abc import Iterable
from dataclasses import replace

from tradewind.engine.state.live import LiveTask
from tradewind.engine.state.world import World
from tradewind.store.records import CacheRecord, CacheUse, Read, ResultRecord

_MOST_READS = 256


def note_reads(world: World, task: LiveTask, reads: Iterable[Read]) -> None:
    if (use := task.record.cache) and use.key and (new := [it for it in dict.fromkeys(reads) if it not in use.reads]):
        task.record.cache = replace(use, reads=(*use.reads, *new))
        world.changes.save(task.record)
        if len(task.record.cache.reads) > _MOST_READS:
            give_up(world, task, f"it reads more than {_MOST_READS} values")


def give_up(world: World, task: LiveTask, cause: str) -> None:
    """What it gives this time is not kept."""
    if use := task.record.cache:
        task.record.cache = replace(use, key="", reads=(), miss=cause)
        world.changes.save(task.record)


def keep(world: World, task: LiveTask) -> None:
    """Of a task that has succeeded."""
    record = task.record
    if (use := record.cache) and use.key and not use.hit and task.spec.cache:
        entry = _entry(world, use)
        entry.run, entry.run_id, entry.task_id = record.run, task.run.record.run_id, record.task_id
        entry.made_at, entry.expires_at = world.now, world.now + task.spec.cache.ttl
        entry.result, entry.result_form, entry.outlet_events = record.result, record.result_form, record.outlet_events
        world.changes.save(entry)


def take(world: World, task: LiveTask, entry: CacheRecord, large: Iterable[ResultRecord]) -> None:
    record = task.record
    record.result, record.result_form, record.outlet_events = entry.result, entry.result_form, entry.outlet_events
    for row in large:
        world.changes.save(replace(row, run=record.run))


def distrust(world: World, task: LiveTask) -> None:
    """Before a user clears it by name: what it gave is not to be given again, here or in another run."""
    for use in filter(None, (each.record.cache for each in task.instances())):
        world.changes.delete(_entry(world, use))


def _entry(world: World, use: CacheUse) -> CacheRecord:
    return CacheRecord(key=use.key, variant=world.keyring.digest(repr(use.reads))[:32], reads=use.reads)
