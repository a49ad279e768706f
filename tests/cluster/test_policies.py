"""Reviewed operators, and a policy that allows nothing else. The tests follow one policy, in order."""

import asyncio

import pytest

from tests.cluster.api import wait_until
from tests.cluster.stage import attention, conditions, set_up
from tradewind.engine.resource import Key
from tradewind.kube.feeds import Feeds
from tradewind.kube.source import Source
from tradewind.resources.kinds import API_VERSION


@pytest.fixture(scope="module")
def stage(cluster, smtp, host_ip):
    """What belongs to the whole cluster is named after the namespace."""
    with set_up(cluster, smtp, host_ip) as stage:
        stage.operator, stage.policy = f"greet-{cluster.namespace}", f"reviewed-{cluster.namespace}"
        try:
            stage.play("governed", suffix=cluster.namespace)
            yield stage
        finally:
            cluster.send("DELETE", f"/apis/{API_VERSION}/dagpolicies/{stage.policy}")
            cluster.send("DELETE", f"/apis/{API_VERSION}/clustertaskoperators/{stage.operator}")
            cluster.send("DELETE", cluster.path("taskoperators"))


def is_ready(status):
    return conditions(status)["Ready"]["status"] == "True"


def test_a_dag_applied_before_its_operator_runs_the_clusters_and_not_its_namesake(stage):
    assert stage.finished("reviewed")["state"] == "success"
    assert [request.path for request in stage.server.requests if "greeted" in request.path] == ["/greeted/reviewed"]
    stage.status("taskoperators", stage.operator, lambda status: conditions(status)["Shadowed"])
    row = stage.cluster.table("clustertaskoperators")[stage.operator]
    assert (row["READY"], row["BODY"], row["DESCRIPTION"]) == ("True", "bash", "Greets someone.")


def test_a_policy_follows_a_namespaces_labels_and_first_warns_and_then_refuses(stage):
    cluster = stage.cluster
    assert "PolicyCompliant" not in conditions(stage.status("dags", "pasted", is_ready))
    labels = {"metadata": {"labels": {"governed": cluster.namespace}}}
    cluster.send("PATCH", f"/api/v1/namespaces/{cluster.namespace}", labels)
    flagged = stage.status("dags", "pasted", lambda status: conditions(status)["PolicyCompliant"])
    assert is_ready(flagged)
    assert conditions(flagged)["PolicyCompliant"]["message"].startswith("spec.tasks[1].bash: the DAGPolicy reviewed-")
    usage = {row["dag_id"]: row["free_form_share"] for row in stage.tradewind("operators usage -o json")}
    assert (usage["pasted"], usage["reviewed"]) == (0.5, 0)

    cluster.send("PATCH", f"/apis/{API_VERSION}/dagpolicies/{stage.policy}", {"spec": {"mode": "enforce"}})
    assert stage.stalled("dags", "pasted")["reason"] == "RefusedByPolicy"
    assert "the namespace's own TaskOperator" in stage.stalled("dags", "posing")["message"]
    assert is_ready(cluster.get("dags", "reviewed")["status"])
    stage.trigger("pasted", "last-valid")
    status = stage.finished("last-valid")
    assert status["tasks"] == {"success": 1, "failed": 1}
    assert attention(status)["script"].startswith("not launched: bash: the DAGPolicy reviewed-")


async def test_a_controller_takes_in_no_dag_until_it_has_listed_the_policies(stage, kube, monkeypatch):
    source, request, release = Source(refused_namespace=None), kube.request, asyncio.Event()

    async def slow_for_policies(method, path, **options):
        if path.endswith("dagpolicies"):
            await release.wait()
        return await request(method, path, **options)

    monkeypatch.setattr(kube, "request", slow_for_policies)
    feeds = Feeds(kube, source, (stage.cluster.namespace,), lambda: None)
    # kopf would take this process's signals.
    monkeypatch.setattr("tradewind.kube.feeds.watch_with_kopf", lambda *_: asyncio.Event().wait())
    serving = asyncio.create_task(feeds.serve())
    try:
        await asyncio.to_thread(wait_until, lambda: len({key.kind for key in list(source.seen)}) >= 2)
        await request("GET", stage.cluster.path("dags"))  # the time that listing them would have taken
        assert {key.kind for key in source.seen} == {"ClusterTaskOperator", "Namespace"}
        assert not feeds.synced.is_set()
        release.set()
        await feeds.synced.wait()
        assert source.seen[Key("DAG", stage.cluster.namespace, "pasted")].resource.breaches
    finally:
        serving.cancel()
        await asyncio.wait([serving])


def test_a_dag_is_accepted_again_once_the_policy_is_deleted(stage):
    stage.stalled("dags", "pasted")
    stage.cluster.send("DELETE", f"/apis/{API_VERSION}/dagpolicies/{stage.policy}")
    stage.status("dags", "pasted", is_ready)
