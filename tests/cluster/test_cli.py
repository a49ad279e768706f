"""The command line, on this machine, with nothing but a kubeconfig."""

import json
import select

import pytest

from tests.cluster.api import wait_until
from tests.cluster.stage import attention, set_up


@pytest.fixture(scope="module")
def stage(cluster, smtp, host_ip):
    with set_up(cluster, smtp, host_ip) as stage:
        stage.play("commands", "pausing", task="first")
        stage.server.open("again-1")
        stage.status("dags", "resting", lambda status: status["activeGeneration"])  # the last to be applied
        yield stage


def test_a_trigger_takes_an_id_a_date_and_conf_and_never_the_same_id_twice(stage):
    [unnamed] = stage.tradewind("dags trigger greet -o json")
    [named] = stage.tradewind("""dags trigger greet -r mine -e 2024-01-02 -c '{"who": "you"}' -o json""")
    assert unnamed["dag_run_id"].startswith("manual__")
    assert (named["dag_run_id"], named["logical_date"]) == ("mine", "2024-01-02T00:00:00+00:00")
    assert "mine" in stage.tradewind("dags trigger greet -r mine", exit_code=1)
    assert stage.tradewind("tasks logs greet say mine -f") == "hello you\n"
    assert stage.tradewind(f"tasks logs greet say {unnamed['dag_run_id']} -f") == "hello nobody\n"
    assert [run["state"] for run in stage.tradewind("dags list-runs -d greet -o json")] == ["success", "success"]


def test_variables_are_encrypted_at_rest_and_reach_pods(stage, tmp_path):
    variables = {"cli_shape": {"a": 1}, "cli/path": "x"}
    (tmp_path / "in.json").write_text(json.dumps(variables))
    stage.tradewind(f"variables import '{tmp_path}/in.json'")
    stage.tradewind("variables set cli_token canary-of-the-cli")
    stage.tradewind("dags trigger reader")
    assert json.loads(stage.tradewind("variables get -j cli_shape")) == {"a": 1}
    assert stage.tradewind("variables get cli/path") == "x\n"
    assert stage.tradewind("variables get cli_absent -d fallback") == "fallback\n"
    assert json.loads(stage.tradewind("variables export -")).items() >= variables.items()

    stage.wait_for_runs("reader", ["success"])
    assert len(stage.server.calls("/read/canary-of-the-cli/1")) == 1
    dump = stage.cluster.dump_database()
    assert ("cli_token" in dump, "canary-of-the-cli" in dump) == (True, False)


def test_a_name_with_a_slash_can_be_deleted_through_the_proxy(stage):
    stage.tradewind("variables set cli/doomed x")
    stage.tradewind("variables delete cli/doomed")
    assert "cli/doomed" in stage.tradewind("variables get cli/doomed", exit_code=1)


def test_waiting_tasks_are_listed_and_hold_no_pod(stage):
    def waits():
        return [wait["state"] for wait in stage.tradewind("triggers list -d naps -o json")]

    wait_until(lambda: waits() == ["deferred"] * 7, "seven tasks wait")
    assert stage.pods_of("naps") == []
    stage.tradewind("dags stop naps -y")
    assert waits() == []


def test_a_running_pods_log_is_followed_to_its_end(stage):
    with stage.cluster.start_tradewind("tasks", "logs", "talker", "talk", "manual__talker", "-f") as following:
        try:
            wait_until(lambda: select.select([following.stdout], [], [], 0)[0], "it prints")
            assert following.stdout.readline() == "before\n"
            stage.server.open("talker")
            assert (following.communicate(timeout=180)[0], following.returncode) == ("after\n", 0)
        finally:
            following.kill()


def test_a_cleared_dagrun_runs_again_and_keeps_its_earlier_log(stage):
    first = stage.finished("again")
    [cleared] = stage.tradewind("tasks clear again -y -o json")
    assert (cleared["task_id"], cleared["state"]) == ("work", "success")
    assert "endDate" not in stage.status("dagruns", "again", lambda status: status["state"] == "running")

    stage.server.open("again-2")
    second = stage.finished("again")
    assert (second["state"], second["endDate"] != first["endDate"]) == ("success", True)
    logs = [stage.tradewind(f"tasks logs again work manual__again --try-number {number}") for number in (1, 2)]
    assert logs == ["try 1\n", "try 2\n"]


def test_a_cleared_run_whose_mirror_was_pruned_gets_a_new_one(stage):
    def wait_for_mirrors(expected):
        def mirrors():
            return {int(run["status"]["logicalDate"][8:10]): run["status"]["state"] for run in stage.runs_of("pruned")}

        wait_until(lambda: mirrors() == expected, f"the mirrors are {expected}")

    wait_for_mirrors({3: "success", 4: "success", 5: "success"})
    stage.tradewind("tasks clear pruned -s 2024-03-01 -e 2024-03-01 -y")
    wait_for_mirrors({1: "running", 3: "success", 4: "success", 5: "success"})
    stage.tradewind("tasks mark pruned only_if_cleared 2024-03-01 success")
    wait_for_mirrors({1: "success", 4: "success", 5: "success"})


def test_a_bad_regex_is_named_as_the_command_names_it(stage):
    assert "task_regex: is not an RE2" in stage.tradewind("tasks clear again -t '(' -y", exit_code=2)


def test_why_names_what_kubernetes_says_of_a_pod(stage):
    stage.status("dagruns", "stuck", lambda status: "selector" in attention(status)["nowhere"])
    [answer] = stage.tradewind("why stuck manual__stuck nowhere -o json")
    assert "selector" in answer["cause"]
    assert f"describe pod {stage.pods_of('stuck')[0]['metadata']['name']}" in answer["advice"]


def test_a_pause_outlasts_an_edit(stage):
    stage.tradewind("dags pause resting")
    stage.play("pausing", task="second")
    assert stage.status("dags", "resting", lambda status: status["activeGeneration"] == 2)["paused"]
    stage.tradewind("dags unpause resting")
    stage.status("dags", "resting", lambda status: not status["paused"] and status["nextRun"])


def test_an_approval_lets_the_run_go_on_and_is_audited(stage):
    stage.status("dagruns", "release", lambda status: "Release manual__release?" in attention(status)["sign_off"])
    stage.tradewind("tasks approve release sign_off manual__release --note 'looks right'")
    assert stage.finished("release")["tasks"] == {"success": 2}
    [entry] = stage.tradewind("audit list -d release -o json")
    review = stage.cluster.send("POST", "/apis/authentication.k8s.io/v1/selfsubjectreviews", {}).json()
    borrowed = f"system:serviceaccount:{stage.cluster.namespace}:tradewind-admin"  # for a client certificate
    assert entry["user"] in (review["status"]["userInfo"]["username"], borrowed)
    assert entry["detail"]["note"] == "looks right"


def test_no_token_goes_to_a_service_that_nothing_vouches_for(spare_cluster):
    pointer = {"namespace": spare_cluster.namespace, "service": "lookalike"}
    spare_cluster.create(
        "services", {"metadata": {"name": "lookalike"}, "spec": {"ports": [{"name": "api", "port": 80}]}}
    )
    spare_cluster.create("configmaps", {"metadata": {"name": "tradewind-api"}, "data": pointer})
    done = spare_cluster.tradewind("dags", "list", check=False)
    assert (done.returncode, "/lookalike, so no token is sent there" in done.stderr) == (1, True)
