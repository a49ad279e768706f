"""Large inputs, each also at a tenth of its size, to show that cost grows no faster than the work.

Each case has a process of its own, so that its peak memory is its own.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import ProcessPoolExecutor
from datetime import datetime, timedelta
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import psycopg

from benchmarks.delay import delayed
from benchmarks.figures import Figures
from benchmarks.rig import chain, fresh_database, milliseconds, running, until
from tradewind.engine.engine import wall_clock
from tradewind.engine.state.live import LiveRun

_EMPTY: dict[str, Any] = {"empty": {}}

# Settled runs of 50 tasks, each with one attempt.
_HISTORY = """
INSERT INTO run (id, namespace, dag_id, run_id, run_type, version, resource, mirrored, logical_date, interval_start,
                 interval_end, conf, created_at, state, reason, ended_at, cut_short, reopened, emits_events, settled,
                 purged)
SELECT n, 'default', 'chain', 'manual__' || n, 'manual', '', '', true, at, at, at, '{{}}', at, 'success', '', at,
       false, false, true, true, false
FROM generate_series(1, {runs}) n, LATERAL (SELECT now() - n * interval '1 minute' AS at) times;
INSERT INTO task_instance (run, task_id, map_index, state, reason, try_number, attempts, disruptions, cleared_tries,
                           resumes_try)
SELECT n, 't' || t, -1, 'success', '', 1, 1, 0, 0, false FROM generate_series(1, {runs}) n, generate_series(10, 59) t;
INSERT INTO attempt (run, task_id, map_index, number, name, try_number, queued_at, state, reason, created, ended_at,
                     abandoned, log_size)
SELECT run, task_id, -1, 1, task_id || '-' || run, 1, now(), 'success', '', true, now(), false, 0 FROM task_instance;
ANALYZE;
"""


async def deep(size: int) -> str:
    return await _one_run(chain(size, **_EMPTY))


async def wide(size: int) -> str:
    return await _one_run({"tasks": [{"id": f"t{n}", **_EMPTY} for n in range(size)]})


async def layered(size: int) -> str:
    """Layers of 25, each task depending on the whole layer before."""
    layer_before = [[f"t{m}" for m in range(max(0, n - n % 25 - 25), n - n % 25)] for n in range(size)]
    return await _one_run({"tasks": [{"id": f"t{n}", "dependsOn": layer_before[n], **_EMPTY} for n in range(size)]})


async def same_tick(size: int) -> str:
    """A fifth of the DAGs are due at once."""
    due, ends = wall_clock() + timedelta(seconds=2 + size / 700), dict[LiveRun, datetime]()
    soon, later = {"schedule": "@once", "startDate": due.isoformat()}, {"schedule": "0 0 1 1 *"}
    specs = {f"dag-{n}": chain(3, **_EMPTY) | (later if n % 5 else soon) for n in range(size)}

    def note(run: LiveRun, _: object, at: datetime) -> None:
        if run.finished:
            ends.setdefault(run, at)

    began = time.monotonic()
    async with running(specs) as rig:
        loaded, rig.on_commit = time.monotonic() - began, note
        await until(lambda: not rig.engine.world.has_work)
        if wall_clock() > due:
            raise RuntimeError("the tick came before the DAGs were loaded")
        await until(lambda: len(ends) == size // 5)
    late = (max(ends.values()) - due).total_seconds()
    return f"loaded in {loaded:.1f} s; all due runs finished {late:.2f} s after the tick"


async def active_runs(size: int) -> str:
    parked = {"maxActiveRuns": size, "tasks": [{"id": "park", "wait": {"duration": "1d"}}]}
    async with running({"parked": parked, "chain": chain(100, bash="true")}) as rig:
        await asyncio.gather(*(rig.trigger("parked") for _ in range(size)))
        await until(lambda: sum(bool(each.record.wait) for each in rig.engine.world.attempts.values()) == size)
        return f"gap in a chain {milliseconds(await rig.gaps('chain', runs=1))}"


async def history(size: int) -> str:
    with fresh_database() as url:
        async with running({}, url):
            pass
        with psycopg.connect(url, autocommit=True) as connection:
            connection.execute(_HISTORY.format(runs=size // 50).encode())
            connection.execute("CHECKPOINT")
        began = time.monotonic()
        async with running({"chain": chain(100, bash="true")}, url) as rig:
            started = time.monotonic() - began
            return f"started in {started:.2f} s; gap in a chain {milliseconds(await rig.gaps('chain', runs=1))}"


async def output(size: int) -> str:
    return await _one_run({"tasks": [{"id": "print", "bash": f"seq 99999999 | head -c {size}000000"}]})


async def distant(size: int) -> str:
    with fresh_database() as url, delayed(url, round_trip=size / 1e6) as far:
        async with running({"chain": chain(100, bash="true"), "empty": chain(5000, **_EMPTY)}, far) as rig:
            gaps, took = await rig.gaps("chain", runs=1), await rig.time_runs("empty", 1)
    return f"gap in a chain {milliseconds(gaps)}; {5000 / took:,.0f} `empty` tasks/s"


CASES: dict[str, tuple[Callable[[int], Awaitable[str]], int]] = {
    "{:,} tasks, deep": (deep, 5000),
    "{:,} tasks, wide": (wide, 5000),
    "{:,} tasks, densely layered": (layered, 5000),
    "{:,} DAGs": (same_tick, 10_000),
    "{:,} runs active": (active_runs, 1000),
    "{:,} attempts stored": (history, 5_000_000),
    "{:,} MB of output": (output, 100),
    "Postgres {:,} µs away": (distant, 2000),
}


async def scale() -> Figures:
    figures = {}
    for name, (case, full_size) in CASES.items():
        for size in (full_size // 10, full_size):
            with ProcessPoolExecutor(1, get_context("spawn")) as process:
                figures[name.format(size)] = await asyncio.wrap_future(process.submit(measure, case, size))
    return figures


def measure(case: Callable[[int], Any], size: int) -> str:
    figure = asyncio.run(case(size))
    # Not getrusage, which starts a new process off with its parent's peak.
    peak = Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]
    return f"{figure}; peak {int(peak) / 1024:.0f} MiB"


async def _one_run(spec: dict[str, Any]) -> str:
    async with running({"large": spec}) as rig:
        return f"{await rig.time_runs('large', 1):.2f} s"
