"""The command line, with nothing but a kubeconfig."""

import json
import shlex
import subprocess
import sys

import pytest

from tests.cluster.api import wait_until
from tests.servers import devcluster

PROGRAM = [sys.executable, "-c", "from tradewind.cli.main import main; main()"]


@pytest.fixture
def tradewind(cluster, tmp_path):
    def run(line, exit_code=0):
        command = [*PROGRAM, "--namespace", cluster.namespace, *shlex.split(line)]
        done = subprocess.run(
            command, env=devcluster.environment(), cwd=tmp_path, capture_output=True, text=True, timeout=180
        )
        assert done.returncode == exit_code, f"{line}\n{done.stdout}{done.stderr}"
        return json.loads(done.stdout) if line.endswith("-o json") else done.stdout + done.stderr * bool(exit_code)

    return run


@pytest.fixture
def apply(cluster, tradewind):
    def apply_dag(name, **spec):
        body = {"apiVersion": "tradewind.dev/v1alpha1", "kind": "DAG", "metadata": {"name": name}, "spec": spec}
        cluster.create("dags", body)
        wait_until(lambda: name in tradewind("dags list").split(), f"{name} is listed")

    return apply_dag


def final_states(tradewind, dag):
    def ended():
        states = [run["state"] for run in tradewind(f"dags list-runs -d {dag} -o json")]
        return not {"queued", "running"} & set(states) and states

    return wait_until(ended, f"the runs of {dag} end")


def pods_of(cluster, dag):
    return [pod for pod in cluster.list("pods") if pod["metadata"]["name"].startswith(dag)]


def test_a_trigger_takes_an_id_a_date_and_conf_and_never_the_same_id_twice(tradewind, apply):
    apply("cli-greet", params={"who": "nobody"}, tasks=[{"id": "say", "bash": "echo hello {{ params.who }}"}])
    [unnamed] = tradewind("dags trigger cli-greet -o json")
    [named] = tradewind("""dags trigger cli-greet -r mine -e 2024-01-02 -c '{"who": "you"}' -o json""")
    assert unnamed["dag_run_id"].startswith("manual__")
    assert (named["dag_run_id"], named["logical_date"]) == ("mine", "2024-01-02T00:00:00+00:00")
    assert "mine" in tradewind("dags trigger cli-greet -r mine", exit_code=1)
    assert final_states(tradewind, "cli-greet") == ["success", "success"]
    assert tradewind("tasks logs cli-greet say mine -f") == "hello you\n"
    assert tradewind(f"tasks logs cli-greet say {unnamed['dag_run_id']} -f") == "hello nobody\n"


def test_variables_are_encrypted_at_rest_and_reach_pods(cluster, tradewind, apply, tmp_path):
    variables = {"cli_shape": {"a": 1}, "cli/path": "x"}
    (tmp_path / "in.json").write_text(json.dumps(variables))
    tradewind("variables import in.json")
    tradewind("variables set cli_token canary-of-the-cli")
    assert json.loads(tradewind("variables get -j cli_shape")) == {"a": 1}
    assert tradewind("variables get cli/path") == "x\n"
    assert tradewind("variables get cli_absent -d fallback") == "fallback\n"
    assert json.loads(tradewind("variables export -")).items() >= variables.items()

    script = "test $(printf %s {{ var.value.cli_token }} | wc -c) = 17 && test {{ var.json.cli_shape.a }} = 1"
    apply("cli-reader", tasks=[{"id": "read", "bash": script}])
    tradewind("dags trigger cli-reader")
    assert final_states(tradewind, "cli-reader") == ["success"]
    dump = cluster.dump_database()
    assert ("cli_token" in dump, "canary-of-the-cli" in dump) == (True, False)


def test_each_trys_log_outlives_its_pod(cluster, tradewind, apply):
    script = "echo try {{ ti.try_number }}; test {{ ti.try_number }} = 2"
    apply("cli-flaky", tasks=[{"id": "twice", "bash": script, "retries": 1, "retryDelay": "1s"}])
    tradewind("dags trigger cli-flaky -r once")
    wait_until(lambda: pods_of(cluster, "cli-flaky"), "a Pod is made")
    assert final_states(tradewind, "cli-flaky") == ["success"]
    for pod in pods_of(cluster, "cli-flaky"):
        cluster.delete("pods", pod["metadata"]["name"])
    wait_until(lambda: not pods_of(cluster, "cli-flaky"), "the Pods are gone")
    assert [tradewind(f"tasks logs cli-flaky twice once --try-number {n}") for n in (1, 2)] == ["try 1\n", "try 2\n"]


def test_waiting_tasks_are_listed_and_hold_no_pod(cluster, tradewind, apply):
    apply(
        "cli-wait",
        schedule="*/10 * * * *",
        startDate="2024-01-01T00:00:00Z",
        endDate="2024-01-01T01:00:00Z",
        catchup=True,
        tasks=[{"id": "nap", "wait": {"until": "{{ macros.datetime.utcnow() + macros.timedelta(minutes=5) }}"}}],
    )
    wait_until(lambda: len(tradewind("triggers list -d cli-wait -o json")) == 7, "seven tasks wait")
    assert {wait["state"] for wait in tradewind("triggers list -d cli-wait -o json")} == {"deferred"}
    assert pods_of(cluster, "cli-wait") == []
    tradewind("dags stop cli-wait -y")
    assert tradewind("triggers list -d cli-wait -o json") == []
