"""Airflow's KubernetesPodOperator on the cluster of `make cluster`, beside the floor. It takes many minutes."""

import asyncio
import json
from collections.abc import Sequence
from functools import partial
from typing import Any

from benchmarks import podbench
from benchmarks.airflow.servers import EAGER, serving
from benchmarks.figures import Figures, compare
from benchmarks.rig import chain
from tests.servers import devcluster

Reports = Sequence[podbench.Report]


async def pods(namespace: str, repeats: int = 3) -> Figures:
    """Airflow's figures come first, and each ratio is Airflow's over the floor's."""
    figures = {}
    for name, count, chained in (("chain of 20 Pods", 20, True), ("30 Pods at once", 30, False)):
        floors = []
        async with podbench.connect(namespace) as api:
            for _ in range(repeats):
                floors.append(await podbench.floor(api, count, chain=chained))
                await _no_pods(api)
        sides = (await reports(namespace, count, chained=chained, repeats=repeats), floors)
        theirs, floor = ([each.makespan_s for each in side] for side in sides)
        figures[f"Airflow, {name}"] = compare("s", theirs, floor)
        if chained:
            theirs, floor = ([each.start_to_first_pod_ms for each in side] for side in sides)
            figures["Airflow, run requested to first Pod"] = compare("ms", theirs, floor)
    return figures


async def reports(namespace: str, count: int, *, chained: bool, repeats: int) -> Reports:
    body = {"pod": _operator_arguments(namespace)}
    spec = chain(count, **body) if chained else {"tasks": [{"id": f"t{n}", **body} for n in range(count)]}
    specs = {"pods": spec | {"maxActiveTasks": count}, "warm-up": chain(1, **body)}
    settings = (EAGER if chained else {}) | {"CORE__PARALLELISM": str(count), "SCHEDULER__MAX_TIS_PER_QUERY": "0"}
    found = []
    async with serving(specs, settings, kubernetes=True) as airflow, podbench.connect(namespace) as api:
        await airflow.run("warm-up")
        for _ in range(repeats):
            await _no_pods(api)
            found.append(await podbench.watch(api, count, partial(airflow.run, "pods")))
        await _no_pods(api)
    return found


def _operator_arguments(namespace: str) -> dict[str, Any]:
    """The floor's Pod. The operator's last wait, for the Pod's phase, polls every 2 s and has no setting."""
    return {
        "namespace": namespace,
        "image": podbench.IMAGE,
        "cmds": ["true"],
        "automount_service_account_token": False,
        "in_cluster": False,
        "config_file": str(devcluster.KUBECONFIG),
        "get_logs": False,
        "log_events_on_startup": False,
        "startup_check_interval_seconds": 1,  # 5 by default
        "startup_timeout_seconds": podbench.TIMEOUT_SECONDS,
    }


async def _no_pods(api: podbench.Api) -> None:
    async with asyncio.timeout(podbench.TIMEOUT_SECONDS):
        while json.loads(await api.call("GET", f"{api.pods}?limit=1"))["items"]:  # noqa: ASYNC110 (too brief to watch)
            await asyncio.sleep(0.5)
