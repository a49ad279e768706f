"""What the API shows of the engine's memory."""

from tests.engine.api.served import dag, resource
from tradewind.definition.problems import Problem
from tradewind.engine.engine import wall_clock
from tradewind.engine.resource import Key, Resource


def fields(items, *names):
    return [tuple(item[name] for name in names) for item in items]


async def test_pages_of_dags_hold_each_once_though_others_come_between(api, backend):
    await backend.apply(*(dag(name) for name in ("d", "b", "e", "c")), dag("a", namespace="other"))
    first = await api.get("dags", limit=2)
    await backend.apply(dag("a"))
    second = await api.get("dags", limit=2, cursor=first["next_cursor"])
    assert [item["dag_id"] for item in first["items"] + second["items"]] == ["b", "c", "d", "e"]
    assert second["next_cursor"] is None


async def test_a_dag_is_found_by_its_id_or_its_name(api, backend):
    tasks = "{id: load, bash: 'true', dependsOn: [pause], retries: 2}, {id: pause, wait: {duration: 1s}}"
    await backend.apply(dag("sales", tasks, "dagId: Daily_Sales, schedule: '@daily', startDate: '2999-01-01'"))
    details = await api.get("dags/sales")
    assert details == await api.get("dags/Daily_Sales")
    assert fields([details], "schedule_interval", "next_dagrun", "task_count") == [
        ("@daily", "2999-01-01T00:00:00Z", 2)
    ]
    listed = fields(await api.all("dags/sales/tasks", limit=1), "task_id", "operator_name", "upstream_task_ids")
    assert listed == [("pause", "wait", []), ("load", "bash", ["pause"])]
    coming = await api.all("dags/sales/next-runs", count=2)
    assert [run["run_after"] for run in coming] == ["2999-01-02T00:00:00Z", "2999-01-03T00:00:00Z"]


async def test_import_errors_name_invalid_resources_duplicates_and_files(api, backend):
    await backend.apply(dag("etl"), dag("fine"))
    await backend.apply(dag("rival", more="dagId: fine"))
    problems = (Problem(("spec", "schedule"), "is not cron", "mend it"),)
    key = Key("DAG", "default", "etl")
    backend.engine.put(Resource(key=key, created_at=wall_clock(), value=None, problems=problems, dag_id="etl"))
    backend.broken_files["default"] = [("a.yaml", "first"), ("a.yaml", "second")]
    await backend.settle()
    errors = await api.all("import-errors", limit=1)
    assert [error["source"] for error in errors] == ["DAG/etl", "DAG/rival", "a.yaml", "a.yaml"]
    assert errors[0]["error"] == "spec.schedule: is not cron; mend it"
    assert "the DAG fine already has the id fine" in errors[1]["error"]
    assert fields(await api.all("dags"), "dag_id", "has_import_errors") == [("etl", True), ("fine", False)]
    assert await api.all("import-errors", namespace="other") == []


async def test_dependencies_follow_datasets_by_any_spelling_triggers_and_waits(api, backend):
    await backend.apply(
        resource("Dataset", "sales", "{uri: 's3://sales'}"),
        dag("a", "{id: emit, empty: {}, outlets: [sales]}, {id: call, triggerDag: {dagId: c}}"),
        dag("b", more="datasets: {all: ['s3://sales']}"),
        dag("c", "{id: watch, wait: {externalTask: {dagId: b, taskId: only}}}"),
    )
    links = await api.all("dependencies", limit=1)
    assert fields(links, "kind", "upstream_dag_id", "upstream_task_id", "downstream_dag_id", "uri") == [
        ("triggers", "a", "call", "c", None),
        ("dataset", "a", "emit", "b", "s3://sales"),
        ("waits_for", "b", "only", "c", None),
    ]
    graph = fields(await api.all("dataset-graph"), "dag_id", "role", "uri")
    assert graph == [("a", "producer", "s3://sales"), ("b", "consumer", "s3://sales")]
    assert fields(await api.all("datasets"), "names", "producers", "consumers") == [(["sales"], ["a"], ["b"])]


async def test_only_the_owner_of_a_shared_dataset_sees_every_consumer(api, backend):
    await backend.apply(resource("Dataset", "sales", "{shareWith: [east, west]}"))
    for namespace in ("east", "west", "north"):
        await backend.apply(
            resource("Dataset", "theirs", "{from: {namespace: default, name: sales}}", namespace),
            dag("report", more="datasets: {all: [theirs]}", namespace=namespace),
        )
    emitted = await api.do("POST", "dataset-events", {"key": "sales"})
    assert (emitted["dataset_uri"], emitted["source_dag_id"]) == ("sales", None)
    owned = await api.until("dataset-events", lambda page: "pending" not in str(page))
    (run,) = await api.all("runs", namespace="east")
    assert fields(owned["items"][0]["consumers"], "namespace", "fate") == [("east", "consumed"), ("west", "consumed")]
    (imported,) = await api.all("dataset-events", uri="theirs", namespace="east")
    assert fields(imported["consumers"], "namespace", "run_id") == [("east", run["run_id"])]
    assert (await api.all("datasets"))[0]["consumers"] == ["east/report", "west/report"]
    assert (await api.all("datasets", namespace="east"))[0]["consumers"] == ["report"]
    assert await api.all("dataset-events", uri="theirs", namespace="north") == []
    assert fields(await api.all("datasets", namespace="north"), "last_event_at") == [(None,)]
