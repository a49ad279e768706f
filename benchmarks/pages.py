"""The web pages, over HTTP, on an install with 10,000 DAGs and a million attempts."""

import asyncio
import re
import socket
import time
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from html import unescape
from multiprocessing import get_context
from random import Random
from statistics import median
from typing import Any

import psycopg
import urllib3

from benchmarks.crowd import TOKEN, Backend
from benchmarks.figures import Figures
from benchmarks.rig import Rig, chain, fresh_database, milliseconds, running, until
from tradewind.api.access import TokenAccess
from tradewind.api.app import create_app
from tradewind.api.server import serve
from tradewind.engine.operations import dags
from tradewind.web.mount import WithPages

_REPEATS = 9
_RUN = "dags/large/runs/manual__1"
_PAGES = {
    "home": "dags",
    "home, searched": "dags?q=dag-12&tag=team-3",
    "runs": "runs",
    "runs that failed": "runs?state=failed",
    "grid, 50 tasks": "dags/dag-1",
    "grid, 1,000 tasks": "dags/large",
    "graph, 1,000 tasks in groups": "dags/grouped/graph",
    "graph, 1,000 tasks in none": f"{_RUN}/graph",
    "graph, one of 1,000 tasks": "dags/large/graph?task=t500",
    "durations, 1,000 tasks": "dags/large/durations",
    "source, 1,000 tasks": "dags/large/source",
    "about": "dags/large/about",
    "run, 1,000 tasks": _RUN,
    "Gantt, 1,000 tasks": f"{_RUN}/gantt",
    "task": f"{_RUN}/tasks/t500",
    "rendered fields": f"{_RUN}/tasks/t500/rendered",
    "trigger": "dags/large/trigger",
    "clear, previewing 1,000 tasks": "dags/large/clear?run_id=manual__1",
    "backfill, previewing a year": "dags/dag-1/backfill?start_date=2024-01-01&end_date=2024-12-31",
    "datasets": "datasets",
    "dataset": "dataset?uri=table-10",
    **{name: name for name in ("dependencies", "operators", "sla-misses", "waits", "import-errors", "backfills")},
    **{name: name for name in ("audit", "notifications", "variables", "connections", "pools")},
}
_OPEN_TABS = ("dags", "dags/chain", "dags/chain/graph", "runs", "dags/large")

# 100 runs of `large`, and the rest of the attempts in runs of 50 tasks, 20 to a DAG. One run in 50 has missed an SLA.
_HISTORY = """
INSERT INTO run (id, namespace, dag_id, run_id, run_type, version, resource, mirrored, logical_date, interval_start,
                 interval_end, conf, created_at, state, reason, started_at, ended_at, cut_short, reopened, emits_events,
                 settled, purged)
SELECT n, 'default', dag_id, 'manual__' || n, 'manual', version, '', true, at, at, at, '{{}}', at,
       CASE n % 97 WHEN 0 THEN 'failed' ELSE 'success' END, '', at, at + interval '50 seconds', false, false, true,
       true, false
FROM generate_series(1, 100 + {small_runs}) n
JOIN dag ON dag_id = CASE WHEN n <= 100 THEN 'large' ELSE 'dag-' || (n - 101) / 20 END,
LATERAL (SELECT now() - n * interval '1 minute' AS at) times;
INSERT INTO task_instance (run, task_id, map_index, state, reason, try_number, attempts, disruptions, cleared_tries,
                           resumes_try, started_at, ended_at)
SELECT id, 't' || t, -1, 'success', '', 1, 1, 0, 0, false, started_at + t * interval '40 ms', ended_at
FROM run, generate_series(0, CASE dag_id WHEN 'large' THEN 999 ELSE 49 END) t;
INSERT INTO attempt (run, task_id, map_index, number, name, try_number, queued_at, state, reason, created, started_at,
                     ended_at, abandoned, log_size)
SELECT run, task_id, -1, 1, task_id || '-' || run, 1, started_at, 'success', '', true, started_at, ended_at, false, 0
FROM task_instance;
INSERT INTO sla SELECT id, 't1', ended_at, ended_at FROM run WHERE id % 50 = 0;
ANALYZE;
"""


async def pages(dag_count: int = 10_000, attempts: int = 1_000_000) -> Figures:
    with fresh_database() as url, ProcessPoolExecutor(len(_OPEN_TABS), get_context("spawn")) as visitors:
        async with running(_specs(dag_count), url) as rig, asyncio.TaskGroup() as group:
            await until(lambda: not rig.engine.world.has_work)
            await rig.engine.inbox.committed()
            await asyncio.to_thread(_fill, url, (attempts - 100_000) // 50)
            rig.engine.world.last_run_id = attempts
            await asyncio.gather(*(dags.emit(rig.session, "table-10", logical_date=None) for _ in range(50)))
            await until(lambda: not rig.engine.world.dags["default", "dag-11"].runs)

            listener, backend = socket.create_server(("127.0.0.1", 0)), Backend(rig.engine, rig.session.database)
            app = WithPages(create_app(backend, TokenAccess(TOKEN)), backend, TokenAccess(TOKEN))
            server, root = group.create_task(serve(app, listener)), f"http://127.0.0.1:{listener.getsockname()[1]}"
            figures = await asyncio.wrap_future(visitors.submit(time_pages, root))
            figures["gap in a chain, no page open"] = milliseconds([gap for _ in range(5) for gap in await _gaps(rig)])
            figures["with five live pages open"] = await _gaps_beside(rig, visitors, root, _OPEN_TABS, live=True)
            figures["with pages asked for without a pause"] = await _gaps_beside(
                rig, visitors, root, ["dags"], live=False
            )
            server.cancel()
    return figures


def time_pages(root: str) -> Figures:
    """The first visit compiles templates and fills caches. A graph's includes its layout."""
    figures = {}
    for name, path in _PAGES.items():
        first, *rest = (1000 * _visit(root, path)[1] for _ in range(1 + _REPEATS))
        figures[f"page: {name}"] = f"{median(rest):.0f} ms (at most {max(rest):.0f}); the first time {first:.0f} ms"
    return figures


def keep_open(root: str, path: str, live: bool, seconds: float) -> int:
    """A live page does as the script in it does. Gives the number of visits."""
    end, visits = time.monotonic() + seconds, 0
    while time.monotonic() < end:
        page, took = _visit(root, path)
        visits += 1
        if live:
            time.sleep(max(1, 10 * took))
            changes = unescape(re.findall(r'data-changes="([^"]*)"', page)[0])
            _visit(root, f"{changes.removeprefix('/ui/default/')}&by={int(time.time() + end - time.monotonic()) + 1}")
    return visits


async def _gaps_beside(rig: Rig, visitors: ProcessPoolExecutor, root: str, paths: Sequence[str], *, live: bool) -> str:
    await asyncio.gather(*(asyncio.wrap_future(visitors.submit(keep_open, root, path, False, 0.3)) for path in paths))
    tabs = asyncio.gather(*(asyncio.wrap_future(visitors.submit(keep_open, root, path, live, 8)) for path in paths))
    gaps: list[float] = []
    while not tabs.done():
        gaps += await _gaps(rig)
    return f"{milliseconds(gaps)}, beside {sum(await tabs)} pages in 8 s"


async def _gaps(rig: Rig) -> list[float]:
    """Once the run before has settled, or its end would be taken for this one's."""
    await until(lambda: not rig.engine.world.dags["default", "chain"].runs, every=0.005)
    return await rig.gaps("chain", runs=1)


def _visit(root: str, path: str) -> tuple[str, float]:
    headers = {"X-Tradewind-Token": TOKEN, "X-Tradewind-Refresh": "true", "Accept-Encoding": "gzip"}
    began = time.monotonic()
    answer = urllib3.request("GET", f"{root}/ui/default/{path}", headers=headers, timeout=60)
    took = time.monotonic() - began
    if answer.status >= 300 or b"could not be laid out" in answer.data:
        raise RuntimeError(f"{path} was not shown: {answer.status}")
    return answer.data.decode(), took


def _fill(url: str, small_runs: int) -> None:
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(_HISTORY.format(small_runs=small_runs).encode())
        connection.execute("CHECKPOINT")


def _specs(count: int) -> dict[str, Any]:
    """One DAG in ten produces a dataset, which the next consumes."""
    specs = {}
    for n in range(count - 3):
        spec = chain(50 if n < 3 else 3, empty={})
        spec.update(tags=[f"team-{n % 20}"], description=f"Loads table {n}.")
        if n % 10 == 0:
            spec["tasks"][-1]["outlets"] = [f"table-{n}"]
        consumes = n % 10 == 1 and n > 1
        specs[f"dag-{n}"] = spec | ({"datasets": {"all": [f"table-{n - 1}"]}} if consumes else {"schedule": "@daily"})
    random = Random(1)  # layers of 50, each task after two of the layer before
    tasks: list[dict[str, Any]] = [
        {"id": f"t{n}", "bash": f"load {n} {{{{ ds }}}}"}
        | {"dependsOn": [f"t{m}" for m in random.sample(range(n - n % 50 - 50, n - n % 50), 2)] if n >= 50 else []}
        for n in range(1000)
    ]
    grouped = [task | {"group": f"layer-{n // 50}"} for n, task in enumerate(tasks)]
    return specs | {"large": {"tasks": tasks}, "grouped": {"tasks": grouped}, "chain": chain(100, bash="true")}
