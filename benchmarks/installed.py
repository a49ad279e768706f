"""The chart's install on the cluster of `make cluster`, beside the floor and beside Airflow's command line."""

import asyncio
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from statistics import median
from typing import Any

from benchmarks import airflow, podbench
from benchmarks.rig import Figures
from tests.cluster.api import wait_until
from tests.servers import devcluster
from tradewind.resources.kinds import API_VERSION

REPEATS = 3
_QUIET_SECONDS = 30


async def pods(cluster: Any) -> Figures:
    figures = {}
    for name, count, chain in (("chain of 20 Pods", 20, True), ("30 Pods at once", 30, False)):
        dag_id = "chain" if chain else "wide"
        tasks = [{"id": f"t{n}", "bash": "true", "dependsOn": [f"t{n - 1}"] * (chain and n > 0)} for n in range(count)]
        _apply_dag(cluster, dag_id, {"maxActiveTasks": count, "tasks": tasks})
        floors, ours = [], []
        async with podbench.connect(cluster.namespace) as api:
            for repeat in range(REPEATS):
                floors.append(await podbench.floor(api, count, chain=chain))
                _wait_for_no_pods(cluster)
                ours.append(await _watch_run(api, cluster, dag_id, f"{dag_id}-{repeat}", count))
                _wait_for_no_pods(cluster)
        figures[name] = _compare("s", *([report.makespan_s for report in reports] for reports in (ours, floors)))
        if chain:
            for part in ("p50", "p95"):
                gaps = ([report.hop_from_terminated_ms[part] for report in reports] for reports in (ours, floors))
                figures[f"container ended to next Pod, {part}"] = _compare("ms", *gaps)
            waits = ([report.start_to_first_pod_ms for report in reports] for reports in (ours, floors))
            figures["run requested to first Pod"] = _compare("ms", *waits)
    return figures


async def waits(cluster: Any) -> Figures:
    _apply_dag(
        cluster,
        "waits",
        {"tasks": [{"id": "wait", "expand": {"number": "{{ range(10000) | list }}"}, "wait": {"duration": "1d"}}]},
    )
    figures = {"controller, idle": await _usage(cluster)}
    began = time.monotonic()
    _trigger(cluster, "waits", "waits")
    cluster.wait_for("dagruns", "waits", lambda run: run["status"]["tasks"]["deferred"] == 10_000)
    figures["10,000 tasks shown as deferred"] = f"{time.monotonic() - began:.1f} s"
    figures["controller, 10,000 tasks waiting"] = await _usage(cluster)
    cluster.delete("dagruns", "waits")
    return figures


async def commands(cluster: Any) -> Figures:
    """With nothing but a kubeconfig, so each request goes through the API server."""
    _apply_dag(cluster, "example", {"tasks": [{"id": "step", "empty": {}}]})
    program = [str(Path(sys.executable).with_name("tradewind")), "--namespace", cluster.namespace]
    figures = {}
    with airflow.installed() as (theirs, environment):
        for arguments in (["dags", "list"], ["dags", "trigger", "example"]):
            ours = [_time([*program, *arguments], devcluster.environment()) for _ in range(7)]
            peer = [_time([theirs, *arguments], environment) for _ in range(REPEATS)]
            figures[f"`{' '.join(arguments[:2])}`"] = _compare("ms", ours, peer, "Airflow")
    return figures


def _compare(unit: str, ours: Sequence[float], theirs: Sequence[float], name: str = "floor") -> str:
    spread = f"{min(ours):.1f} to {max(ours):.1f}"
    ratio = median(ours) / median(theirs)
    return f"{median(ours):.1f} {unit} ({spread}); {name} {median(theirs):.1f} {unit}; ratio {ratio:.2f}"


def _time(command: list[str], environment: dict[str, str]) -> float:
    began = time.monotonic()
    subprocess.run(command, env=environment, check=True, capture_output=True)
    return 1000 * (time.monotonic() - began)


def _apply_dag(cluster: Any, name: str, spec: dict[str, Any]) -> None:
    cluster.create("dags", {"apiVersion": API_VERSION, "kind": "DAG", "metadata": {"name": name}, "spec": spec})
    cluster.wait_for("dags", name, lambda dag: dag["status"]["activeGeneration"])


def _trigger(cluster: Any, dag_id: str, name: str) -> None:
    body = {"apiVersion": API_VERSION, "kind": "DAGRun", "metadata": {"name": name}, "spec": {"dagId": dag_id}}
    cluster.create("dagruns", body)


async def _watch_run(api: podbench.Api, cluster: Any, dag_id: str, name: str, count: int) -> podbench.Report:
    report = await podbench.watch(api, count, lambda: asyncio.to_thread(_trigger, cluster, dag_id, name))
    cluster.wait_for("dagruns", name, lambda run: run["status"]["state"] == "success")
    return report


def _wait_for_no_pods(cluster: Any) -> None:
    wait_until(lambda: not cluster.list("pods"), "the last Pods are gone")  # type: ignore[no-untyped-call]


async def _usage(cluster: Any) -> str:
    def read() -> tuple[float, float, int]:
        """The controller is PID 1 of its container."""
        fields = cluster.exec(cluster.controller_pods()[0], "cat", "/proc/1/stat", "/proc/uptime").stdout.split()
        return float(fields[-2]), (int(fields[13]) + int(fields[14])) / 100, int(fields[23]) * 4096

    await asyncio.sleep(10)
    before = read()
    await asyncio.sleep(_QUIET_SECONDS)
    after = read()
    return f"{100 * (after[1] - before[1]) / (after[0] - before[0]):.2f}% of a core, {after[2] / 2**20:.0f} MiB"
