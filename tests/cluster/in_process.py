"""A controller in the test's own process, so that the test can count or alter its requests."""

import asyncio
from contextlib import asynccontextmanager

from tests.servers import devcluster
from tradewind.controller.controller import run
from tradewind.settings import ControllerSettings


@asynccontextmanager
async def controller_for(cluster, postgres_url, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", str(devcluster.KUBECONFIG))
    places = {"namespaces": [cluster.namespace], "probe_port": 0, "api_port": 0, "worker_port": 0}
    settings = ControllerSettings(database_url=postgres_url, default_image="busybox:local", **places)
    async with asyncio.TaskGroup() as group:
        controller = group.create_task(run(settings))
        yield
        controller.cancel()
