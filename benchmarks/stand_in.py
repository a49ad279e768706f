"""Stands in for a node: each new Pod, which no scheduler takes, runs and succeeds at once."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager

from benchmarks import podbench

NO_SCHEDULER = {"schedulerName": "stand-in"}


@asynccontextmanager
async def node(namespace: str) -> AsyncIterator[None]:
    async with podbench.connect(namespace) as api, asyncio.TaskGroup() as group:
        serving = group.create_task(_serve(api, await api.version(), group))
        yield
        serving.cancel()


async def _serve(api: podbench.Api, version: str, group: asyncio.TaskGroup) -> None:
    async with aclosing(api.events(version)) as events:
        async for kind, pod in events:
            if kind == "ADDED":
                group.create_task(_run(api, pod))


async def _run(api: podbench.Api, pod: podbench.Json) -> None:
    now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
    ended = {"exitCode": 0, "reason": "Completed", "startedAt": now, "finishedAt": now}
    for phase, state in (("Running", {"running": {"startedAt": now}}), ("Succeeded", {"terminated": ended})):
        container = {"name": "main", "image": podbench.IMAGE, "imageID": "", "ready": False, "restartCount": 0}
        status = {"phase": phase, "startTime": now, "containerStatuses": [container | {"state": state}]}
        await api.call("PATCH", f"{api.pods}/{pod['metadata']['name']}/status", {"status": status})
