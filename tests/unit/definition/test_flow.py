from datetime import UTC, datetime, time, timedelta

import pytest

from tests.unit.definition.support import dag, problems, task
from tradewind.definition import model
from tradewind.definition.bodies.base import Link
from tradewind.definition.bodies.empty import LatestOnly
from tradewind.definition.bodies.trigger_dag import TriggerDag
from tradewind.definition.bodies.waits import (
    WaitApproval,
    WaitDuration,
    WaitExternalTask,
    WaitHttp,
    WaitSettings,
    WaitTimeOfDay,
    WaitUntil,
)
from tradewind.definition.compile import restore_dag
from tradewind.definition.links import certain_outlets, dag_links
from tradewind.definition.parse import parse_spec
from tradewind.definition.problems import Invalid
from tradewind.definition.runs import task_matcher

MINUTE = timedelta(minutes=1)


def waiting(**wait):
    return {"id": "a", "wait": wait}


def triggering(**fields):
    return {"id": "a", "triggerDag": {"dagId": "other", **fields}}


@pytest.mark.parametrize(
    ("spec", "body"),
    [
        ({"id": "a", "latestOnly": {}}, LatestOnly()),
        (waiting(until="2024-03-01T09:00"), WaitUntil("2024-03-01T00:00:00+00:00")),
        (waiting(until="{{ data_interval_end }}"), WaitUntil("{{ data_interval_end }}")),
        (waiting(duration=0), WaitDuration(timedelta())),
        (waiting(timeOfDay="7:30"), WaitTimeOfDay(time(7, 30))),
        (waiting(timeOfDay="23:59:01"), WaitTimeOfDay(time(23, 59, 1))),
        (waiting(externalTask={"dagId": "b", "executionDelta": -60}), WaitExternalTask("b", None, -MINUTE)),
        (
            waiting(externalTask={"dagId": "b", "taskId": "t", "executionDelta": "-1m", "failedStates": "skipped"}),
            WaitExternalTask("b", "t", -MINUTE, failed_states=frozenset({"skipped"})),
        ),
        (waiting(http="https://example.com/{{ ds }}"), WaitHttp("https://example.com/{{ ds }}")),
        (waiting(approval={}), WaitApproval()),
        (triggering(conf="{{ params }}", wait=True), TriggerDag("other", conf="{{ params }}", wait=True)),
        (
            triggering(runId="r", logicalDate="2024-03-01", reset=True),
            TriggerDag("other", "r", logical_date="2024-03-01T00:00:00+00:00", reset=True),
        ),
    ],
)
def test_bodies_without_a_pod_are_compiled_and_restored(spec, body):
    compiled = dag(spec, timezone="Asia/Seoul")
    assert compiled.tasks["a"].body == body
    assert compiled.tasks["a"].wait_settings == (WaitSettings() if "wait" in spec else None)
    assert restore_dag("demo", compiled.source).tasks == compiled.tasks


@pytest.mark.parametrize(
    ("spec", "field", "words"),
    [
        (waiting(), "wait", "needs one of until"),
        (waiting(duration=1, until="2024-01-01"), "wait", "cannot be set together"),
        (waiting(until="soon"), "wait.until", "not an ISO 8601 date"),
        (waiting(timeOfDay=750), "wait.timeOfDay", "quote it"),
        (waiting(timeOfDay="24:00"), "wait.timeOfDay", "07:30"),
        (waiting(http="ftp://a"), "wait.http.url", "not an HTTP URL"),
        (waiting(externalTask={"dagId": "b", "allowedStates": ["upstream_failed"]}), "wait.externalTask", "of a run"),
        (waiting(externalTask={"dagId": "b", "failedStates": ["success"]}), "wait.externalTask", "in both"),
        (waiting(approval={"mesage": ""}), "wait.approval.mesage", "did you mean message"),
        (waiting(duration=1) | {"pool": "p"}, "pool", "no effect on wait"),
        (waiting(duration=1) | {"sensor": {}}, "sensor", "no effect on wait"),
        (waiting(duration=1) | {"branch": True}, "branch", "gives a result"),
        (triggering(runId="scheduled__1"), "triggerDag.runId", "choose another id"),
        (triggering(conf={"a": ["{{ typo }}"]}), "triggerDag.conf.a[0]", "undefined"),
        (triggering(conf="a {{ ds }}"), "triggerDag.conf", "not a map"),
        (task(expand={"a": "text"}), "expand.a", "not a list"),
        (task(bash="{{ item.a }}", expand={"a": 3}), "expand.a", "a list or a template"),
        (task(expand={"a": ["{{ item.a }}"]}), "expand.a[0]", "'item' is undefined"),
        (task(expand={"false": [1]}), "expand", "quote the name"),
        (task(expand={"a": [0] * 101, "b": [0] * 100}), "expand", "10,100 tasks"),
        (task(expand={"a": [1]}, teardown=True), "expand", "together with teardown"),
        (task(expand={"day": [1]}, env={"D": "{{ item.dya }}"}), "env.D", "did you mean 'day'"),
        (task(bash="{{ item.a }}"), "bash", "has `expand`"),
        (task(setup=True, teardown=True), "teardown", "both a setup and a teardown"),
        (task(teardown=True, triggerRule="all_done"), "triggerRule", "rule of its own"),
        (task(teardown={"failsRun": True}), "teardown.failsRun", "onFailureFailDagrun"),
        (task(group="a..b"), "group", "empty part"),
        (task(group="g.h", dependsOn="g"), "dependsOn[0]", "holds this task"),
        (task(startDate="2024-02-01", endDate="2024-01-01"), "endDate", "before startDate"),
        (task(onFailure=[{"wait": {"duration": 1}}]), "onFailure[0].wait", "cannot be set on an action"),
        (task(onFailure=[{"triggerDag": {"dagId": "b", "wait": True}}]), "onFailure[0]", "cannot wait"),
    ],
)
def test_a_mistake_is_reported_at_its_field(spec, field, words):
    found = problems(spec)
    assert list(found) == [f"spec.tasks[0].{field}"]
    assert words in found[f"spec.tasks[0].{field}"]


def test_defaults_that_need_a_pod_pass_other_bodies_by():
    defaults = {"pool": "db", "poolSlots": 2, "sensor": {"softFail": True}, "image": "i", "waitForDownstream": True}
    tasks = dag(task("pod"), waiting(duration=1, timeout=60), defaultArgs=defaults).tasks
    pod, wait = tasks["pod"], tasks["a"]
    assert (pod.pool, pod.pool_slots, pod.wait_settings) == (
        "db",
        2,
        WaitSettings(soft_fail=True, poke_interval=MINUTE),
    )
    assert (wait.pool, wait.pool_slots, wait.wait_settings) == (model.DEFAULT_POOL, 1, WaitSettings(MINUTE))
    assert (pod.pod.image, wait.pod.image) == ("i", None)
    assert pod.depends_on_past
    assert wait.depends_on_past


def test_a_fan_out_keeps_its_lists_and_templates():
    expand = {"day": list(range(10_000)), "zone": "{{ params.zones }}"}
    assert (
        dag(task(bash="{{ item.day }} {{ z }}", expand=expand), macros={"z": "{{ item.zone }}"}).tasks["a"].expand
        == expand
    )


def test_task_dates_bound_a_schedule_only_if_every_task_has_them():
    first = datetime(2023, 12, 31, 15, tzinfo=UTC)
    tasks = task("a"), task("b", startDate="2024-06-01", endDate="2024-07-01")
    compiled = dag(*tasks, timezone="Asia/Seoul", defaultArgs={"startDate": "2024-01-01"})
    assert (compiled.tasks["a"].start_date, compiled.schedule.start_date) == (first, first)
    assert compiled.schedule.end_date is None


def test_priorities_follow_the_weight_rules():
    tasks = dag(
        task("a"),
        task("b", dependsOn="a", priorityWeight=0, weightRule="absolute"),
        task("c", dependsOn="b", priorityWeight=5, weightRule="upstream"),
        defaultArgs={"priorityWeight": 2},
    ).tasks
    assert [each.priority for each in tasks.values()] == [7, 0, 7]


def test_a_group_stands_for_its_last_tasks():
    upstream = dag(
        task("a", group="g.inner"),
        task("b", group="g.inner", dependsOn="a"),
        task("c", group="g", dependsOn="g.inner"),
        task("d", group="g"),
        task("e", group="a"),
        task("end", dependsOn=["g", "a"]),
    ).graph.upstream
    assert (upstream["c"], upstream["end"]) == (("b",), ("c", "d", "a"))


def test_what_follows_a_group_waits_for_its_work_and_not_its_teardown():
    up, down = task("up", group="g", setup=True), task("down", group="g", teardown=True, dependsOn=["up"])
    work, end = task("work", group="g", dependsOn="up"), task("end", dependsOn="g")
    assert dag(up, work, down | {"dependsOn": ["up", "work"]}, end).graph.upstream["end"] == ("work",)
    assert dag(up, down, end).graph.upstream["end"] == ("down",)


def test_a_teardown_counts_towards_the_outcome_only_if_asked_to():
    for teardown, leaves in ((True, ("a",)), ({"onFailureFailDagrun": True}, ("b",)), (False, ("b",))):
        assert dag(task("a"), task("b", dependsOn="a", teardown=teardown)).graph.leaves == leaves


def test_a_dag_can_begin_paused():
    assert (dag().paused_upon_creation, dag(pausedUponCreation=True).paused_upon_creation) == (False, True)


def test_a_problem_after_a_group_is_reported_at_the_entry_as_written():
    found = problems(task("a", group="g"), task("b", group="g"), task("c", dependsOn=["g", "typo"]))
    assert list(found) == ["spec.tasks[2].dependsOn[1]"]


def test_groups_cannot_multiply_into_millions_of_dependencies():
    tasks = [
        task(f"{name}{n}", **fields)
        for name, fields in (("a", {"group": "g"}), ("b", {"dependsOn": "g"}))
        for n in range(501)
    ]
    [message] = problems(*tasks).values()
    assert "250,000" in message


def test_links_name_the_dags_that_are_triggered_or_waited_for():
    compiled = dag(
        waiting(externalTask={"dagId": "b", "taskId": "t"}), task("z"), onSuccess=[{"triggerDag": {"dagId": "c"}}]
    )
    assert dag_links(compiled) == [Link("waits_for", "a", "b", "t"), Link("triggers", ":onSuccess:0", "c", None)]


def test_an_outlet_behind_a_soft_wait_is_not_certain():
    for soft, certain in ((False, {"x"}), (True, set())):
        assert (
            certain_outlets(dag(waiting(duration=1, softFail=soft), task("b", dependsOn="a", outlets=["x"]))) == certain
        )


BACKFILL = {"dagId": "a", "startDate": "2024-01-01", "endDate": "2024-01-02T09:00+09:00"}


def test_a_backfill_survives_being_stored():
    spec = parse_spec("Backfill", BACKFILL | {"taskRegex": "^a", "conf": {"a": None}})
    assert spec.end_date == datetime(2024, 1, 2, tzinfo=UTC)
    assert parse_spec("Backfill", spec.model_dump(mode="json", by_alias=True)) == spec


@pytest.mark.parametrize(
    ("kind", "spec", "words"),
    [
        ("Backfill", BACKFILL | {"endDate": "2023-01-01"}, "endDate is before startDate"),
        ("Backfill", BACKFILL | {"taskRegex": "(?=a)"}, "spec.taskRegex: is not an RE2"),
        ("Pool", {"slots": -2}, "spec.slots: must be greater than or equal to -1"),
    ],
)
def test_a_bad_backfill_or_pool_is_refused(kind, spec, words):
    with pytest.raises(Invalid, match=words):
        parse_spec(kind, spec)


def test_a_task_regex_matches_anywhere_in_the_id():
    assert list(filter(task_matcher("oad$"), ["load", "loader"])) == ["load"]
