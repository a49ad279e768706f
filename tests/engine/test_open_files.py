"""`tradewind up` under a real limit on open files."""

import fcntl
import subprocess
import sys

import pytest

from tests.engine.up import COMMAND, Up, document, eventually

TASKS = 90
# It waits for the test to unlock the gate.
PYTHON = """
import fcntl, resource
fcntl.flock(open("gate"), fcntl.LOCK_SH)
return resource.getrlimit(resource.RLIMIT_NOFILE)[0]
"""
BASH = "until [ -e open ]; do sleep 1; done; ulimit -Sn"


@pytest.fixture
def up(tmp_path):
    server = Up(tmp_path)
    yield server
    if server.process and server.process.poll() is None:
        server.stop()


def begin(up, ulimit, width=TASKS, **body):
    task = {"id": "t", "expand": {"number": list(range(width))}, **body}
    up.write("a.yaml", document("DAG", "a", maxActiveTasks=width, tasks=[task]))
    up.command = ["sh", "-c", f'ulimit {ulimit} && exec "$@"', "sh", *COMMAND]
    up.start()
    up.call("POST", "dags/a/runs", {"run_id": "r"})


def tasks(up, state):
    return [task for task in up.items("dags/a/runs/r/tasks") if task["state"] == state]


def results(up):
    eventually(lambda: up.run_states() in (["success"], ["failed"]))
    return [(task["state"], task["try_number"], task["result"]) for task in up.items("dags/a/runs/r/tasks")]


def test_tasks_pass_the_soft_limit_and_each_gets_the_users_own(up):
    begin(up, "-Sn 64", bash=BASH)
    eventually(lambda: len(tasks(up, "running")) == TASKS)
    (up.folder / "open").touch()
    assert results(up) == [("success", 1, "64")] * TASKS


def test_tasks_wait_at_the_hard_limit_and_the_server_still_answers(up):
    begin(up, "-n 80", bash=BASH)
    eventually(lambda: len(tasks(up, "running")) == 40)
    causes = {"this machine is short of open files (ulimit -Hn)"}
    eventually(lambda: {task["reason"] for task in tasks(up, "queued")} == causes)
    (up.folder / "open").touch()
    assert results(up) == [("success", 1, "80")] * TASKS


def test_python_tasks_leave_room_for_their_calls(up):
    with (up.folder / "gate").open("w") as gate:
        fcntl.flock(gate, fcntl.LOCK_EX)
        begin(up, "-n 64", width=24, python={"source": PYTHON})
        eventually(lambda: (len(tasks(up, "running")), len(tasks(up, "queued"))) == (16, 8))
    assert results(up) == [("success", 1, 64)] * 24


def test_a_task_that_was_waiting_is_not_interrupted_by_a_restart(up):
    begin(up, "-n 80", width=45, bash=BASH)
    eventually(
        lambda: (len(tasks(up, "running")), sum(bool(task["reason"]) for task in tasks(up, "queued"))) == (40, 5)
    )
    up.stop()
    (up.folder / "open").touch()
    up.start()
    assert sorted(state for state, _, _ in results(up)) == ["failed"] * 40 + ["success"] * 5
    assert not list((up.state / "outputs").glob("*.unstarted"))


@pytest.mark.parametrize(("ulimit", "enough"), [("-Sn 256", True), ("-n 256", False)])
def test_the_controller_raises_its_limit_for_its_pods_or_says_that_it_cannot(ulimit, enough):
    code = "from tradewind import open_files; open_files.allow_for_pods(512); print(open_files.limit())"
    command = ["sh", "-c", f'ulimit {ulimit} && exec "$@"', "sh", sys.executable, "-c", code]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert (int(done.stdout) > 3 * 512, "past the hard limit of 256" in done.stderr) == (enough, not enough)
