"""The API behind the service proxy, with real tokens and the chart's roles."""

import pytest
import urllib3

from tests.cluster.api import wait_until
from tests.cluster.release import RELEASE
from tests.openapi import ROLES, endpoints
from tests.servers import devcluster


@pytest.fixture(scope="module")
def call(cluster):
    """The administrator goes through the proxy, and the API sees only `token`."""
    endpoint = devcluster.endpoint()
    http = urllib3.PoolManager(ssl_context=endpoint.tls, timeout=30, retries=False)

    def call(method, path, token, *, body=None, via=("services", f"https:{RELEASE}:api")):
        url = endpoint.server + cluster.own.path(*via, "proxy") + path
        headers = endpoint.headers | ({"X-Tradewind-Token": token} if token else {})
        return http.request(method, url, json=None if method == "GET" else body or {}, headers=headers)

    return call


@pytest.fixture(scope="module")
def every(cluster, call):
    return endpoints(call("GET", "/openapi.json", cluster.token("tradewind-viewer")).json())


def statuses(call, every, namespace, token):
    return {f"{each.method} {each.template}": call(each.method, each.path(namespace), token).status for each in every}


def test_without_a_token_for_this_server_no_endpoint_answers(cluster, call, every):
    for token in (None, "wrong", cluster.token("tradewind-admin", ["another-server"])):
        assert set(statuses(call, every, cluster.namespace, token).values()) == {401}


def test_rights_in_another_namespace_give_nothing_here_or_there(cluster, call, every, spare_cluster):
    spare_cluster.kubectl("create", "role", "all", "--verb=*", "--resource=dags.tradewind.dev")
    rules = '{"rules": [{"apiGroups": ["tradewind.dev"], "resources": ["*"], "verbs": ["*"]}]}'
    spare_cluster.kubectl("patch", "role", "all", "--patch", rules)
    account = f"--serviceaccount={spare_cluster.namespace}:default"
    spare_cluster.kubectl("create", "rolebinding", "all", "--role=all", account)
    token = spare_cluster.token("default")
    for namespace in (cluster.namespace, spare_cluster.namespace):
        assert set(statuses(call, every, namespace, token).values()) == {403}


@pytest.mark.parametrize("role", ROLES)
def test_a_role_reaches_the_endpoints_meant_for_it_and_no_others(cluster, call, every, role):
    got = statuses(call, every, cluster.namespace, cluster.token(f"tradewind-{role}"))
    assert [status == 403 for status in got.values()] == [not each.is_for(role) for each in every], got
    assert set(got.values()) <= {200, 201, 403, 404, 422}, got


def test_a_token_for_the_api_server_is_accepted_too(cluster, call):
    token = cluster.token("tradewind-viewer", audiences=())
    assert call("GET", f"/api/v1/namespaces/{cluster.namespace}/dags", token).status == 200


@pytest.mark.parametrize("verb", ["get", "create", "update", "delete"])
def test_a_role_may_use_the_proxy_to_the_api_alone(cluster, verb):
    def may(port):
        what = {"verb": verb, "resource": "services", "subresource": "proxy", "name": f"https:{RELEASE}:{port}"}
        spec = {
            "user": f"system:serviceaccount:{cluster.namespace}:tradewind-viewer",
            "resourceAttributes": what | {"namespace": cluster.own.namespace},
        }
        review = cluster.send("POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", {"spec": spec})
        return review.json()["status"]["allowed"]

    assert (may("api"), may("8080")) == (True, False)


def test_a_standby_passes_calls_on_and_the_leader_checks_them(cluster, call):
    def role(pod):
        return cluster.own.send("GET", cluster.own.path("pods", f"{pod}:8080", "proxy", "healthz")).data.strip()

    (leader,) = cluster.controller_pods()
    wait_until(lambda: role(leader) == b"leader", "there is a leader")
    pools, admin = f"/api/v1/namespaces/{cluster.namespace}/pools", cluster.token("tradewind-admin")
    new = {"items": [{"name": "relayed", "slots": 3}]}
    try:
        cluster.scale_controller(2)
        (standby,) = set(cluster.controller_pods()) - {leader}
        via = ("pods", f"https:{standby}:8000")
        assert call("POST", pools, cluster.token("tradewind-viewer"), body=new, via=via).status == 403
        assert call("POST", pools, admin, body=new, via=via).status == 200
        assert call("GET", f"{pools}/relayed", admin, via=via).json()["slots"] == 3
        assert role(standby) == b"standby"
    finally:
        cluster.scale_controller(1)
