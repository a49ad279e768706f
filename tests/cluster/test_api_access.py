"""The API behind the service proxy, with real tokens and the chart's roles."""

import pytest
import urllib3

from tests.cluster.api import wait_until
from tests.cluster.release import RELEASE
from tests.openapi import ROLES, endpoints
from tests.servers import devcluster


def token_for(place, account, audiences=("tradewind",)):
    request = {"spec": {"audiences": list(audiences), "expirationSeconds": 600}}
    return place.send("POST", place.path("serviceaccounts", account, "token"), request).json()["status"]["token"]


@pytest.fixture(scope="module")
def call(cluster):
    """The administrator goes through the proxy, and the API sees only `token`."""
    endpoint = devcluster.endpoint()
    http = urllib3.PoolManager(ssl_context=endpoint.tls, timeout=30, retries=False)
    prefix = endpoint.server + cluster.own.path("services", f"{RELEASE}:api", "proxy")

    def call(method, path, token):
        headers = endpoint.headers | ({"X-Tradewind-Token": token} if token else {})
        return http.request(method, prefix + path, json=None if method == "GET" else {}, headers=headers)

    wait_until(lambda: call("GET", "/openapi.json", None).status == 401, "the Service has an endpoint")
    return call


@pytest.fixture(scope="module")
def every(cluster, call):
    return endpoints(call("GET", "/openapi.json", token_for(cluster, "tradewind-viewer")).json())


def statuses(call, every, namespace, token):
    return {f"{each.method} {each.template}": call(each.method, each.path(namespace), token).status for each in every}


def test_without_a_token_for_this_server_no_endpoint_answers(cluster, call, every):
    for token in (None, "wrong", token_for(cluster, "tradewind-admin", ["another-server"])):
        assert set(statuses(call, every, cluster.namespace, token).values()) == {401}


def test_rights_in_another_namespace_give_nothing_here_or_there(cluster, call, every, spare_cluster):
    spare_cluster.kubectl("create", "role", "all", "--verb=*", "--resource=dags.tradewind.dev")
    rules = '{"rules": [{"apiGroups": ["tradewind.dev"], "resources": ["*"], "verbs": ["*"]}]}'
    spare_cluster.kubectl("patch", "role", "all", "--patch", rules)
    account = f"--serviceaccount={spare_cluster.namespace}:default"
    spare_cluster.kubectl("create", "rolebinding", "all", "--role=all", account)
    token = token_for(spare_cluster, "default")
    for namespace in (cluster.namespace, spare_cluster.namespace):
        assert set(statuses(call, every, namespace, token).values()) == {403}


@pytest.mark.parametrize("role", ROLES)
def test_a_role_reaches_the_endpoints_meant_for_it_and_no_others(cluster, call, every, role):
    got = statuses(call, every, cluster.namespace, token_for(cluster, f"tradewind-{role}"))
    assert [status == 403 for status in got.values()] == [not each.is_for(role) for each in every], got
    assert set(got.values()) <= {200, 403, 404, 422}, got


def test_a_token_for_the_api_server_is_accepted_too(cluster, call):
    token = token_for(cluster, "tradewind-viewer", audiences=())
    assert call("GET", f"/api/v1/namespaces/{cluster.namespace}/dags", token).status == 200


@pytest.mark.parametrize("verb", ["get", "create", "update", "delete"])
def test_a_role_may_use_the_proxy_to_the_api_alone(cluster, verb):
    def may(port):
        what = {"verb": verb, "resource": "services", "subresource": "proxy", "name": f"{RELEASE}:{port}"}
        spec = {
            "user": f"system:serviceaccount:{cluster.namespace}:tradewind-viewer",
            "resourceAttributes": what | {"namespace": cluster.own.namespace},
        }
        review = cluster.send("POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", {"spec": spec})
        return review.json()["status"]["allowed"]

    assert (may("api"), may("8080")) == (True, False)
