import json
import re

import pytest
import yaml
from typer.testing import CliRunner

from tests.manifests import manifest
from tradewind.cli.main import app

SALES = """\
apiVersion: tradewind.dev/v1alpha1
kind: DAG
metadata: {name: sales}
spec:
  dagId: Daily_Sales
  schedule: "0 7 * * *"
  timezone: Asia/Seoul
  paramsSchema: {properties: {rows: {type: integer}}}
  tasks:
    - id: load
      bash: echo {{ ds }} [bold]
      env: {TOKEN: "{{ var.value.token }}"}
"""


def resource(kind, name, spec, **metadata):
    return json.dumps(manifest(kind, name, spec, **metadata))


def relay(name, source, target, **metadata):
    spec = {"datasets": {"all": [source]}, "tasks": [{"id": "a", "empty": {}, "outlets": [target]}]}
    return resource("DAG", name, spec, **metadata)


TOKEN = resource("Variable", "token", {"value": "canary-value", "sensitive": True})


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def invoke(command, *documents):
        (tmp_path / "dag.yaml").write_text("\n---\n".join(documents))
        return CliRunner().invoke(app, command.split(), catch_exceptions=False)

    return invoke


def test_next_runs_are_listed_whether_due_or_not(run):
    result = run("dags next-runs -f dag.yaml --now 2024-03-01 -n 2 -o json", SALES)
    days = ["2024-02-29T22:00:00+00:00", "2024-03-01T22:00:00+00:00", "2024-03-02T22:00:00+00:00"]
    assert json.loads(result.stdout) == [
        {"logical_date": start, "data_interval_start": start, "data_interval_end": end, "run_after": end}
        for start, end in (days[:2], days[1:])
    ]


def test_every_format_shows_the_same_runs(run):
    def printed(format):
        return run(f"dags next-runs -f dag.yaml --now 2024-03-01 -o {format}", SALES).stdout

    rows = json.loads(printed("json"))
    cells = [list(rows[0]), *(list(row.values()) for row in rows)]
    assert yaml.safe_load(printed("yaml")) == rows
    assert [line.split() for line in printed("plain").splitlines()] == cells
    assert [line.split() for line in printed("table").splitlines() if "_" in line or ":" in line] == cells


def test_a_dag_with_no_schedule_has_no_next_runs(run):
    result = run("dags next-runs -f dag.yaml -o json", relay("a", "x", "y"))
    assert (result.exit_code, json.loads(result.stdout), result.stderr) == (0, [], "the DAG has no schedule\n")


@pytest.mark.parametrize("dag", ["Daily_Sales", "sales"])
def test_a_dag_is_found_by_its_id_or_its_name(run, dag):
    result = run(f"dags next-runs -f dag.yaml {dag} -n 1 -o json", relay("other", "x", "y"), SALES)
    assert len(json.loads(result.stdout)) == 1


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("dags next-runs -f dag.yaml", "there are several DAGs; name one of Daily_Sales"),
        ("dags next-runs -f dag.yaml absent", "there is no DAG 'absent'"),
        ("dags next-runs -f dag.yaml twin", "with --namespace, name one of a, b"),
        ("dags next-runs -f dag.yaml sales --now tomorrow", "--now: 'tomorrow' is not an ISO 8601 date"),
        ("dags next-runs -f absent.yaml", "absent.yaml: cannot be read"),
        ("tasks render -f dag.yaml sales laod 2024-03-01", "did you mean 'load'?"),
        ("tasks render -f dag.yaml sales load 2024-03-01", "dag.yaml:10: task load: env"),
    ],
)
def test_bad_input_exits_2_and_says_why(run, command, expected):
    result = run(command, SALES, *(relay("twin", "x", "y", namespace=name) for name in "ab"))
    assert (result.exit_code, result.stdout) == (2, "")
    assert expected in result.stderr


def test_render_prints_a_tasks_fields_with_secrets_masked(run):
    command = "tasks render -f dag.yaml sales load 2024-02-29T22:00"
    fields = json.loads(run(f"{command} -o json", SALES, TOKEN).stdout)
    assert fields == {"bash": "echo 2024-02-29 [bold]", "env": {"TOKEN": "***"}}
    assert "echo 2024-02-29 [bold]" in run(command, SALES, TOKEN).stdout


def test_validate_counts_what_is_valid(run):
    result = run("validate dag.yaml", SALES, TOKEN, relay("a", "x", "y"), resource("Dataset", "x", {}))
    assert (result.exit_code, result.stderr) == (0, "valid: 2 DAGs, 1 Variable, 1 Dataset\n")


def linking(**names):
    def wait(name, **other):
        return {"id": name, "wait": {"externalTask": {"dagId": "other"} | other}}

    tasks = [
        wait("dag", dagId=names["dag"]),
        wait("task", taskId=names["task"]),
        wait("tasks", taskIds=["load", names["task"]]),
        wait("group", group=names["group"]),
        {"id": "reads", "bash": "true", "inlets": [names["dataset"]]},
        {"id": "calls", "operator": {"name": "start"}},
    ]
    spec = {"datasets": {"any": [names["dataset"]]}, "onFailure": [{"triggerDag": {"dagId": names["dag"]}}]}
    return (
        resource("DAG", "d", spec | {"defaultArgs": {"pool": names["pool"]}, "tasks": tasks}),
        resource("TaskOperator", "start", {"triggerDag": {"dagId": names["dag"], "runId": "once"}}),
        resource("DAGRun", "r", {"dagId": names["dag"]}),
        resource("Dataset", "theirs", {"from": {"namespace": "finance", "name": names["shared"]}}),
        resource("DAG", "other", {"tasks": [{"id": "load", "group": "eu.west", "empty": {}, "outlets": ["orders"]}]}),
        resource("Pool", "p", {"pool": "warehouse", "slots": 1}),
        resource("Dataset", "sales", {"shareWith": ["default"]}, namespace="finance"),
        resource("Dataset", "private", {}, namespace="finance"),
    )


def test_validate_warns_of_each_link_to_what_the_files_do_not_have(run):
    right = {"dag": "other", "task": "load", "group": "eu", "dataset": "orders", "pool": "warehouse", "shared": "sales"}
    assert run("validate dag.yaml", *linking(**right)).stderr.startswith("valid: ")
    result = run("validate dag.yaml", *linking(**{what: f"{name}x" for what, name in right.items()}))
    assert result.exit_code == 0
    assert re.findall(r"warning: dag.yaml:\d+: spec\.(\S+): these files have no", result.stderr) == [
        "datasets",
        "tasks[0].wait.externalTask.dagId",
        "tasks[1].wait.externalTask.taskId",
        "tasks[2].wait.externalTask.taskIds[1]",
        "tasks[3].wait.externalTask.group",
        "defaultArgs.pool",
        "tasks[4].inlets",
        "tasks[5].operator",
        "onFailure[0].triggerDag.dagId",
        "dagId",
        "from",
    ]
    assert "no task of other named 'loadx'\n  fix: did you mean 'load'?" in result.stderr
    assert "is not shared with default" in run("validate dag.yaml", *linking(**right | {"shared": "private"})).stderr


def test_validate_refuses_a_backfills_field_that_has_no_effect(run):
    spec = {"dagId": "Daily_Sales", "startDate": "2024-01-01", "endDate": "2024-01-02", "ignoreDependencies": True}
    result = run("validate dag.yaml", SALES, resource("Backfill", "b", spec))
    assert (result.exit_code, "spec.ignoreDependencies: has no effect without taskRegex" in result.stderr) == (2, True)


def test_validate_reports_every_error_also_between_resources(run):
    result = run(
        "validate .",
        SALES,
        resource("DAGRun", "run", {"dagId": "Daily_Sales", "conf": {"rows": "many"}}),
        relay("ping", "x", "y"),
        relay("pong", "y", "x"),
        resource("Variable", "empty", {}),
    )
    assert (result.exit_code, result.stdout) == (2, "")
    assert "dag.yaml:15: spec.conf.rows: 'many' is not of type 'integer'\n  fix: " in result.stderr
    assert "ping -> pong -> ping" in result.stderr
    assert "dag.yaml:21: spec: needs one of value" in result.stderr


def test_validate_warns_of_a_null_that_kubectl_would_drop(run):
    result = run("validate dag.yaml", SALES + "  params: {rows: null}")
    assert result.exit_code == 0
    assert result.stderr.startswith("warning: dag.yaml:13: spec.params.rows: kubectl apply drops this null")


def test_validate_does_not_pass_an_empty_file(run):
    result = run("validate dag.yaml", "")
    assert (result.exit_code, result.stderr) == (2, "no Tradewind resource in dag.yaml\n")


def test_render_warns_of_a_date_that_the_schedule_never_gives(run):
    daily = resource("DAG", "daily", {"schedule": "@daily", "tasks": [{"id": "a", "bash": "echo {{ ds }}"}]})
    result = run("tasks render -f dag.yaml daily a 2024-03-01T05:00 -o json", daily)
    assert json.loads(result.stdout)["bash"] == "echo 2024-03-01"
    assert "2024-03-01T00:00:00+00:00 and 2024-03-02T00:00:00+00:00" in result.stderr
    assert run("tasks render -f dag.yaml daily a 2024-03-01", daily).stderr == ""


def test_render_names_the_field_of_a_missing_config_map_once(run):
    task = {"id": "a", "bashFrom": {"configMapKeyRef": {"name": "absent", "key": "k"}}}
    result = run("tasks render -f dag.yaml d a 2024-03-01", resource("DAG", "d", {"tasks": [task]}))
    assert "task a: bashFrom: the ConfigMap absent" in result.stderr
