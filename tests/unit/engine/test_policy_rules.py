"""What a DAGPolicy refuses, and where it says that the fault is."""

import pytest
import yaml

from tests.unit.engine.admitting import admitted, key, resource, said
from tradewind.engine.admission import Admission
from tradewind.resources.policy import REQUIRABLE

OPERATORS = [
    resource("ClusterTaskOperator", "s3-check", "{bash: check, env: {MODE: safe}}"),
    resource("ClusterTaskOperator", "sql", "{bash: psql, image: 'postgres:17'}"),
    resource("TaskOperator", "s3-check", "bash: anything"),
    resource("TaskOperator", "s3-mine", "bash: anything"),
    resource("TaskOperator", "pause", "wait: {duration: 1m}"),
]
REVIEWED = "allowedBodies: [operator, wait]"
CALL = "operator: {name: s3-check}"
FREE_FORM = "tasks: [{id: t, bash: a}]"


def judged(policy, task, **dag):
    spec = {"tasks": [yaml.safe_load(f"{{id: t, {task}}}")]} | {name: yaml.safe_load(it) for name, it in dag.items()}
    rules = resource("DAGPolicy", "p", f"{{{policy}}}")
    assert not rules.value.problems
    return admitted(spec, rules, *OPERATORS)


def refused(policy, task, **dag):
    problems = judged(policy, task, **dag).problems
    return [problem.field.removeprefix("spec.").removeprefix("tasks[0].") for problem in problems]


@pytest.mark.parametrize(
    ("task", "fields"),
    [
        (CALL, []),
        ("empty: {}", []),
        ("wait: {duration: 1m}", []),
        ("operator: {name: pause}", []),
        (f"{CALL}, retries: 3, resources: {{limits: {{cpu: 1}}}}, params: {{a: 1}}", []),
        ("bash: a", ["bash"]),
        ("bashFrom: {configMapKeyRef: {name: a, key: b}}", ["bashFrom"]),
        ("container: {}", ["container"]),
        ("python: {callable: 'tradewind.operators.s3:S3CheckPrefixes'}", ["python"]),
        ("airflow: {file: a.py, dagId: a, taskId: a}", ["airflow"]),
        ("triggerDag: {dagId: other}", ["triggerDag"]),
        ("operator: {name: s3-mine}", ["operator.name"]),
        ("operator: {name: s3-check, kind: TaskOperator}", ["operator.name"]),
        (f"{CALL}, image: mine", ["image"]),
        (f"{CALL}, runAsUser: 0, serviceAccountName: admin", ["runAsUser", "serviceAccountName"]),
        (f"{CALL}, env: {{BASH_ENV: a, MODE: b}}", ["env.BASH_ENV", "env.MODE"]),
        (f"{CALL}, pod: {{initContainers: [{{name: a}}]}}", ["pod.initContainers"]),
        (f"{CALL}, pod: {{containers: [{{name: main, lifecycle: {{}}}}]}}", ["pod.lifecycle"]),
        (f"{CALL}, pod: {{spec: {{containers: [{{name: side}}]}}}}", ["pod.containers"]),
        (f"{CALL}, pod: {{annotations: {{inject: sidecar}}}}", ["pod.annotations"]),
    ],
)
def test_only_reviewed_code_passes_a_policy_that_limits_bodies(task, fields):
    assert refused(REVIEWED, task) == fields


@pytest.mark.parametrize("action", ["bash: a", f"{CALL}, image: mine", "operator: {name: s3-mine}"])
def test_an_action_is_held_to_it_wherever_it_stands(action):
    actions = f"[{{email: a@example.com}}, {{{action}}}]"
    own = ", ".join(f"{hook}: {actions}" for hook in ("onExecute", "onSuccess", "onFailure"))
    of_dag = dict.fromkeys(("onSuccess", "onFailure", "onSlaMiss"), actions)
    found = refused(
        REVIEWED, f"wait: {{duration: 1m}}, retries: 1, sla: 1h, {own}", defaultArgs=f"onRetry: {actions}", **of_dag
    )
    assert sorted(field.partition("[1].")[0] for field in found) == sorted(
        ["onExecute", "onSuccess", "onFailure", "defaultArgs.onRetry", *of_dag]
    )


def test_default_args_count_as_overrides_where_they_reach_an_operator():
    defaults = "{image: mine, env: {LD_PRELOAD: a, MODE: b}, pod: {volumes: [{name: a}]}}"
    reaching = ["defaultArgs.image", "defaultArgs.env.LD_PRELOAD", "defaultArgs.pod.volumes"]
    assert refused(REVIEWED, CALL, defaultArgs=defaults) == reaching
    assert refused(REVIEWED, "empty: {}", defaultArgs=defaults, onFailure=f"[{{{CALL}}}]") == reaching
    assert refused(REVIEWED, "operator: {name: sql}", defaultArgs="image: mine") == []


def test_a_policy_can_allow_some_overrides():
    policy = f"{REVIEWED}, allowedOverrides: [env.TZ, env.APP_*, pod.tolerations]"
    task = f"{CALL}, env: {{TZ: a, APP_X: b, PATH: c}}, pod: {{tolerations: [{{key: a}}], volumes: [{{name: a}}]}}"
    assert refused(policy, task) == ["env.PATH", "pod.volumes"]
    assert refused(f"{REVIEWED}, allowedOverrides: [env, pod]", task) == []
    assert refused("requiredFields: []", task) == []
    settings = f"{CALL}, image: a, runAsUser: 1, serviceAccountName: a"
    assert refused(f"{REVIEWED}, allowedOverrides: [image, runAsUser, serviceAccountName]", settings) == []


@pytest.mark.parametrize(
    ("policy", "passing"),
    [
        ("allowedOperators: [s3-*]", ["s3-check"]),
        ("allowedOperators: ['*']", ["s3-check", "sql"]),
        ("allowedOperators: [], allowedNamespaceOperators: [s3-mine]", ["s3-mine"]),
        ("allowedBodies: [operator], allowedNamespaceOperators: [s3-mine]", ["s3-check", "sql", "s3-mine"]),
        ("allowedBodies: [operator, bash]", ["s3-check", "sql", "s3-mine"]),
        ("allowedBodies: [bash]", []),
    ],
)
def test_a_namespaces_own_operator_is_not_taken_for_the_clusters(policy, passing):
    names = ("s3-check", "sql", "s3-mine")
    assert [name for name in names if not refused(policy, f"operator: {{name: {name}}}")] == passing


@pytest.mark.parametrize(
    ("task", "fields"),
    [
        ("bash: a", []),
        ("bash: a, image: registry.example.com/etl, serviceAccountName: etl", []),
        ("bash: a, image: registry.example.com.example.org/etl", ["image"]),
        ("operator: {name: sql}", ["image"]),
        ("bash: a, pod: {containers: [{name: main, image: other}]}", ["pod"]),
        ("bash: a, pod: {initContainers: [{name: a, image: other}]}", ["pod"]),
        ("bash: a, pod: {volumes: [{name: a, image: {reference: other}}]}", ["pod"]),
        ("bash: a, serviceAccountName: etl-admin", ["serviceAccountName"]),
        ("bash: a, pod: {spec: {serviceAccountName: admin}}", ["pod"]),
        ("bash: a, pod: {spec: {serviceAccount: admin}}", ["pod"]),
    ],
)
def test_images_and_accounts_are_checked_wherever_a_pod_names_them(task, fields):
    assert refused("allowedImages: [registry.example.com/*], allowedServiceAccounts: [etl]", task) == fields


def test_each_required_field_is_named_until_it_is_set():
    policy = f"requiredFields: {list(REQUIRABLE)}"
    assert refused(policy, "bash: a") == [field.removeprefix("tasks.") for field in REQUIRABLE]
    mail, limits = "[{email: a@example.com}]", "{requests: {cpu: 1}, limits: {cpu: 1}}"
    policy += f", defaults: {{sla: 1h, retries: 1, pool: a, executionTimeout: 1h, resources: {limits}}}"
    dag = {"owner": "a", "description": "a", "tags": "[a]", "dagrunTimeout": "1h", "onFailure": mail, "onSlaMiss": mail}
    task = f"bash: a, email: a@example.com, onFailure: {mail}, serviceAccountName: a"
    assert refused(policy, task, **dag) == []
    assert refused(policy, f"{task}, executionTimeout: none", **dag) == ["executionTimeout"]


def test_under_warn_a_dag_is_flagged_and_accepted():
    dag = judged(f"{REVIEWED}, mode: warn, description: ask the platform team", "bash: a")
    assert (dag.value.dag_id, dag.problems) == ("d", ())
    message = "the DAGPolicy p does not allow the body bash; it allows operator, wait (ask the platform team)"
    assert said(dag.breaches) == {"spec.tasks[0].bash": message}


def test_every_policy_must_be_met_and_the_first_by_name_gives_a_default():
    first = resource("DAGPolicy", "a", "{allowedBodies: [bash], defaults: {retries: 1}}")
    second = resource("DAGPolicy", "b", "defaults: {retries: 2, pool: b}")
    task = admitted(FREE_FORM, second, first).value.tasks["t"]
    assert (task.retry.retries, task.pool) == (1, "b")
    assert admitted(FREE_FORM, first, resource("DAGPolicy", "c", REVIEWED)).problems


@pytest.mark.parametrize(
    ("selector", "labels", "holds"),
    [
        ("{}", {}, True),
        ("matchLabels: {tier: a}", {"tier": "a"}, True),
        ("matchLabels: {tier: a}", {"tier": "b"}, False),
        ("matchExpressions: [{key: tier, operator: NotIn, values: [a]}]", {}, True),
        ("matchExpressions: [{key: tier, operator: Exists}]", {}, False),
        ("matchExpressions: [{key: tier, operator: DoesNotExist}]", {"tier": ""}, False),
        ("matchLabels: {tier: a}", None, True),
        ("matchLabels: {kubernetes.io/metadata.name: team}", None, True),
        ("matchLabels: {kubernetes.io/metadata.name: other, tier: a}", None, False),
    ],
)
def test_a_selector_holds_unless_the_namespace_is_known_not_to_match(selector, labels, holds):
    policy = resource("DAGPolicy", "p", {"allowedBodies": [], "namespaceSelector": yaml.safe_load(selector)})
    namespaces = [] if labels is None else [resource("Namespace", "team", labels)]
    assert bool(admitted(FREE_FORM, policy, *namespaces).problems) is holds


@pytest.mark.parametrize(
    "spec",
    [
        "{allowedBodies: [operator], defaults: {env: {A: '{{ dss }}'}}}",
        "{allowedBodies: [operator], mode: lenient}",
        "{allowedBodies: [operator], namespaceSelector: {matchLabels: {tier: null}}}",
        "{allowedBodies: [bash, bsah]}",
        "{1: a}",
    ],
)
def test_a_mistake_in_a_policy_does_not_switch_it_off(spec):
    policy = resource("DAGPolicy", "p", spec)
    assert len(policy.value.problems) == 1
    assert admitted(FREE_FORM, policy).problems


def test_dags_are_judged_again_when_a_policy_or_their_namespaces_labels_change():
    admission = Admission()
    admission.admit([resource("DAG", name, FREE_FORM, name) for name in ("team", "other")])
    admission.admit([resource("Namespace", name, {}) for name in ("team", "other")])

    def reached(change):
        return {each.key.name: each.value and each.value.tasks["t"].pool for each in admission.admit([change])[1:]}

    selector = "namespaceSelector: {matchLabels: {tier: a}}"
    assert reached(resource("DAGPolicy", "p", f"{{{selector}, {REVIEWED}}}")) == {}
    assert reached(resource("Namespace", "team", {"tier": "a"})) == {"team": None}
    assert reached(resource("DAGPolicy", "p", f"{{{selector}, defaults: {{pool: a}}}}")) == {"team": "a"}
    assert reached(key("DAGPolicy", "p")) == {"team": "default_pool"}
