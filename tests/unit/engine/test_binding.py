"""Operators: what makes one valid, how a task's `with` is checked, and whose settings win."""

from datetime import timedelta

import pytest
import yaml

from tests.unit.engine.admitting import admitted, key, resource, said
from tradewind.definition.bodies.shell import Bash
from tradewind.definition.compile import restore_dag
from tradewind.definition.operators import bundled_operators, compile_operator
from tradewind.engine.admission import Admission

EXPORT = """
    parameters:
      required: [table]
      properties:
        table: {type: string, pattern: '^[a-z]+$'}
        limit: {type: integer, default: 10}
        format: {oneOf: [{const: csv}, {const: json}]}
        days: {type: array, items: {type: string, format: date}, uniqueItems: true}
        sql: {type: string, x-template: false, x-template-fix: bind the value}
    bash: export {{ params.table }}
"""
CALL = "{tasks: [{id: t, operator: {name: export, with: {table: a}}}]}"


def operator(spec=EXPORT, kind="ClusterTaskOperator", name="export", **where):
    return resource(kind, name, spec, **where)


@pytest.mark.parametrize(
    ("spec", "field", "message"),
    [
        ("{retries: 1}", "spec", "needs one of bash"),
        ("{bash: a, empty: {}}", "spec", "cannot be set together"),
        ("{operator: {name: other}}", "spec", "an operator cannot have the body operator"),
        ("{bash: '{{ item.x }}'}", "spec.bash", "'item' is undefined"),
        ("{bash: '{{ params.tabel }}', parameters: {properties: {table: {}}}}", "spec.bash", "did you mean 'table'?"),
        ("{bash: a, color: red}", "spec.color", "#e8f7e4"),
        ("{wait: {duration: 1}, image: a}", "spec.image", "has no effect on wait"),
        ("{bashFrom: {configMapKeyRef: {name: a, key: b}}}", "spec.bashFrom", "anyone could replace it"),
        ("{bash: a, parameters: {table: {type: string}}}", "spec.parameters.table", "under `properties`"),
        ("{bash: a, parameters: {type: array}}", "spec.parameters.type", "must be object"),
        ("{bash: a, parameters: {properties: {a: {type: text}}}}", "spec.parameters.properties.a.type", "not valid"),
        ("{bash: a, parameters: {required: [a]}}", "spec.parameters.required[0]", "not among `properties`"),
        (
            "{bash: a, parameters: {properties: {a: {type: integer, default: x}}}}",
            "spec.parameters.properties.a.default",
            "is not of type 'integer'",
        ),
        (
            "{bash: a, parameters: {properties: {a: {default: '{{ dss }}'}}}}",
            "spec.parameters.properties.a.default",
            "'dss' is undefined",
        ),
        ("{python: {source: a}, connections: ['{{ params.db }}']}", "spec.connections[0]", "there is no parameter db"),
        (
            "{python: {source: a}, connections: ['db_{{ ds }}']}",
            "spec.connections[0]",
            "neither an id nor one parameter",
        ),
    ],
)
def test_what_is_wrong_with_an_operator_is_named(spec, field, message):
    [(found, text)] = said(operator(spec).problems).items()
    assert (found, message in text) == (field, True), text


def test_the_bundled_operators_pass_the_checks_that_they_are_spared():
    bundled = bundled_operators()
    assert len(bundled) > 10
    for each in bundled:
        compile_operator("TaskOperator", each.name, yaml.safe_load(each.essence))


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ("{table: a, limit: null}", {}),
        ("{table: '{{ ds }}', limit: '{{ 1 }}', format: '{{ ds }}', days: ['{{ ds }}', '{{ ds }}']}", {}),
        ("{table: a, days: '{{ [ds] }}'}", {}),
        ("{tabel: a}", {"tabel": "did you mean table?", "table": "is required by the operator export"}),
        ("{table: A}", {"table": "does not match"}),
        ("{table: a, limit: 'about {{ 1 }}'}", {"limit": "is not of type 'integer'"}),
        ("{table: a, days: ['{{ ds }}', soon]}", {"days[1]": "is not a 'date'"}),
        ("{table: a, format: xml}", {"format": "is not valid under any"}),
        ("{table: a, sql: 'select {{ ds }}'}", {"sql": "is not a template; bind the value"}),
    ],
)
def test_with_is_checked_as_far_as_it_can_be_before_rendering(given, expected):
    dag = admitted(f"tasks: [{{id: t, operator: {{name: export, with: {given}}}}}]", operator())
    found = {field.removeprefix("spec.tasks[0].operator.with."): text for field, text in said(dag.problems).items()}
    assert found.keys() == expected.keys()
    assert all(expected[field] in found[field] for field in expected), found


def test_every_place_that_can_call_an_operator_is_checked():
    call = [{"operator": {"name": "exprot"}}]
    tasks = [{"id": "t", "empty": {}, "onRetry": call}]
    dag = admitted({"onSlaMiss": call, "defaultArgs": {"onFailure": call}, "tasks": tasks}, operator())
    message = "there is no ClusterTaskOperator or TaskOperator exprot; did you mean export?"
    places = ("onSlaMiss", "defaultArgs.onFailure", "tasks[0].onRetry")
    assert said(dag.problems) == {f"spec.{place}[0].operator.name": message for place in places}


@pytest.mark.parametrize(
    ("dag", "field"),
    [
        ("tasks: [{id: t, operator: {name: export}, image: a}]", "spec.tasks[0].image"),
        ("tasks: [{id: t, operator: {name: export}, branch: true}]", "spec.tasks[0].branch"),
        ("{tasks: [{id: t, empty: {}}], onFailure: [{operator: {name: export}}]}", "spec.onFailure[0].operator"),
    ],
)
def test_a_task_must_suit_its_operators_body(dag, field):
    assert list(said(admitted(dag, operator("wait: {duration: 1m}")).problems)) == [field]


def test_an_operators_settings_lie_between_the_defaults_and_the_tasks_own():
    policy = resource("DAGPolicy", "p", "defaults: {retries: 1, executionTimeout: 1h, runAsUser: 7, env: {P: p, D: p}}")
    fixed = "{bash: a, image: op, retries: 3, pool: op, env: {O: o, T: o}, pod: {volumes: [{name: keys}]}}"
    spec = """
        defaultArgs: {image: dag, retries: 2, executionTimeout: 2h, env: {D: d, O: d}}
        tasks:
        - {id: t, operator: {name: export}, pool: own, env: {T: t}, pod: {volumes: [{name: more}]}}
        - {id: nulls, operator: {name: export}, image: null, env: null, pod: null, runAsUser: null}
    """
    task, nulls = admitted(spec, operator(fixed), policy).value.tasks.values()
    assert (task.pod.image, task.pod.run_as_user, task.retry.retries, task.pool) == ("op", 7, 3, "own")
    assert task.execution_timeout == timedelta(hours=2)
    assert (task.env, task.call.env) == ({"P": "p", "O": "o"}, {"D": "d", "T": "t"})
    assert task.pod.overlay == {"spec": {"volumes": [{"name": "keys"}, {"name": "more"}]}}
    assert (nulls.pod.image, nulls.pod.run_as_user, nulls.call.overrides) == ("op", None, ())
    assert (nulls.env, nulls.pod.overlay) == ({"O": "o", "T": "o"}, {"spec": {"volumes": [{"name": "keys"}]}})


@pytest.mark.parametrize(("body", "image"), [("bash: a", "busybox"), ("python: {callable: 'a:b'}", None)])
def test_a_default_image_is_not_for_an_operator_whose_code_is_in_its_image(body, image):
    dag = admitted("{defaultArgs: {image: busybox}, tasks: [{id: t, operator: {name: export}}]}", operator(body))
    assert dag.value.tasks["t"].pod.image == image


def test_a_bound_dag_is_restored_from_its_source_alone():
    bound = admitted(CALL, operator(), resource("DAGPolicy", "p", "defaults: {retries: 4}")).value
    restored = restore_dag("d", bound.source)
    assert (restored.version, restored.tasks) == (bound.version, bound.tasks)
    assert restored.tasks["t"].retry.retries == 4


def test_a_spec_cannot_bring_its_own_binding():
    bound = admitted(CALL, operator()).value
    assert list(said(resource("DAG", "d", bound.source.decode()).problems)) == ["spec.boundTo"]


def test_the_clusters_operator_comes_before_a_namesake_even_while_it_is_invalid():
    own, admission = operator("bash: mine", "TaskOperator"), Admission()
    admission.admit([own, operator("bash: reviewed")])
    [by_name] = admission.admit([resource("DAG", "d", "tasks: [{id: t, operator: {name: export}}]")])
    assert by_name.value.tasks["t"].body == Bash("reviewed")
    assert "the ClusterTaskOperator export is invalid" in str(admission.admit([operator("{}")])[-1].problems[0])
    by_kind = admitted("tasks: [{id: t, operator: {name: export, kind: TaskOperator}}]", own, operator())
    assert by_kind.value.tasks["t"].body == Bash("mine")


def test_another_namespaces_operator_is_out_of_reach():
    dag = admitted(CALL, operator(kind="TaskOperator", namespace="other"))
    assert str(dag.problems[0]).endswith("TaskOperator export; add its resource")


def test_a_change_to_an_operator_reaches_only_the_dags_that_it_alters():
    admission = Admission()
    dags = [resource("DAG", "caller", CALL), resource("DAG", "plain", "tasks: [{id: t, bash: a}]")]
    admission.admit([*dags, resource("DAG", "far", CALL, "other")])

    def reached(change):
        return {each.key.name: bool(each.value) for each in admission.admit([change])[1:]}

    assert reached(operator(kind="TaskOperator")) == {"caller": True}
    assert reached(operator()) == {"caller": True, "far": True}
    assert reached(operator(f"{EXPORT}    description: reworded")) == {}
    assert reached(operator(name="unused")) == {}
    assert reached(key("DAG", "far", "other")) == {}
    assert reached(operator(EXPORT.replace("[table]", "[table, sql]"))) == {"caller": False}
    assert reached(key("ClusterTaskOperator", "export")) == {"caller": True}
    assert reached(key("TaskOperator", "export")) == {"caller": False}


def test_many_callers_can_be_judged_again_a_few_at_a_time():
    admission = Admission()
    admission.admit([resource("DAG", f"d{number}", CALL) for number in range(5)])
    sizes = [len(admission.admit(changes, at_most=2)) for changes in ([operator()], [], [], [])]
    assert (sizes, admission.stale) == ([3, 2, 1, 0], {})
