"""Backfills, pools, fan-out and sensors, as a user of kubectl sees them."""

import pytest

from tests.cluster.stage import conditions, set_up


@pytest.fixture(scope="module")
def stage(cluster, smtp, host_ip):
    with set_up(cluster, smtp, host_ip) as stage:
        stage.server.refusals["/there-yet"] = 2
        stage.play("flow", "backfill")
        yield stage


def loaded(stage):
    return sorted(call.path.removeprefix("/load/") for call in stage.server.requests if call.path.startswith("/load/"))


def test_a_pool_lets_one_pod_through_at_a_time(stage):
    stage.server.wait_for_call("/gate/urgent")
    stage.status("pools", "narrow", lambda status: (status["occupied"], status["waiting"]) == (1, 1))
    shown = stage.cluster.table("pools")["narrow"]
    assert {"READY": "True", "SLOTS": "1", "OCCUPIED": "1", "WAITING": "1"}.items() <= shown.items()
    assert len(stage.pods_of("pooled")) == 1

    stage.server.open("urgent", "humble")
    assert stage.finished("pooled")["tasks"] == {"success": 2}
    stage.status("pools", "narrow", lambda status: (status["occupied"], status["waiting"]) == (0, 0))


def test_a_sensor_pokes_until_it_succeeds_and_spends_no_try(stage):
    assert stage.finished("sensing")["state"] == "success"
    assert (len(stage.server.calls("/there-yet")), stage.tasks("sensing")["look"].try_number) == (3, "1")
    stage.wait_until_pods_are_gone("sensing")


def test_a_result_fans_out_and_is_gathered_in_order(stage):
    status = stage.finished("fan")
    assert (status["tasks"], status["progress"]) == ({"success": 5}, "5/5")
    assert len(stage.server.calls("/squares/4-9-16")) == 1


def test_kubectl_waits_for_a_backfill_and_shows_its_progress(stage):
    stage.cluster.kubectl("wait", "--for=condition=Succeeded", "backfill/april", "--timeout=3m")
    expected = {"DAG": "daily", "STATE": "success", "RUNS": "2/2", "FAILED": "0", "FROM": "2023-04-01"}
    assert expected.items() <= stage.cluster.table("backfills")["april"].items()
    assert loaded(stage) == ["2023-04-01", "2023-04-02"]
    assert [run["status"]["runType"] for run in stage.wait_for_runs("daily", ["success"] * 2)] == ["backfill"] * 2


def test_a_dry_run_lists_its_intervals_and_runs_none(stage):
    status = stage.status("backfills", "rehearsal", lambda status: conditions(status)["Ready"]["status"] == "True")
    assert status["planned"] == [{"logicalDate": f"2023-05-0{day}T00:00:00Z", "action": "run"} for day in (1, 2, 3)]
    assert stage.cluster.sql("SELECT run_id FROM run WHERE dag_id = 'daily' AND logical_date >= '2023-05-01'") == []


@pytest.mark.parametrize("change", ['{"endDate": "2023-04-09"}', '{"conf": {"note": 2}}'])
def test_a_backfill_cannot_be_changed(stage, change):
    patch = f'--patch={{"spec": {change}}}'
    assert (
        "cannot be changed"
        in stage.cluster.kubectl("patch", "backfill/april", "--type=merge", patch, check=False).stderr
    )


def test_a_backfill_created_again_repeats_nothing(stage):
    def ended():
        status = stage.status("backfills", "april", lambda status: status["state"] == "success")
        return status["id"], status["endDate"], status["progress"]

    first = ended()
    stage.cluster.delete("backfills", "april")
    stage.play("backfill")
    assert ended() == first
    assert loaded(stage) == ["2023-04-01", "2023-04-02"]
