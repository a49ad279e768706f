"""Each of the less common flags changes what its command does."""

import json

import pytest

from tests.cluster.api import wait_until

CHAIN = [
    {"id": "first", "empty": {}},
    {"id": "second", "dependsOn": ["first"], "empty": {}},
    {"id": "third", "dependsOn": ["second"], "empty": {}},
]
DAILY = {"schedule": "@daily", "startDate": "2100-01-01"}
DAGS = {
    "chain": {"tasks": CHAIN},
    "exact": {"tasks": CHAIN},
    "refill": DAILY | {"tasks": CHAIN},
    "held": DAILY | {"tasks": [{"id": "gate", "wait": {"approval": {}}}]},
    "late": {"tasks": [{"id": "gate", "sla": "1s", "wait": {"approval": {}}}]},
    "fan": {
        "tasks": [
            {"id": "say", "expand": {"word": ["one", "two"]}, "bash": "echo {{ item.word }}"},
            {"id": "gate", "dependsOn": ["say"], "expand": {"n": [0, 1, 2]}, "wait": {"approval": {}}},
        ]
    },
}


@pytest.fixture(scope="module")
def two_runs(tradewind):
    for run in ("this", "other"):
        tradewind(f"dags trigger chain -r {run}")
    tradewind.finished_runs("chain")


@pytest.mark.parametrize(
    ("flag", "tasks"), [("", ["second"]), ("--upstream", ["first", "second"]), ("--downstream", ["second", "third"])]
)
def test_a_clear_takes_one_run_and_the_relatives_asked_for(tradewind, two_runs, flag, tasks):
    cleared = tradewind.json(f"tasks clear chain --run-id this -t second {flag} --dry-run")
    assert sorted((task["run_id"], task["task_id"]) for task in cleared) == [("this", task) for task in tasks]


def test_a_clear_can_keep_the_runs_version(tradewind):
    def publish(word):
        spec = {"description": word, "tasks": [{"id": "say", "bash": f"echo {word}"}]}
        dag = {"apiVersion": "tradewind.dev/v1alpha1", "kind": "DAG", "metadata": {"name": "edited"}, "spec": spec}
        (tradewind.folder / "dags/edited.yaml").write_text(json.dumps(dag))
        wait_until(lambda: word in [each["description"] for each in tradewind.json("dags list")], f"it says {word}")

    def said_after(command):
        tradewind(command)
        tradewind.finished_runs("edited")
        return tradewind("tasks logs edited say run -f").stdout

    publish("old")
    assert said_after("dags trigger edited -r run") == "old\n"
    publish("new")
    assert said_after("tasks clear edited --keep-version -y") == "old\n"
    assert said_after("tasks clear edited -y") == "new\n"


def test_a_trigger_can_keep_its_microseconds(tradewind):
    [run] = tradewind.json("dags trigger exact -e 2024-01-02T03:04:05.678 --no-replace-microseconds")
    assert run["run_id"] == "manual__2024-01-02T03:04:05.678000+00:00"


def test_a_backfills_flags_become_its_spec(tradewind):
    flags = "-t second --ignore-dependencies --mark-success --max-active-runs 2 --no-emit-events"
    [backfill] = tradewind.json(f"dags backfill refill -s 2024-01-01 {flags} -I --continue-on-failures")
    switches = dict.fromkeys(("ignoreDependencies", "markSuccess"), True)
    assert backfill["spec"].items() >= (switches | {"maxActiveRuns": 2, "emitEvents": False}).items()
    [backfill] = tradewind.json("dags backfill refill -s 2024-01-01 --rerun-failed-tasks")
    assert backfill["spec"]["rerunFailedTasks"]


def test_a_backfill_can_be_left_running_and_stopped_by_its_id(tradewind):
    [backfill] = tradewind.json("dags backfill held -s 2024-01-01 --no-wait")
    assert backfill["state"] == "running"
    tradewind(f"dags stop held --backfill {backfill['id']}")
    assert tradewind.json("dags list-backfills -d held")[0]["state"] == "stopped"


def test_a_map_index_picks_one_instance(tradewind):
    tradewind("dags trigger fan -r run")
    wait_until(lambda: len(tradewind.json("triggers list -d fan")) == 3, "every gate waits")
    assert tradewind("tasks logs fan say run --map-index 1 -f").stdout == "two\n"
    assert tradewind.json("tasks render fan say run --map-index 1")["bash"] == "echo two"
    tradewind("tasks approve fan gate run --map-index 1")
    tradewind("tasks mark fan gate run skipped --map-index 2")
    gates = [task for task in tradewind.json("tasks states-for-dag-run fan run") if task["task_id"] == "gate"]
    assert {task["map_index"]: task["state"] for task in gates} == {0: "deferred", 1: "success", 2: "skipped"}


def test_misses_are_listed_for_one_dag(tradewind):
    tradewind("dags trigger late")
    wait_until(lambda: tradewind.json("sla-misses list -d late"), "the SLA is missed")
    assert tradewind.json("sla-misses list -d chain") == []


def test_a_variable_can_be_described_and_left_unmasked(tradewind):
    tradewind("variables set region eu --description 'Where we sell' --no-sensitive")
    tradewind("variables import - --no-sensitive", stdin='{"city": "Bern"}')
    listed = {each["key"]: (each["value"], each["description"]) for each in tradewind.json("variables list")}
    assert listed == {"region": ("eu", "Where we sell"), "city": ("Bern", None)}


def test_a_connection_is_described_exported_in_a_named_format_and_overwritten(tradewind):
    tradewind("connections add shop --conn-type http --conn-host old --conn-description 'The shop'")
    exported = json.loads(tradewind("connections export - --file-format json").stdout)
    assert exported["shop"]["description"] == "The shop"
    (tradewind.folder / "new.json").write_text(json.dumps({"shop": exported["shop"] | {"host": "new"}}))
    for flag, host in (("", "old"), ("--overwrite", "new")):
        tradewind(f"connections import new.json {flag}")
        assert tradewind.json("connections get shop")[0]["host"] == host
