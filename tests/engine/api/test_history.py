"""What the API reads from the store, on both databases."""

import asyncio

import pytest

from tests.engine.api.served import dag
from tradewind.engine.resource import Key
from tradewind.sdk.context import LASTING
from tradewind.store import results
from tradewind.store.history.runs import run_named
from tradewind.store.records import ResultForm, TaskRecord
from tradewind.templating.inputs import Value


@pytest.fixture(params=["sqlite", "postgres"])
def store_url(request, store_url):
    return request.getfixturevalue("postgres_url") if request.param == "postgres" else store_url


async def test_runs_come_newest_first_in_pages_and_outlive_their_dag(api, backend):
    await backend.apply(dag("etl"), dag("more"))
    for run_id, day in (("a", 3), ("b", 1), ("c", 3), ("d", 2)):
        await api.run("etl", run_id, logical_date=f"2024-01-0{day}")
    await api.run("more", "e")
    backend.engine.remove(Key("DAG", "default", "etl"))
    await api.until("dags", lambda page: len(page["items"]) == 1)

    async def ids(**query):
        return "".join(run["run_id"] for run in await api.all("runs", limit=1, **query))

    assert (await ids(), await ids(dag_id="etl"), await ids(state="failed")) == ("edcba", "cadb", "")
    assert await ids(dag_id="etl", start_date="2024-01-02", end_date="2024-01-03T08:59+09:00") == "d"
    assert (await api.get("dags/etl/runs/2024-01-02"))["run_id"] == "d"
    assert (await api.send("GET", "dags/etl/runs/2024-01-03"))[0] == 409
    assert [task["state"] for task in await api.all("dags/etl/runs/d/tasks")] == ["success"]


async def test_a_logical_date_to_the_second_finds_its_run(api, backend):
    await backend.apply(dag("etl"))
    await api.run("etl", "late", logical_date="2024-01-01T07:00:00.25Z")
    shown = "2024-01-01T07:00:00Z"
    assert (await api.get(f"dags/etl/runs/{shown}"))["run_id"] == "late"
    assert len(await api.all("runs", dag_id="etl", start_date=shown, end_date=shown)) == 1
    await api.run("etl", "exact", logical_date=shown)
    assert (await api.get(f"dags/etl/runs/{shown}"))["run_id"] == "exact"
    assert (await api.send("GET", "dags/etl/runs/2024-01-01T07:00:00.1Z"))[0] == 404


async def test_a_run_lists_the_tasks_of_its_own_version_with_secrets_masked(api, backend):
    await api.do("POST", "variables", {"items": [{"key": "pin", "value": "hunter2"}]})
    tasks = """{id: z, bash: 'echo {{ var.value.pin }}'}, {id: v, bash: 'echo [1] > $TRADEWIND_OUTPUT', dependsOn: [z]},
        {id: x, bash: sleep 60, dependsOn: [v]}, {id: w, empty: {}, dependsOn: [x]}"""
    await backend.apply(dag("etl", tasks))
    await api.do("POST", "dags/etl/runs", {"run_id": "one"})
    await api.until("dags/etl/runs/one/tasks", lambda page: page["items"][2]["state"] == "running")
    await backend.apply(dag("etl"))
    listed = await api.all("dags/etl/runs/one/tasks", limit=3)
    assert [(task["task_id"], task["state"], task["result"]) for task in listed] == [
        ("z", "success", "***"),
        ("v", "success", [1]),
        ("x", "running", None),
        ("w", None, None),
    ]


async def test_a_secret_in_a_results_key_is_masked_and_the_runners_own_keys_are_left_out(api, backend):
    await backend.apply(dag("etl"))
    await api.run("etl")
    row = TaskRecord(run=(await run_named(backend.database, "default", "etl", "one")).id, task_id="only")
    pushed = {"rows of hunter2": Value(5, frozenset({"hunter2"})), "plain": Value(1), LASTING: Value({"job": 7})}
    row.result, row.result_form = results.dump(backend.engine.world.keyring, "default", pushed)
    await backend.engine.inbox.call(lambda world: world.changes.save(row))
    [task] = await api.all("dags/etl/runs/one/tasks")
    assert task["results"] == {"rows of ***": "***", "plain": 1}


async def test_a_fan_out_is_listed_as_its_instances_at_any_page_size(api, backend):
    await backend.apply(dag("etl", "{id: c, empty: {}}, {id: b, empty: {}}, {id: a, empty: {}}"))
    await api.run("etl")
    run = (await run_named(backend.database, "default", "etl", "one")).id
    rows = [TaskRecord(run=run, task_id="b", width=3), TaskRecord(run=run, task_id="a", width=0)]
    rows += [TaskRecord(run=run, task_id="b", map_index=index) for index in range(3)]
    rows += [
        TaskRecord(
            run=run, task_id=":onSuccess:0", map_index=0, cause={}, result='"\\ud800"', result_form=ResultForm.JSON
        )
    ]
    await backend.engine.inbox.call(lambda world: [world.changes.save(row) for row in rows])
    for limit in (1, 2, 3, 100):
        listed = await api.all("dags/etl/runs/one/tasks", limit=limit)
        keys = [(task["task_id"], task["map_index"]) for task in listed]
        assert keys == [("c", -1), ("b", 0), ("b", 1), ("b", 2), ("a", -1), (":onSuccess:0", 0)]
    status, answer = await api.send("GET", "dags/etl/runs/one/tasks/b/log")
    assert (status, answer["detail"]) == (404, "b has fanned out; give a map index from 0 to 2")


async def test_misses_and_notifications_come_in_pages(api, backend):
    tasks = ", ".join(f"{{id: {name}, bash: sleep 60, sla: 0.1}}" for name in "abc")
    hooks = "{webhook: {url: '{{ var.value.missing }}'}}, {webhook: {url: '{{ var.value.absent }}'}}"
    await backend.apply(dag("etl", tasks, f"onSlaMiss: [{hooks}]"))
    await api.do("POST", "dags/etl/runs", {"run_id": "one"})
    await api.until("sla-misses", lambda page: len(page["items"]) == 3)
    assert sorted(miss["task_id"] for miss in await api.all("sla-misses", dag_id="etl", limit=1)) == ["a", "b", "c"]
    tried = await api.until("notifications", lambda page: page["items"] and all(n["error"] for n in page["items"]))
    assert {each["channel"] for each in tried["items"]} == {"webhook"}
    assert len(await api.all("notifications", limit=1)) == len(tried["items"]) > 1
    assert await api.all("notifications", state="delivered") == []
    assert await api.all("notifications", namespace="other") == await api.all("sla-misses", namespace="other") == []


async def follow(api, task, first=None, **query):
    path = f"dags/etl/runs/one/tasks/{task}/log"
    pages = [first or await api.get(path, **query)]
    async with asyncio.timeout(60):
        while not (last := pages[-1])["finished"]:
            await asyncio.sleep(0 if last["more"] else 0.05)
            pages.append(await api.get(path, attempt=last["next_attempt"], position=last["next_position"], **query))
    return pages


def text_of(pages):
    return "".join(page["text"] for page in pages)


async def test_a_log_is_followed_from_before_its_task_starts_through_its_retries(api, backend, tmp_path):
    gate = f"{{id: gate, bash: 'until test -e {tmp_path}/open; do sleep 0.05; done'}}"
    script = "echo try {{ ti.try_number }}; test {{ ti.try_number }} = 3"
    flaky = f"{{id: flaky, bash: '{script}', retries: 2, retryDelay: 0, dependsOn: [gate]}}"
    await backend.apply(dag("etl", f"{gate}, {flaky}"))
    await api.do("POST", "dags/etl/runs", {"run_id": "one"})
    early = await api.get("dags/etl/runs/one/tasks/flaky/log")
    assert (early["attempt"], early["finished"], early["more"]) == (None, False, False)
    (tmp_path / "open").touch()
    assert text_of(await follow(api, "flaky", early)) == "try 1\ntry 2\ntry 3\n"
    assert text_of(await follow(api, "flaky", try_number=2)) == "try 2\n"
    assert text_of(await follow(api, "flaky")) == "try 3\n"


async def test_a_long_log_comes_in_bounded_pages_with_whole_characters_and_its_gap_marked(api, backend):
    await backend.apply(dag("etl", "{id: loud, bash: 'yes €€€ | head -n 1200000; echo end'}"))
    await api.run("etl")
    await api.until("dags/etl/runs/one/tasks/loud/log", lambda page: page["finished"], position=12_000_000)
    pages = await follow(api, "loud")
    head, marker, tail = text_of(pages).partition(" bytes of this log were not kept]\n")
    assert max(len(page["text"].encode()) for page in pages) < 2**20
    assert marker
    assert set(head.splitlines()[:-2]) == set(tail.splitlines()[1:-1]) == {"€€€"}
    assert tail.endswith("€€€\nend\n")
