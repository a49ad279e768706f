"""DAGs and DAGRuns, as a user of kubectl sees them."""

import re

import pytest

from tests.cluster.api import wait_until
from tests.cluster.stage import attention, conditions, set_up

AWKWARD_TEXT = """it's "quoted" $(echo run) `echo run` $HOME $$ $(HOSTNAME) {{ ds }} \\ *\n  second line"""


@pytest.fixture(scope="module")
def stage(cluster, smtp, host_ip):
    with set_up(cluster, smtp, host_ip) as stage:
        stage.play("pipeline", "schedules", "invalid", "pods")
        stage.trigger("quoting", "quoting", conf={"text": AWKWARD_TEXT})
        yield stage


def test_a_deleted_dag_is_no_longer_scheduled_and_keeps_its_history(stage):
    def history():
        query = "SELECT dag.resource, count(*) FROM dag JOIN run USING (dag_id) WHERE dag_id = 'ticking' GROUP BY 1"
        return stage.cluster.sql(query)

    wait_until(lambda: len(stage.runs_of("ticking")) >= 2, "it has ticked twice")
    stage.cluster.delete("dags", "ticking")
    retired = wait_until(lambda: [row for row in history() if not row["resource"]], "the deletion is stored")

    stage.trigger("instant", "clock", ttlAfterFinished="5s")  # longer than two ticks
    wait_until(lambda: not stage.cluster.get("dagruns", "clock"), "the DAGRun has expired")
    assert history() == retired


@pytest.mark.parametrize(
    ("dag", "cause"),
    [
        ("cycle", r"(\w) -> \w -> \w -> \1"),
        ("unknown-upstream", r"tasks\[1\].*extarct"),
        ("twin-tasks", r"\[1\].*load"),
    ],
)
def test_an_invalid_dag_says_what_is_wrong(stage, dag, cause):
    assert re.search(cause, stage.stalled("dags", dag)["message"])


def test_a_second_dag_cannot_take_an_id(stage):
    stage.status("dags", "instant", lambda status: status["activeGeneration"])
    spec = {"dagId": "instant", "tasks": [{"id": "other", "empty": {}}]}
    head = {"apiVersion": "tradewind.dev/v1alpha1", "kind": "DAG", "metadata": {"name": "usurper"}}
    stage.cluster.create("dags", head | {"spec": spec})
    assert "the DAG instant already has the id" in stage.stalled("dags", "usurper")["message"]


def test_after_a_bad_edit_the_last_valid_generation_goes_on(stage):
    stage.status("dags", "edited", lambda status: status["activeGeneration"] == 1)
    stage.cluster.patch("dags", "edited", {"spec": {"tasks": [{"id": "a", "dependsOn": "gone", "empty": {}}]}})
    assert "Generation 1 goes on" in stage.stalled("dags", "edited")["message"]
    stage.trigger("edited", "edited")
    assert stage.finished("edited")["tasks"] == {"success": 2}

    stage.cluster.patch("dags", "edited", {"spec": {"tasks": [{"id": "a", "empty": {}}]}})
    mended = stage.status("dags", "edited", lambda status: status["activeGeneration"] == 3)
    assert {name: each["status"] for name, each in conditions(mended).items()} == {"Ready": "True"}


def test_a_dagrun_is_deleted_after_its_ttl_and_made_again_shows_the_same_run(stage):
    stage.trigger("instant", "brief", ttlAfterFinished="1s")
    wait_until(lambda: not stage.cluster.get("dagruns", "brief"), "the DAGRun has expired")
    stage.trigger("instant", "brief")
    assert stage.finished("brief")["state"] == "success"
    assert stage.cluster.sql("SELECT count(*) FROM run WHERE resource = 'brief'") == [{"count": "1"}]


def test_a_refused_dagrun_is_deleted_after_its_ttl_too(stage):
    stage.trigger("instant", "first", runId="shared")
    stage.finished("first")
    stage.trigger("instant", "second", runId="shared")
    assert stage.stalled("dagruns", "second")["reason"] == "DuplicateRunId"
    stage.cluster.patch("dagruns", "second", {"spec": {"ttlAfterFinished": "1s"}})
    wait_until(lambda: not stage.cluster.get("dagruns", "second"), "the DAGRun has expired")


def test_only_the_last_few_finished_runs_stay_mirrored(stage):
    def mirrored_days():
        return [run["status"]["logicalDate"][:10] for run in stage.runs_of("week")]

    wait_until(lambda: mirrored_days() == ["2024-03-05", "2024-03-06", "2024-03-07"], "three mirrors are left")
    stored = stage.cluster.sql("SELECT state, count(*) FROM run WHERE dag_id = 'week' GROUP BY 1")
    assert stored == [{"state": "success", "count": "7"}]


def test_a_scheduled_run_has_a_pod_and_a_mirror(stage):
    stage.server.wait_for_call("/gate/nightly-2024-03-01")
    (mirror,) = stage.wait_for_runs("nightly", ["running"])
    assert mirror["status"]["runId"] == "scheduled__2024-02-29T22:00:00+00:00"
    assert len(stage.pods_of("nightly")) == 1

    stage.server.open("nightly-2024-03-01")
    stage.wait_for_runs("nightly", ["success"])
    stage.status("dags", "nightly", lambda status: status["lastRun"]["state"] == "success")
    shown = stage.cluster.table("dags")["nightly"]
    expected = {"READY": "True", "SCHEDULE": "0 7 * * * Asia/Seoul", "ACTIVE": "0", "LAST RUN": "success"}
    assert expected.items() <= shown.items()


def test_deleting_a_dagrun_stops_its_run(stage):
    stage.server.wait_for_call("/gate/never")
    stage.cluster.delete("dagruns", "endless")
    stage.status("dags", "endless", lambda status: status["lastRun"]["state"] == "failed")
    assert stage.tasks("endless")["wait"].reason == "stopped: its DAGRun was deleted"
    stage.wait_until_pods_are_gone("endless")


def test_what_holds_a_pod_up_shows_while_the_task_waits(stage):
    causes = {"missing_image": "missing:1", "missing_secret": "no-such-secret", "unschedulable": "selector"}
    status = stage.status("dagruns", "held-up", lambda s: all(causes[task] in attention(s)[task] for task in causes))
    assert (status["state"], status["tasks"]) == ("running", {"queued": 3})
    stage.cluster.delete("dagruns", "held-up")
    stage.wait_until_pods_are_gone("held-up")


def test_a_pod_that_can_never_start_fails_at_once_and_any_other_at_its_pending_timeout(stage):
    status = stage.finished("hopeless")  # with no retry, as the first would come after five minutes
    reasons = attention(status)
    assert status["tasks"] == {"failed": 3}
    assert "UPPER/Case::1" in reasons["malformed_image"]
    assert "no-such-class" in reasons["refused"]
    assert re.search("pendingTimeout of 20s.*selector", reasons["unschedulable"])


def test_a_task_ends_with_its_main_container_though_a_sidecar_runs_on(stage):
    assert stage.finished("sidecar")["state"] == "success"
    stage.wait_until_pods_are_gone("sidecar")


def test_kubectl_waits_for_a_dag_and_its_run_from_one_file(stage):
    stage.cluster.kubectl("wait", "--for=condition=Succeeded", "dagrun/pipeline", "--timeout=4m")
    stage.cluster.kubectl("wait", "--for=condition=Ready", "dag/pipeline", "dagrun/pipeline", "--timeout=1m")
    shown = stage.cluster.table("dagruns", "--output=wide")["pipeline"]
    assert {"STATE": "success", "TASKS": "5/5", "TYPE": "manual", "RUN ID": "manual__pipeline"}.items() <= shown.items()
    assert re.fullmatch(r"[\d-]+T[\d:]+Z", shown["LOGICAL DATE"])


def test_a_result_chooses_a_branch_and_reaches_a_container(stage):
    stage.finished("pipeline")
    states = {name: task.state for name, task in stage.tasks("pipeline").items()}
    assert states == dict.fromkeys(("extract", "choose", "small", "join"), "success") | {"large": "skipped"}
    assert len(stage.server.calls("/rows/3")) == 1


def test_each_try_keeps_its_log_after_its_pod_is_gone(stage):
    assert stage.finished("flaky")["state"] == "success"
    stage.wait_until_pods_are_gone("flaky")
    assert stage.tradewind("tasks logs flaky flaky manual__flaky") == "this is try 2\n"
    assert stage.tradewind("tasks logs flaky flaky manual__flaky --try-number 1") == "this is try 1\n"


def test_conf_reaches_a_task_as_text_however_it_is_quoted(stage):
    assert stage.finished("quoting")["state"] == "success"
    stage.wait_until_pods_are_gone("quoting")
    assert stage.stored_logs().count(f"[{AWKWARD_TEXT}]\n") == 6
