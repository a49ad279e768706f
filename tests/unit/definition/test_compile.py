import copy
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from kubernetes.client import V1Container, V1PodSpec

from tests.unit.definition.support import dag, problems, task
from tradewind.definition.bodies.empty import Empty
from tradewind.definition.bodies.send_email import SendEmail
from tradewind.definition.bodies.shell import Bash, BashFrom, Container
from tradewind.definition.compile import claimed_dag_id, compile_dag, restore_dag
from tradewind.definition.links import certain_outlets
from tradewind.definition.model import Task, TaskAction
from tradewind.definition.nulls import fragile_nulls
from tradewind.definition.problems import Invalid
from tradewind.resources.pod import ContainerShortcuts, PodShortcuts
from tradewind.scheduling.outcomes import RetryPolicy
from tradewind.scheduling.trigger_rules import TriggerRule


def test_a_bare_task_gets_the_built_in_defaults():
    assert dag().tasks["a"] == Task(id="a", body=Bash("true"))


def test_each_body_is_compiled():
    tasks = dag(
        {"id": "a", "bashFrom": {"configMapKeyRef": {"name": "scripts", "key": "a.sh"}}},
        {"id": "b", "container": {"args": ["{{ ds }}"]}},
        {"id": "c", "empty": {}},
        {"id": "d", "sendEmail": {"to": "a@b.c", "subject": "s", "body": "b"}},
    ).tasks
    assert [each.body for each in tasks.values()] == [
        BashFrom("scripts", "a.sh"),
        Container((), ("{{ ds }}",)),
        Empty(),
        SendEmail(("a@b.c",), "s", "b"),
    ]


DEFAULTS = {
    "retries": 2,
    "retryDelay": 30,
    "sla": "70s",
    "email": "a@b.c",
    "restartable": True,
    "image": "busybox",
    "runAsUser": 7,
    "triggerRule": "none_failed_or_skipped",
    "env": {"A": "1", "B": "1"},
    "params": {"a": 1, "b": 1},
}


def test_default_args_reach_every_task():
    compiled = dag(task("a"), task("b"), defaultArgs=DEFAULTS, owner="data")
    first, second = compiled.tasks.values()
    assert first.retry == RetryPolicy(2, timedelta(seconds=30))
    assert (first.sla, first.email, first.owner) == (timedelta(seconds=70), ("a@b.c",), "data")
    assert compiled.graph.rule["a"] is TriggerRule.NONE_FAILED_MIN_ONE_SUCCESS
    assert first.pod is second.pod
    assert first.env is second.env


def test_a_tasks_own_value_wins_even_when_it_is_empty():
    own = task(retries=0, sla=None, email=[], restartable=False, runAsUser=0, skipOnExitCode=[])
    compiled = dag(own, defaultArgs=DEFAULTS).tasks["a"]
    assert compiled.retry == RetryPolicy(0, timedelta(seconds=30))
    assert (compiled.sla, compiled.email, compiled.restartable) == (None, (), False)
    assert (compiled.pod.image, compiled.pod.run_as_user) == ("busybox", 0)
    assert compiled.skip_on_exit_codes == frozenset()


def test_none_lifts_a_time_limit():
    compiled = dag(task(sla="none", executionTimeout="none"), defaultArgs={"sla": 5, "executionTimeout": 5}).tasks["a"]
    assert (compiled.sla, compiled.execution_timeout) == (None, None)


def test_nulls_that_kubectl_apply_would_drop_are_found():
    spec = {"params": {"a": [{"b": None}]}, "defaultArgs": {"sla": 5}, "tasks": [task(sla=None, retries=None)]}
    assert [problem.field for problem in fragile_nulls("DAG", spec)] == ["spec.params.a[0].b", "spec.tasks[0].sla"]


def test_env_and_params_merge_by_key():
    compiled = dag(task(env={"B": "2"}, params={"b": 2}), defaultArgs=DEFAULTS).tasks["a"]
    assert (compiled.env, compiled.params) == ({"A": "1", "B": "2"}, {"a": 1, "b": 2})


def test_an_actions_body_gets_an_id_and_only_some_defaults():
    compiled = dag(
        task("a"),
        task("b"),
        defaultArgs=DEFAULTS | {"executionTimeout": "1m", "onFailure": [{"bash": "echo {{ reason }}"}]},
        onSuccess=[{"email": "a@b.c"}, {"empty": {}}],
    )
    assert set(compiled.action_tasks) == {"a:onFailure:0", "b:onFailure:0", ":onSuccess:1"}
    assert compiled.tasks["b"].on_failure == (TaskAction("b:onFailure:0"),)
    action = compiled.action_tasks["b:onFailure:0"]
    assert (action.id, action.pod.image, action.env) == ("b:onFailure:0", "busybox", DEFAULTS["env"])
    assert action.execution_timeout == timedelta(minutes=1)
    assert (action.retry, action.sla, action.email, action.on_failure) == (RetryPolicy(), None, (), ())


@pytest.mark.parametrize(("shortcuts", "model"), [(PodShortcuts, V1PodSpec), (ContainerShortcuts, V1Container)])
def test_every_pod_shortcut_is_a_field_of_kubernetes(shortcuts, model):
    assert {field.alias for field in shortcuts.model_fields.values()} <= set(model.attribute_map.values())


def test_pod_shortcuts_take_the_shape_of_a_pod():
    mount, sidecar = {"name": "v", "mountPath": "/v"}, {"name": "proxy", "image": "envoy"}
    pod = {
        "labels": {"team": "data"},
        "metadata": {"annotations": {"a": "b"}},
        "volumeMounts": [mount],
        "automountServiceAccountToken": False,
        "spec": {"hostname": "h", "containers": [sidecar, {"name": "main", "tty": True}]},
    }
    compiled = dag(task(pod=pod, resources={"limits": {"cpu": 1}, "requests": {"cpu": 0.5}})).tasks["a"].pod
    assert compiled.resources == {"limits": {"cpu": "1"}, "requests": {"cpu": "0.5"}}
    assert compiled.overlay == {
        "metadata": {"labels": {"team": "data"}, "annotations": {"a": "b"}},
        "spec": {
            "hostname": "h",
            "automountServiceAccountToken": False,
            "containers": [{"name": "main", "tty": True, "volumeMounts": [mount]}, sidecar],
        },
    }


@pytest.mark.parametrize(
    ("fields", "where"),
    [
        ({"pod": {"labels": {"tradewind.dev/task": "x"}}}, ".pod.labels.tradewind.dev/task"),
        ({"pod": {"spec": {"restartPolicy": "Always"}}}, ".pod.spec.restartPolicy"),
        ({"pod": {"containers": [{"name": "main", "command": ["x"]}]}}, ".pod.containers[0].command"),
        ({"pod": {"spec": {"containers": [{"image": "x"}]}}}, ".pod.spec.containers[0]"),
        ({"pod": {"initContainers": [{"name": "main"}]}}, ".pod.initContainers[0].name"),
        ({"pod": {"volumes": [], "spec": {"volumes": []}}}, ".pod.volumes"),
        ({"env": {"TRADEWIND_OUTPUT": "x"}}, ".env.TRADEWIND_OUTPUT"),
        ({"env": {"A=B": "x"}}, ".env.A=B"),
        ({"env": {"false": "x"}}, ".env.false"),
        ({"env": {"A": "{{ nope }}"}}, ".env.A"),
        ({"bash": "echo {{ reason }}"}, ".bash"),
        ({"bash": "echo \0"}, ".bash"),
        ({"bash": None}, ""),
        ({"empty": {}}, ".empty"),
        ({"branch": True, "shortCircuit": {}}, ".branch"),
        ({"bash": None, "empty": {}, "branch": True}, ".branch"),
        ({"onRetry": [{"webhook": "file:///x"}]}, ".onRetry[0].webhook.url"),
        ({"onRetry": [{"webhook": {"url": "https://a", "headers": {"a b": "c"}}}]}, ".onRetry[0].webhook.headers.a b"),
    ],
)
def test_a_task_that_could_not_run_is_refused_at_its_field(fields, where):
    assert list(problems(task(**fields))) == [f"spec.tasks[0]{where}"]


def test_every_problem_is_reported_at_once_and_only_once():
    found = problems(
        task("a", dependsOn="b", retrys=1),
        task("b", dependsOn=["a", "extrat"]),
        task("extract"),
        task("extract", bash="{{ ds "),
        {"id": "c", "bsah": "true"},
        "d",
        schedule="61 * * * *",
        timezone="Asia/Soul",
        startDate="soon",
        dagrunTimeout="long",
        datasets={"expression": "a &"},
        macros={"ds": "x"},
        defaultArgs={"email": "{{ nobody }}", "catchup": True},
    )
    assert sorted(field.removeprefix("spec.") for field in found) == [
        "dagrunTimeout",
        "datasets.expression",
        "defaultArgs.catchup",
        "defaultArgs.email[0]",
        "macros.ds",
        "schedule",
        "startDate",
        "tasks[0].dependsOn[0]",
        "tasks[0].retrys",
        "tasks[1].dependsOn[1]",
        "tasks[3].bash",
        "tasks[3].id",
        "tasks[4].bsah",
        "tasks[5]",
        "timezone",
    ]
    assert "a -> b -> a" in found["spec.tasks[0].dependsOn[0]"]


@pytest.mark.parametrize(
    ("date", "utc"),
    [
        ("2027-01-01", "2027-01-01T05:00"),
        ("2027-01-01T00:00:00+09:00", "2026-12-31T15:00"),
        ("2027-03-14 02:30", "2027-03-14T07:30"),
        ("2027-11-07 01:30", "2027-11-07T06:30"),
    ],
)
def test_a_date_without_an_offset_is_in_the_dags_zone(date, utc):
    schedule = dag(timezone="America/New_York", startDate=date).schedule
    assert schedule.start_date == datetime.fromisoformat(utc).replace(tzinfo=UTC)


def test_settings_that_contradict_each_other_are_refused():
    found = problems(startDate="2024-02-01", endDate="2024-01-01", datasets={"all": ["a"], "withSchedule": "and"})
    assert list(found) == ["spec.endDate", "spec.datasets.withSchedule"]


@pytest.mark.parametrize(
    ("fields", "sends"),
    [
        ({}, False),
        ({"defaultArgs": {"email": "a@b.c"}}, True),
        ({"defaultArgs": {"email": "a@b.c", "emailOnFailure": False, "emailOnRetry": False}}, False),
        ({"onSlaMiss": [{"email": "a@b.c"}]}, True),
        ({"onFailure": [{"sendEmail": {"to": "a@b.c", "subject": "s"}}]}, True),
        ({"onFailure": [{"webhook": "https://a"}]}, False),
    ],
)
def test_a_dag_knows_whether_it_needs_a_mail_server(fields, sends):
    assert dag(**fields).sends_mail is sends


def test_the_version_follows_the_content_and_not_its_order():
    assert dag(owner="x", paused=True).version == dag(paused=True, owner="x", dagId="demo").version
    assert dag(owner="x").version != dag(owner="y").version
    assert dag().version != dag(dagId="other").version


def test_a_dag_is_restored_from_its_source():
    original = dag(task("a"), task("b", dependsOn="a"), defaultArgs=DEFAULTS, params={"z": 1, "a": 2})
    restored = restore_dag("demo", original.source)
    assert (restored.dag_id, restored.version, restored.tasks) == ("demo", original.version, original.tasks)
    assert restored.graph.upstream == original.graph.upstream
    assert list(restored.params) == list(original.params)


@pytest.mark.parametrize(("spec", "claimed"), [({"dagId": "My_Dag"}, "My_Dag"), ({"dagId": 3}, "name"), ([], "name")])
def test_an_invalid_dag_still_claims_an_id(spec, claimed):
    assert claimed_dag_id("name", spec) == claimed


def test_the_longest_chain_compiles():
    chain = [task("t0"), *(task(f"t{n}", dependsOn=f"t{n - 1}") for n in range(1, 5000))]
    assert dag(*chain).graph.leaves == ("t4999",)


def test_a_spec_that_no_cluster_could_hold_is_refused():
    assert "3 MiB" in problems(*(task(f"t{n}", bash="x" * 2**20) for n in range(3)))["spec"]


def test_outlets_that_may_be_skipped_are_not_certain():
    compiled = dag(
        task("gate", shortCircuit={}, outlets=["gate"]),
        task("after", dependsOn="gate", outlets=["after"]),
        task("work", outlets=["work"]),
        task("rescue", dependsOn="work", triggerRule="one_failed", outlets=["rescue"]),
        task("cleanup", dependsOn="work", triggerRule="all_done", outlets=["cleanup"]),
    )
    assert certain_outlets(compiled) == {"gate", "work", "cleanup"}


RICH_SPEC = {
    "schedule": "@daily",
    "startDate": "2024-01-01",
    "datasets": {"any": ["a"]},
    "macros": {"m": "{{ ds }}"},
    "paramsSchema": {"properties": {"a": {"$ref": "#/$defs/a"}}, "$defs": {"a": {"pattern": "a"}}},
    "defaultArgs": DEFAULTS | {"onFailure": [{"webhook": {"url": "https://a"}}, {"bash": "x"}]},
    "tasks": [task("a", pod={"envFrom": [], "spec": {"containers": [{"name": "main"}]}}), task("b", dependsOn=["a"])],
}
JUNK = [None, True, 0, -1, 1.5, 2**70, "", "x", "{{", [], [None], [[]], {}, {"x": None}, {"name": []}, [{"name": []}]]


def places(node):
    for key, child in node.items() if isinstance(node, dict) else enumerate(node) if isinstance(node, list) else ():
        yield node, key
        yield from places(child)


@given(st.data())
@settings(max_examples=400, derandomize=True, deadline=None)
def test_junk_anywhere_is_refused_or_compiles_to_what_can_be_restored(data):
    spec = copy.deepcopy(RICH_SPEC)
    spots = list(places(spec))
    for index in data.draw(st.lists(st.integers(0, len(spots) - 1), min_size=1, max_size=3)):
        parent, key = spots[index]
        parent[key] = data.draw(st.sampled_from(JUNK))
    try:
        compiled, found = compile_dag("demo", spec), ()
    except Invalid as invalid:
        compiled, found = None, invalid.problems
    if compiled:
        assert restore_dag("demo", compiled.source).tasks == compiled.tasks
    else:
        assert found
        assert all(problem.path[0] == "spec" and problem.fix for problem in found)
