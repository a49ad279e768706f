"""`helm upgrade` from the released commit's chart and images, under running tasks. `make upgrade` runs this."""

import os
import shutil
import subprocess

import pytest

from tests import released
from tests.cluster.api import wait_until
from tests.cluster.release import CHART, COMMAND_LINE, RELEASE, Cluster
from tests.cluster.stage import attention, set_up
from tests.servers import devcluster

TAG = released.RELEASED[:7]
TOKEN = "canary-of-the-upgrade"


@pytest.fixture
def old_tree(tmp_path):
    tree = released.unpack(tmp_path / "released")
    for image in ("controller", "runner"):
        shutil.copy(tree / "images" / image / "Dockerfile", tree)
        subprocess.run([devcluster.ROOT / "hack/dev-cluster", "build", f"tradewind-{image}:{TAG}", tree], check=True)
    return tree


def old_command(tree, cluster: Cluster, *arguments):
    """The released command line, as today's speaks only TLS."""
    env = devcluster.environment() | {"PYTHONPATH": os.fspath(tree / "controller")}
    command = (*COMMAND_LINE, "--namespace", cluster.namespace, *arguments)
    return subprocess.run(command, env=env, cwd=tree, check=True, stdout=subprocess.PIPE, text=True).stdout


def test_running_work_is_finished_by_the_new_release(spare_cluster, host_ip, old_tree):
    cluster, old_image = spare_cluster, f"tradewind-runner:{TAG}"
    values = {"replicas": 2, "image": {"tag": TAG}, "tasks": {"defaultImage": old_image}}
    cluster.install(values, chart=old_tree / "helm/tradewind")
    with set_up(cluster, None, host_ip) as stage:
        old_command(old_tree, cluster, "variables", "set", "token", TOKEN)
        stage.play("upgrade", **{"old-image": old_image})
        for gate in ("script", "restartable", "once"):
            stage.server.wait_for_call(f"/gate/{gate}")
        stage.status("dagruns", "across", lambda status: status["tasks"] == {"running": 3, "deferred": 1})
        old_command(old_tree, cluster, "datasets", "emit", "first")

        new = ("--set", "image.tag=dev", "--set", "tasks.defaultImage=tradewind-runner:dev")
        flags = ("--take-ownership", "--disable-openapi-validation")  # another test's release may own the new CRDs
        cluster.helm("upgrade", RELEASE, CHART, "--reset-then-reuse-values", *flags, *new)
        cluster.wait_until_ready()
        wait_until(lambda: len(stage.server.calls("/gate/restartable")) == 2, "the Python task is started again")
        stage.server.open("script", "restartable", "once")
        stage.tradewind("tasks approve across defers manual__across")

        status = stage.finished("across")
        assert status["tasks"] == {"success": 4, "failed": 1}
        assert "certificate authority" in attention(status)["once"]
        starts = {
            path: len(stage.server.calls(path)) for path in ("/gate/script", "/gate/once", f"/received/{TOKEN}/7/j-1")
        }
        assert set(starts.values()) == {1}, starts
        assert stage.tradewind("tasks logs across script manual__across") == "before ***\nafter\n"
        stage.wait_for_runs("consumer", ["success"])
        stage.wait_until_pods_are_gone("across")

        cluster.apply((devcluster.ROOT / "examples/hello.yaml").read_text())
        assert stage.finished("hello-now")["state"] == "success"
