"""Tradewind and then Airflow on the same work, with no Pods. Tasks write down their own times, which needs Bash 5."""

import asyncio
import shlex
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import psutil

from benchmarks.airflow.servers import AT_ONCE, EAGER, Airflow, serving
from benchmarks.figures import Figures, compare
from benchmarks.peer_up import Up, up
from benchmarks.rig import chain, running

Run = Callable[[str, int], Awaitable[object]]  # triggers a DAG, and waits until so many runs have succeeded

_EMPTY = {"tasks": [{"id": "step", "empty": {}}]}
_SETTLE_SECONDS = 10


@dataclass(frozen=True)
class Work:
    """The DAGs, and the measuring of them, which is the same for both engines."""

    times: Path
    length: int
    width: int
    repeats: int

    def specs(self) -> dict[str, Any]:
        script = f"began=$EPOCHREALTIME; echo $began $EPOCHREALTIME >> {shlex.quote(str(self.times))}"

        def wide(width: int) -> dict[str, Any]:
            return {"maxActiveTasks": AT_ONCE, "tasks": [{"id": f"t{n}", "bash": script} for n in range(width)]}

        def link(n: int) -> dict[str, Any]:
            task = {"id": "step", "bash": script, "outlets": [f"d{n + 1}"]}
            return {"tasks": [task]} | ({"datasets": {"all": [f"d{n}"]}} if n else {})

        links = {f"link-{n}": link(n) for n in range(self.length)}
        return {"warm-up": wide(AT_ONCE), "wide": wide(self.width), "chain": chain(self.length, bash=script)} | links

    async def gaps(self, run: Run, dag_id: str, runs: int) -> list[float]:
        """Each repeat's median, in milliseconds, from one task's end to the next one's start."""
        repeats = [await self._spans(run, dag_id, runs, self.length) for _ in range(self.repeats)]
        return [1000 * median(after[0] - before[1] for before, after in pairwise(spans)) for spans in repeats]

    async def throughput(self, run: Run, cpu_seconds: Callable[[], float]) -> tuple[list[float], list[float]]:
        """Tasks a second from the first one's start to the last one's end, and milliseconds of CPU for each."""
        await run("warm-up", 1)
        rates, costs = [], []
        for _ in range(self.repeats):
            before = cpu_seconds()
            spans = await self._spans(run, "wide", 1, self.width)
            costs.append(1000 * (cpu_seconds() - before) / self.width)
            rates.append(self.width / (max(end for _, end in spans) - spans[0][0]))
        return rates, costs

    async def _spans(self, run: Run, dag_id: str, runs: int, tasks: int) -> list[tuple[float, float]]:
        self.times.write_text("")
        await run(dag_id, runs)
        spans = sorted((float(start), float(end)) for start, end in map(str.split, self.times.read_text().splitlines()))
        if len(spans) != tasks:
            raise RuntimeError(f"{dag_id} ran {len(spans)} tasks, not {tasks}")
        return spans


async def tasks(length: int = 11, width: int = 96, repeats: int = 3, files: int = 9) -> Figures:
    with TemporaryDirectory() as folder:
        work = Work(Path(folder, "times"), length, width, repeats)
        async with running(work.specs()) as rig:
            rates, costs = await work.throughput(rig.time_runs, _own_cpu_seconds)
            ours = [await work.gaps(rig.time_runs, "chain", 1), await work.gaps(rig.time_runs, "link-0", length)]
        async with up() as local:
            ours.append(await _new_files(local, files))
        async with serving(work.specs(), EAGER) as airflow:
            eager_rates, eager_costs = await work.throughput(airflow.run, airflow.cpu_seconds)
            theirs = [await work.gaps(airflow.run, "chain", 1), await work.gaps(airflow.run, "link-0", length)]
            theirs.append(await _new_files(airflow, files))
        async with serving(work.specs(), {}) as airflow:
            calm_rates, calm_costs = await work.throughput(airflow.run, airflow.cpu_seconds)
    beside = partial(compare, name="Airflow")
    return {
        "gap between chained shell tasks": beside("ms", ours[0], theirs[0]),
        "dataset's producer ended to consumer started": beside("ms", ours[1], theirs[1]),
        "new file to runnable": beside("ms", ours[2], theirs[2]),
        f"shell tasks, {AT_ONCE} at once": beside("a second", rates, max(eager_rates, calm_rates, key=median)),
        "CPU for a shell task": beside("ms", costs, min(eager_costs, calm_costs, key=median)),
    }


async def airflow_idle(dags: int = 1, quiet_seconds: float = 30) -> Figures:
    """Airflow alone, from one start. Each DAG has one shell task and no schedule."""
    async with serving({f"dag-{n}": chain(1, bash="true") for n in range(dags)}, {}) as airflow:
        await asyncio.sleep(_SETTLE_SECONDS)
        before = airflow.cpu_seconds()
        await asyncio.sleep(quiet_seconds)
        share, memory = (airflow.cpu_seconds() - before) / quiet_seconds, airflow.pss_bytes()
    name = "Airflow, one DAG" if dags == 1 else f"Airflow, {dags:,} DAGs"
    return {
        f"{name}, start to loaded": f"{airflow.load_seconds:.1f} s",
        f"{name}, idle": f"{100 * share:.2f}% of a core, {memory / 2**20:.0f} MiB (PSS)",
    }


async def airflow_alone() -> Figures:
    return await airflow_idle(1) | await airflow_idle(1000)


async def _new_files(engine: Up | Airflow, count: int) -> list[float]:
    """Milliseconds from a file's arrival to the sending of the first trigger that is accepted."""
    delays = []
    for n in range(count + 1):
        await asyncio.sleep(1 + n / count)  # spreads the arrivals evenly over Airflow's loop of a second
        engine.add_file(f"new-{n}", _EMPTY)
        began = sent = time.monotonic()
        async with asyncio.timeout(60):
            while not await engine.try_trigger(f"new-{n}"):
                await asyncio.sleep(0.01)
                sent = time.monotonic()
        delays.append(1000 * (sent - began))
    return delays[1:]  # the first warms up


def _own_cpu_seconds() -> float:
    """The engine's, its supervisor's and its ended tasks'. Postgres is a child too, and does not count."""
    own = psutil.Process()
    supervisors = [child for child in own.children() if "supervisor" in " ".join(child.cmdline())]
    return sum(sum(process.cpu_times()[:4]) for process in (own, *supervisors))
