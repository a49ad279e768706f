"""Sensors under `softFail` as real processes, all in one `tradewind run`."""

import json

import pytest

from tests.engine.command import tasks_of, tradewind, write_dag

NOT_YET = {
    "returns": {"python": {"source": "return False"}},
    "exits": {"python": {"source": "raise SystemExit(1)"}},
    "lists": {"bash": "ls /no/such/file"},
    "reports": {"bash": "echo 'the key is not found'; exit 1"},
    "false": {"container": {"command": ["false"]}},
}
BROKEN = {
    "raises": {"python": {"source": "return {}['typo']"}},
    "no_module": {"python": {"callable": "nowhere:look"}},
    "operator": {"operator": {"name": "sql-check", "with": {"connId": "misspelt", "sql": "select 1"}}},
    "no_command": {"bash": "no-such-command"},
    "in_a_pipe": {"bash": "no-such-command | grep -q ready"},
    "syntax": {"bash": "if true; then echo; done"},
    "open_quote": {"bash": "echo 'ready"},
    "in_a_container": {"container": {"command": ["sh", "-c", "no-such-command"]}},
}


@pytest.fixture(scope="module")
def ended(tmp_path_factory):
    folder, sensor = tmp_path_factory.mktemp("sensors"), {"pokeInterval": "1h", "timeout": "15s", "softFail": True}
    tasks = [{"id": name, **body} for name, body in (NOT_YET | BROKEN).items()]
    write_dag(folder, json.dumps({"defaultArgs": {"sensor": sensor}, "tasks": tasks}))
    return tasks_of(tradewind("run", folder, "-o", "json"))


def test_only_a_sensor_that_could_look_is_skipped(ended):
    states = {name: task["state"] for name, task in ended.items()}
    assert states == dict.fromkeys(NOT_YET, "skipped") | dict.fromkeys(BROKEN, "failed")
    assert "raised KeyError: 'typo'" in ended["raises"]["reason"]
