"""What is asked of Kubernetes, and how long its answers are kept. tests/cluster asks a real one."""

import asyncio
import contextlib
import json
import socket
from types import SimpleNamespace

import aiohttp
import pytest
from kubernetes.aio.client.configuration import Configuration

from tests.engine.api.served import Client, dag, running
from tests.servers.http import HttpServer
from tradewind.api.access import Forbidden, Right, Unauthenticated, Unavailable, User
from tradewind.kube.access import KubeAccess
from tradewind.kube.client import Kube
from tradewind.kube.leader_api import serve_api
from tradewind.settings import ControllerSettings

KNOWN = {"authenticated": True, "user": {"username": "dev", "uid": "7", "groups": ["etl"], "extra": {"scopes": ["a"]}}}
LOGS = Right("get", "dagruns/log")


@pytest.fixture
async def reviews():
    with HttpServer() as server:
        kube, clock = Kube(Configuration(host=server.url(""))), SimpleNamespace(now=0)

        def access(*statuses, **settings):
            for status in statuses:
                server.answer(201, json.dumps({"status": status}))
            return KubeAccess(kube, ControllerSettings(database_url="unused", **settings), lambda: clock.now)

        yield SimpleNamespace(access=access, server=server, clock=clock)
        await kube.close()


async def test_a_token_for_either_audience_brings_its_whole_identity_to_the_review(reviews):
    access = reviews.access({}, KNOWN, {"allowed": True})
    await access.authorise(await access.authenticate("token"), "default", LOGS)
    own, default, review = (request.json["spec"] for request in reviews.server.requests)
    assert (own["audiences"], default["audiences"]) == (["tradewind"], [])
    what = {
        "namespace": "default",
        "verb": "get",
        "group": "tradewind.dev",
        "resource": "dagruns",
        "subresource": "log",
    }
    assert review == {
        "user": "dev",
        "uid": "7",
        "groups": ["etl"],
        "extra": {"scopes": ["a"]},
        "resourceAttributes": what,
    }


async def test_a_yes_is_kept_briefly_and_for_its_own_question_only(reviews):
    access = reviews.access(KNOWN, {"allowed": True}, *[{"allowed": False}] * 4, {}, {})
    for _ in range(3):
        user = await access.authenticate("token")
        await access.authorise(user, "default", LOGS)
    assert len(reviews.server.requests) == 2
    for who, right in ((user, Right("get", "variables/value")), (User("dev"), LOGS), (User("dev"), LOGS)):
        with pytest.raises(Forbidden, match=f"dev may not {right} in the namespace default"):
            await access.authorise(who, "default", right)
    reviews.clock.now = 11
    with pytest.raises(Forbidden):
        await access.authorise(user, "default", LOGS)
    with pytest.raises(Unauthenticated):
        await access.authenticate("token")


@pytest.mark.parametrize(("watched", "namespace"), [("a,b", "c"), ("*", "system")])
async def test_a_namespace_that_is_not_watched_is_refused_whatever_the_rights(reviews, watched, namespace):
    access = reviews.access({"allowed": True}, namespaces=watched, own_namespace="system")
    with pytest.raises(Forbidden, match="does not watch"):
        await access.authorise(User("dev"), namespace, LOGS)
    await access.authorise(User("dev"), "b", LOGS)


async def test_no_answer_from_kubernetes_is_no_yes(reviews):
    reviews.server.answer(500)
    with pytest.raises(Unavailable):
        await reviews.access().authenticate("token")


async def test_the_controller_serves_the_api_on_its_port_behind_these_reviews(reviews, backend, tmp_path, monkeypatch):
    kubeconfig = {
        "current-context": "test",
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        "clusters": [{"name": "test", "cluster": {"server": reviews.server.url("")}}],
        "users": [{"name": "test", "user": {"token": "controller"}}],
    }
    (tmp_path / "kubeconfig").write_text(json.dumps(kubeconfig))
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "kubeconfig"))
    reviews.access(KNOWN, {"allowed": True}, {"allowed": False})
    await backend.apply(dag("etl"))
    with socket.create_server(("127.0.0.1", 0)) as free:
        settings = ControllerSettings(database_url="unused", api_port=free.getsockname()[1])
    async with (
        running(serve_api(settings, backend.database, lambda: backend.engine, None)),
        aiohttp.ClientSession() as http,
        asyncio.timeout(60),
    ):
        api, status = Client(http, settings.api_address), None
        while status is None:
            await asyncio.sleep(0.05)
            with contextlib.suppress(aiohttp.ClientConnectorError):
                status, answer = await api.send("GET", "dags")
        assert (status, answer["items"][0]["dag_id"]) == (200, "etl")
        assert (await api.send("GET", "audit"))[0] == 403
