"""A leader freezes with a Pod's request ready, and sends it long after another has finished that attempt."""

import asyncio
import subprocess
import sys
import time
from contextlib import contextmanager

import psutil
import pytest

from tests.cluster.api import wait_until
from tests.cluster.in_process import controller_for
from tests.cluster.stage import set_up
from tests.servers import devcluster
from tests.servers.ports import free_port
from tradewind.kube.client import REQUEST_LIFE_SECONDS


@contextmanager
def freezing_controller(namespace, url):
    settings = {"DATABASE_URL": url, "NAMESPACES": namespace, "DEFAULT_IMAGE": "busybox:local", "PROBE_PORT": "0"}
    env = {
        f"TRADEWIND_{name}": value
        for name, value in (settings | {"API_PORT": str(free_port()), "WORKER_PORT": "0"}).items()
    }
    command = [sys.executable, "-m", "tests.cluster.freezing"]
    options = {"env": devcluster.environment() | env, "cwd": devcluster.ROOT, "stdout": subprocess.PIPE, "text": True}
    with psutil.Popen(command, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def wake_late(stage, old):
    wait_until(lambda: stage.cluster.list("pods"), "a Pod has the attempt's name")
    time.sleep(REQUEST_LIFE_SECONDS + 10)  # by when any other Pod is gone
    old.resume()
    answer = old.stdout.readline()
    wait_until(lambda: not stage.cluster.list("pods"), "the name is freed")
    return answer


@pytest.mark.usefixtures("cluster")  # for the CRDs
@pytest.mark.parametrize("starts", [1, 0], ids=["run by its successor", "stopped before it had a Pod"])
async def test_its_request_starts_nothing(spare_cluster, host_ip, postgres_url, monkeypatch, starts):
    with (
        set_up(spare_cluster, None, host_ip) as stage,
        freezing_controller(spare_cluster.namespace, postgres_url) as old,
    ):
        stage.play("frozen")
        await asyncio.to_thread(wait_until, lambda: old.status() == psutil.STATUS_STOPPED, "the leader freezes")
        if not starts:
            spare_cluster.delete("dagruns", "frozen")
        async with controller_for(spare_cluster, postgres_url, monkeypatch):
            assert await asyncio.to_thread(wake_late, stage, old) == "409\n"
        assert len(stage.server.calls("/started")) == starts
