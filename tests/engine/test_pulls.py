"""What a task looks up by a name: a misspelt one must not pass for one that has no value."""

import json

import pytest

from tests.engine.harness import ONE_STORE
from tradewind.definition.compile import restore_dag

pytestmark = ONE_STORE

MISSPELT = "xcom_pull names 'extarct', which is no task of this DAG; did you mean 'extract'?"


@pytest.mark.parametrize(
    "body",
    [
        {"bash": "echo {{ ti.xcom_pull(params.source, default=0) }}"},
        {"bash": "{% for rows in ti.xcom_pull(['extract', params.source]) %}echo {{ rows }};{% endfor %}"},
        {"bash": "exit 0", "expand": {"row": "{{ ti.xcom_pull(params.source) or [] }}"}},
    ],
    ids=["with a default", "in a worker", "in expand"],
)
async def test_a_computed_id_that_names_no_task_fails_the_task(tw, body):
    tasks = [{"id": "extract", "bash": "echo 42"}, {"id": "load", "dependsOn": ["extract"], **body}]
    await tw.run({"tasks": tasks}, conf={"source": "extarct"})
    assert (tw.states()["load"], tw.tasks()["load"].reason.endswith(MISSPELT)) == ("failed", True)


async def test_a_written_id_that_names_no_task_is_refused_but_not_in_a_stored_version(tw):
    pull = "{{ ti.xcom_pull('extarct') }}"
    load = {"id": "load", "bash": f"echo {pull}", "env": {"A": pull}, "expand": {"a": pull}}
    spec = {"tasks": [{"id": "extract", "bash": "echo 42"}, load], "macros": {"rows": pull}}
    spec["onSuccess"] = [{"bash": f"echo {pull}"}]
    problems = {problem.field: f"{problem.message}; {problem.fix}" for problem in tw.apply("DAG", "d", spec)}
    fields = ["macros.rows", "onSuccess[0].bash", "tasks[1].bash", "tasks[1].env.A", "tasks[1].expand.a"]
    assert problems == {f"spec.{field}": MISSPELT for field in fields}
    assert list(restore_dag("d", json.dumps(spec).encode()).tasks) == ["extract", "load"]


async def test_a_task_that_has_no_result_yet_still_gives_none(tw):
    await tw.run("""tasks: [{id: a, bash: "echo {{ ti.xcom_pull('b') }}"}, {id: b, dependsOn: [a], bash: exit 0}]""")
    assert await tw.log("a") == "None\n"


async def test_a_webhook_is_not_sent_with_none_for_a_task_that_does_not_exist(tw, http):
    hooks = [{"webhook": f"{http.url()}?rows={{{{ ti.xcom_pull(params.{name}) }}}}"} for name in ("right", "wrong")]
    task = {"id": "extract", "bash": "echo 42", "onSuccess": hooks}
    await tw.run({"tasks": [task]}, "1s", conf={"right": "extract", "wrong": "extarct"})
    assert len(http.requests) == 1
    assert MISSPELT in str([row.error for row in tw.rows("notification")])


@pytest.mark.parametrize("events", ["inlet_events", "triggering_dataset_events"])
async def test_events_are_asked_for_by_the_key_or_uri_of_a_dataset_that_the_dag_has(tw, events):
    tw.apply("Dataset", "sales", {"uri": "s3://lake/sales"})
    names = {"key": "sales", "uri": "s3://lake/sales", "typo": "saels"}
    tasks = [
        {"id": name, "inlets": ["sales"] * (events == "inlet_events"), "bash": f"echo {{{{ {events}[{key!r}] }}}}"}
        for name, key in names.items()
    ]
    await tw.run({"tasks": tasks} | ({} if events == "inlet_events" else {"datasets": {"all": ["sales"]}}))
    assert (await tw.log("key"), await tw.log("uri")) == ("[]\n", "[]\n")
    assert tw.tasks()["typo"].reason.endswith("the DAG's datasets or the task's inlets; did you mean 'sales'?")
