"""What the API asks of Kubernetes about a caller, and how the command line finds an install."""

import json
from types import SimpleNamespace

import pytest

from tests.cluster.api import wait_until
from tradewind.api.access import Forbidden, Right
from tradewind.cli.remote import cluster as route
from tradewind.kube.access import KubeAccess
from tradewind.settings import ControllerSettings

LOGS = Right("get", "dagruns/log")
RBAC = "rbac.authorization.k8s.io"


def access_to(kube, clock=None, **settings):
    return KubeAccess(kube, ControllerSettings(database_url="unused", **settings), lambda: clock.now if clock else 0)


async def test_a_groups_right_holds_for_its_own_question_and_ends_soon_after_it_is_revoked(spare_cluster, kube):
    namespace, clock = spare_cluster.namespace, SimpleNamespace(now=0)
    roles, metadata = f"/apis/{RBAC}/v1/namespaces/{namespace}", {"metadata": {"name": "logs"}}
    rules = [{"apiGroups": ["tradewind.dev"], "resources": ["dagruns/log"], "verbs": ["get"]}]
    group = {"apiGroup": RBAC, "kind": "Group", "name": f"system:serviceaccounts:{namespace}"}
    binding = {"roleRef": {"apiGroup": RBAC, "kind": "Role", "name": "logs"}, "subjects": [group]}
    spare_cluster.send("POST", f"{roles}/roles", metadata | {"rules": rules})
    spare_cluster.send("POST", f"{roles}/rolebindings", metadata | binding)
    access = access_to(kube, clock, namespaces="*")
    user = await access.authenticate(spare_cluster.token("default"))

    def is_allowed():
        asked = {"namespace": namespace, "verb": "get", "group": "tradewind.dev", "resource": "dagruns/log"}
        spec = {"groups": [group["name"]], "resourceAttributes": asked}
        path = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
        return spare_cluster.send("POST", path, {"spec": spec}).json()["status"]["allowed"]

    wait_until(is_allowed, "the right is granted")
    await access.authorise(user, namespace, LOGS)
    with pytest.raises(Forbidden, match="may not"):
        await access.authorise(user, namespace, Right("get", "variables/value"))
    for settings in ({"namespaces": "other"}, {"namespaces": "*", "own_namespace": namespace}):
        with pytest.raises(Forbidden, match="does not watch"):
            await access_to(kube, **settings).authorise(user, namespace, LOGS)

    spare_cluster.send("DELETE", f"{roles}/rolebindings/logs")
    wait_until(lambda: not is_allowed(), "the right is revoked")
    await access.authorise(user, namespace, LOGS)
    clock.now = 11
    with pytest.raises(Forbidden, match="may not"):
        await access.authorise(user, namespace, LOGS)


def test_without_a_pointer_the_install_is_found_by_its_labels_and_refuses_the_namespace(cluster, spare_cluster):
    done = spare_cluster.tradewind("dags", "list", check=False)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert f"does not watch the namespace {spare_cluster.namespace}" in done.stderr


def test_the_token_that_stands_in_for_a_client_certificate_is_accepted(cluster, kube):
    """`kube` points $KUBECONFIG at the cluster."""
    found = route.route_through_cluster(None, cluster.namespace)
    token = route._request_token(found.link, cluster.namespace, route.Install(cluster.own.namespace, "tradewind"))
    path = f"{found.prefix}/api/v1/namespaces/{cluster.namespace}/audit"
    answer = found.link.send("GET", path, headers={"X-Tradewind-Token": token})
    assert answer.ok, json.dumps(answer.body)
