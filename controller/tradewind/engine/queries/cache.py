"""Why a task with a `cache` had to run."""

from tradewind.engine.state.live import LiveTask
from tradewind.store import cache
from tradewind.store.database import Database


async def why_missed(database: Database, task: LiveTask) -> str | None:
    """None unless it has."""
    if (use := task.record.cache) is None or use.hit or not (use.parts or use.miss):
        return None
    if use.miss:
        return use.miss
    last = await cache.last_use(database, task.run.record, task.record)
    if last is None or last.cache is None:
        return "no earlier run has given what it needs"
    if not last.cache.key:
        return f"what it gave last time was not kept, as {last.cache.miss}"
    if changed := [name for name in use.parts | last.cache.parts if use.parts.get(name) != last.cache.parts.get(name)]:
        return f"since it last succeeded, there has been a change to {'; '.join(changed[:5])}"
    return "what it gave last time is past its ttl, was cleared, or was still being made"
