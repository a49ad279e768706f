"""Results and items as the API and the pages show them."""

from tests.engine.api.served import dag, resource


async def test_nan_is_shown_as_a_word(backend, api, visitor):
    count = """{id: count, bash: "echo '[NaN, -Infinity]' > $TRADEWIND_OUTPUT"}"""
    conf = """{means: "{{ ti.xcom_pull('count') }}"}"""
    call = f"{{id: call, dependsOn: [count], triggerDag: {{dagId: child, runId: two, conf: {conf}}}}}"
    read = f"{{id: read, dependsOn: [count], triggerRule: all_failed, python: {{source: pass, kwargs: {conf}}}}}"
    await backend.apply(dag("d", f"{count}, {call}, {read}"), dag("child"))
    assert (await api.run("d"))["state"] == "success"
    words = ["NaN", "-Infinity"]
    assert (await api.all("dags/d/runs/one/tasks"))[0]["result"] == words
    assert (await api.get("dags/child/runs/two"))["conf"] == {"means": words}
    assert (await api.get("dags/d/runs/one/tasks/read/rendered"))["python"]["kwargs"] == {"means": words}
    assert '[ "NaN", "-Infinity" ]' in (await visitor.get("dags/d/runs/one/tasks/count")).text


async def test_sensitive_items_are_shown_nowhere(backend, api, visitor):
    each = """{id: each, expand: {v: "{{ var.value.x.split(',') }}"}, bash: "echo {{ item.v }}"}"""
    await backend.apply(dag("d", each), resource("Variable", "x", "{value: 'canary-1,canary-2', sensitive: true}"))
    assert (await api.run("d"))["state"] == "success"
    listed = await api.all("dags/d/runs/one/tasks")
    assert [(task["map_index"], task["result"], task["results"]) for task in listed] == [(0, "***", {}), (1, "***", {})]
    for page in ("", "/tasks/each", "/tasks/each?map_index=1", "/tasks/each/rendered?map_index=1"):
        seen = await visitor.get(f"dags/d/runs/one{page}")
        assert (seen.status, "canary" in seen.html) == (200, False)
