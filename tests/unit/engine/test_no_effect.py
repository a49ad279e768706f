"""A field that would do nothing is refused."""

import pytest

from tests.unit.engine.admitting import admitted, resource, said

TASK = "tasks: [{id: t, bash: a}]"
BY_PARTITION = "datasets: {all: [a], match: partition, partitions: [%s]}, " + TASK


def task(fields):
    return f"tasks: [{{id: t, {fields}}}, {{id: u, dependsOn: t, empty: {{}}}}]"


def refused(spec, *others):
    problems = said(admitted(f"{{{spec}}}", *others).problems)
    assert all(text.startswith("has no effect") for text in problems.values())
    return [field.removeprefix("spec.") for field in problems]


@pytest.mark.parametrize(
    ("field", "written", "needed"),
    [
        ("catchup", "catchup: true", "schedule: '@daily'"),
        ("timetable", "timetable: trigger", "schedule: '@daily'"),
        ("startDate", "startDate: '2024-01-01'", "schedule: '@once'"),
        ("endDate", "endDate: '2024-01-01'", "schedule: '@daily'"),
        ("startingDeadline", "startingDeadline: 1h", "schedule: '@once'"),
        ("onSlaMiss", "onSlaMiss: [{email: a@example.com}]", "defaultArgs: {sla: 1h}"),
    ],
)
def test_a_field_of_the_dag_needs_its_partner(field, written, needed):
    assert (refused(f"{written}, {TASK}"), refused(f"{written}, {needed}, {TASK}")) == ([field], [])


@pytest.mark.parametrize(
    ("written", "needed"),
    [
        ("retryDelay: 1m", "retries: 1"),
        ("retryDelay: 1m", "retries: 0"),
        ("retryExponentialBackoff: true", "retries: 1"),
        ("maxRetryDelay: 1h", "retries: 1, retryExponentialBackoff: true"),
        ("onRetry: [{email: a@example.com}]", "retries: 1"),
        ("slaFrom: runStart", "sla: 1h"),
        ("ignoreFirstDependsOnPast: false", "waitForDownstream: true"),
    ],
)
def test_a_setting_needs_its_partner_in_the_task_or_for_default_args_in_any_task(written, needed):
    field = written.partition(":")[0]
    assert refused(task(f"bash: a, {written}")) == [f"tasks[0].{field}"]
    assert refused(f"defaultArgs: {{{written}}}, {TASK}") == [f"defaultArgs.{field}"]
    assert refused(f"defaultArgs: {{{needed}}}, {task(f'bash: a, {written}')}") == []
    assert refused(f"defaultArgs: {{{written}}}, {task(f'bash: a, {needed}')}") == []


@pytest.mark.parametrize(
    ("spec", "field"),
    [
        (f"schedule: '@once', catchup: true, {TASK}", "catchup"),
        (task("bash: a, retries: 1, maxRetryDelay: 1h"), "tasks[0].maxRetryDelay"),
        (task("bash: a, triggerRule: one_failed"), "tasks[0].triggerRule"),
        (task("bash: a, branch: true, doXcomPush: false"), "tasks[0].doXcomPush"),
        (task("bash: a, maxActiveTisPerDagrun: 2"), "tasks[0].maxActiveTisPerDagrun"),
        (task("empty: {}, retries: 1"), "tasks[0].retries"),
        (task("latestOnly: {}, executionTimeout: 1m"), "tasks[0].executionTimeout"),
        (task("empty: {}, onFailure: [{bash: a}]"), "tasks[0].onFailure"),
        (task("wait: {duration: 1m}, weightRule: absolute"), "tasks[0].weightRule"),
        (task("triggerDag: {dagId: x, reset: true}"), "tasks[0].triggerDag.reset"),
        ("tasks: [{id: t, bash: a, shortCircuit: {}}]", "tasks[0].shortCircuit"),
        (
            f"defaultArgs: {{onFailure: [{{bash: a, retryDelay: 1s}}]}}, {task('bash: a')}",
            "defaultArgs.onFailure[0].retryDelay",
        ),
        (BY_PARTITION % "{delimiter: '/'}", "datasets.partitions[0].delimiter"),
        (BY_PARTITION % "{for: [a]}, {key: rest}", "datasets.partitions[1]"),
    ],
)
def test_a_field_that_cannot_apply_where_it_stands_is_refused(spec, field):
    assert refused(spec) == [field]


def test_a_default_may_always_be_written():
    own = """empty: {}, retries: 0, retryDelay: 300, retryExponentialBackoff: false, maxRetryDelay: none, onRetry: [],
        executionTimeout: none, slaFrom: scheduled, ignoreFirstDependsOnPast: true, triggerRule: all_success,
        shortCircuit: false, weightRule: downstream, onFailure: null"""
    assert refused(f"catchup: false, timetable: interval, startDate: null, onSlaMiss: [], {task(own)}") == []


def test_an_operator_or_a_policy_may_give_what_a_field_needs():
    spec = task("operator: {name: op}, retryDelay: 1m")
    operator, policy = resource("TaskOperator", "op", "bash: a"), resource("DAGPolicy", "p", "defaults: {retries: 1}")
    assert refused(spec, operator) == ["tasks[0].retryDelay"]
    assert refused(spec, operator, policy) == []
    assert refused(spec, resource("TaskOperator", "op", "{bash: a, retries: 1}")) == []


@pytest.mark.parametrize(
    ("kind", "spec", "field"),
    [
        ("TaskOperator", "{bash: a, connections: [db]}", "connections"),
        ("TaskOperator", "triggerDag: {dagId: x, reset: true}", "triggerDag.reset"),
        ("DAGPolicy", "{allowedBodies: [bash], allowedOperators: [sql]}", "allowedOperators"),
        ("DAGPolicy", "allowedNamespaceOperators: [sql]", "allowedNamespaceOperators"),
    ],
)
def test_other_kinds_are_held_to_it_too(kind, spec, field):
    found = resource(kind, "x", spec)
    assert said(found.problems or found.value.problems)[f"spec.{field}"].startswith("has no effect")
