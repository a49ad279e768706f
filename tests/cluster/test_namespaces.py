"""Of three watched namespaces, one is deleted and one is closed to the controller, under running tasks."""

import secrets

import pytest

from tests.cluster.api import wait_until
from tests.cluster.release import RELEASE, Cluster, fresh_namespaces
from tests.cluster.stage import Stage, set_up


@pytest.mark.usefixtures("cluster")  # for the CRDs
def test_neither_holds_up_the_third_and_the_closed_one_loses_nothing(host_ip):
    names = [f"test-{secrets.token_hex(3)}-{name}" for name in ("deleted", "closed")]
    with fresh_namespaces(also=names) as cluster, set_up(cluster, None, host_ip) as stage:
        deleted, closed = (Stage(Cluster(name, cluster.own.namespace), None, stage.server) for name in names)
        bare = {"crds": {"install": False}, "operators": {"install": False}}
        cluster.install(bare | {"namespaces": [cluster.namespace, *names]})
        for gate, each in {"deleted": deleted, "closed": closed}.items():
            each.play("namespaces", gate=gate)
            stage.server.wait_for_call(f"/gate/{gate}")

        cluster.send("DELETE", f"/api/v1/namespaces/{names[0]}")
        wait_until(lambda: not cluster.send("GET", f"/api/v1/namespaces/{names[0]}"), "the namespace is gone")
        bindings = f"/apis/rbac.authorization.k8s.io/v1/namespaces/{names[1]}/rolebindings"
        binding = cluster.send("GET", f"{bindings}/{RELEASE}").json()
        cluster.send("DELETE", f"{bindings}/{RELEASE}")
        cluster.scale_controller(0)
        cluster.scale_controller(1)

        stage.server.open("third", "closed")
        stage.play("namespaces", gate="third")
        assert stage.finished("gated")["state"] == "success"
        assert "may not read its namespace" in closed.tradewind("why gated")

        cluster.send("POST", bindings, binding | {"metadata": {"name": RELEASE}})
        assert closed.finished("gated")["state"] == "success"
        closed.wait_until_pods_are_gone("gated")
        assert [len(stage.server.calls(f"/gate/{gate}")) for gate in ("deleted", "closed", "third")] == [1, 1, 1]
