"""The controller is killed, replaced and given the wrong key, while tasks run."""

import re
import time

import pytest

from tests.cluster.api import wait_until
from tests.cluster.release import RELEASE
from tests.cluster.stage import attention, conditions, set_up
from tradewind.vault.keyring import generate_key

QUIET_SECONDS = 6  # longer than the status writer ever holds a change back
WRITES = re.compile(r'^apiserver_request_total\{.*group="tradewind.dev".*verb="(?!GET|LIST|WATCH).*\} (\S+)$', re.M)


@pytest.fixture(scope="module")
def stage(cluster, smtp, host_ip):
    with set_up(cluster, smtp, host_ip) as stage:
        stage.play("crash", "restarts", ciphertext=stage.tradewind("variables encrypt sesame").strip())
        yield stage


def roll_out(stage, **variables):
    """Replace the controller as an upgrade does: the new one stands by, and then the old one is told to stop."""
    env = [{"name": name, "value": value} for name, value in variables.items()]
    deployment = stage.cluster.own.get("deployments", RELEASE)
    (container,) = deployment["spec"]["template"]["spec"]["containers"]
    container["env"] = [each for each in container["env"] if each["name"] not in variables] + env
    stage.cluster.own.patch("deployments", RELEASE, {"spec": {"template": {"spec": {"containers": [container]}}}})
    stage.cluster.wait_for_controller()
    wait_until(lambda: "scheduling" in stage.cluster.controller_logs(), "the new controller leads")


def writes_so_far(stage):
    """As the API server counts them, so a write that changes nothing counts too."""
    return sum(map(float, WRITES.findall(stage.cluster.send("GET", "/metrics").data.decode())))


def test_after_a_kill_no_task_runs_twice_and_no_result_is_lost(stage):
    for gate in ("outlasts", "succeeds", "fails"):
        stage.server.wait_for_call(f"/gate/{gate}")
    stage.trigger("busy", "busy")
    wait_until(lambda: stage.pods_of("busy"), "the run is under way")
    stage.cluster.kill_controller(restart=False)
    try:
        stage.server.open("succeeds", "fails")
        for pod in stage.cluster.list("pods", "tradewind.dev/task in (succeeds, fails)"):
            name = pod["metadata"]["name"]
            stage.cluster.wait_for("pods", name, lambda pod: pod["status"]["phase"] in ("Succeeded", "Failed"))
            stage.cluster.delete("pods", name)
    finally:
        stage.cluster.scale_controller(1)
    stage.server.open("outlasts")

    status = stage.finished("crash")
    assert status["tasks"] == {"success": 3, "failed": 1}
    assert "code 3" in attention(status)["fails"]
    assert stage.finished("busy")["tasks"] == {"success": 4}
    paths = ["/gate/outlasts", "/gate/succeeds", "/gate/fails", "/follows/42", *(f"/busy/{n}" for n in range(4))]
    assert {path: len(stage.server.calls(path)) for path in paths} == dict.fromkeys(paths, 1)
    for dag in ("crash", "busy"):
        stage.wait_until_pods_are_gone(dag)
    assert stage.tradewind("tasks logs crash outlasts manual__crash") == "before\nafter\n"


def test_a_wrong_key_gives_a_clear_error_and_loses_nothing(stage):
    try:
        roll_out(stage, TRADEWIND_FERNET_KEY=generate_key())
        assert stage.stalled("variables", "locked")["reason"] == "Undecryptable"
        assert "the Fernet key is not one that this database has known" in stage.cluster.controller_logs()
        stage.trigger("unlock", "with-wrong-key")
        assert re.search("locked.*key", stage.finished("with-wrong-key")["reason"])
    finally:
        roll_out(stage, TRADEWIND_FERNET_KEY="")
    stage.status("variables", "locked", lambda status: conditions(status)["Ready"]["status"] == "True")
    stage.trigger("unlock", "with-right-key")
    assert stage.finished("with-right-key")["state"] == "success"
    assert len(stage.server.calls("/unlocked/sesame")) == 1


def test_a_clean_stop_hands_over_with_no_wait_for_the_lease_and_no_write(stage):
    stage.status("dagruns", "long", lambda status: status["tasks"] == {"running": 1})
    try:
        roll_out(stage, TRADEWIND_LEASE_SECONDS="3600")
        settled = writes_so_far(stage)
    finally:
        roll_out(stage, TRADEWIND_LEASE_SECONDS="")
    time.sleep(QUIET_SECONDS)
    assert writes_so_far(stage) == settled

    stage.server.open("long")
    assert stage.finished("long")["state"] == "success"
    assert len(stage.server.calls("/gate/long")) == 1
    assert writes_so_far(stage) > settled


def test_a_dataset_keeps_its_last_valid_spec_through_a_restart(stage):
    stage.play("lasting")
    stage.status("datasets", "lasting", lambda status: status["consumers"] == ["after-lasting"])
    stage.cluster.patch("datasets", "lasting", {"spec": {"uri": "s3://other", "onSlaMiss": [{"email": "{{ oops"}]}})
    assert stage.stalled("datasets", "lasting")["reason"] == "Invalid"
    stage.cluster.kill_controller()
    stage.tradewind("datasets emit s3://lake/lasting")
    stage.wait_for_runs("after-lasting", ["success"])
