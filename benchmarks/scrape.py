"""What metrics cost: a scrape of a large engine, and the counting of one task."""

import asyncio
import time
from itertools import pairwise

from benchmarks.figures import Figures
from benchmarks.rig import chain, milliseconds, running, until
from tradewind.engine.measures import Measure, Measurement
from tradewind.monitoring.metrics import Metrics

_ONE_TASK: list[Measurement] = [
    (Measure.PENDING_SECONDS, ("default",), 1),
    (Measure.ATTEMPT_SECONDS, ("default",), 10),
    (Measure.TASK_FINISHED, ("default", "success"), 1),
]


async def scrape() -> Figures:
    """10,000 DAGs, of which 1,000 have a run with 10 tasks waiting."""
    parked = {"tasks": [{"id": f"t{n}", "wait": {"duration": "1d"}} for n in range(10)]}
    specs = {f"dag-{n}": parked if n < 1000 else chain(3, empty={}) for n in range(10_000)}
    metrics, took, longest = Metrics(), [], []
    async with running(specs) as rig:
        await asyncio.gather(*(rig.trigger(f"dag-{n}") for n in range(1000)))
        await until(lambda: sum(bool(each.record.wait) for each in rig.engine.world.attempts.values()) == 10_000)
        await rig.engine.inbox.committed()
        for _ in range(20):
            turns, scraping = [time.perf_counter()], asyncio.create_task(metrics.scrape(rig.engine, ["default"], []))
            while not scraping.done():
                await asyncio.sleep(0)
                turns.append(time.perf_counter())
            took.append(turns[-1] - turns[0])
            longest.append(max(after - before for before, after in pairwise(turns)))
    began = time.process_time()
    metrics.activity.record(_ONE_TASK * 10_000)
    return {
        "scrape: 10,000 DAGs, 10,000 tasks open": milliseconds(took),
        "its longest hold on the loop": milliseconds(longest),
        "its series": str(scraping.result().count(b"\ntradewind_")),
        "counting one task": f"{100 * (time.process_time() - began):.1f} µs of CPU",
    }
