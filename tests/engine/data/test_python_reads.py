"""What Python reads and writes as it runs: for the cache, and its state, Variables and earlier runs."""

import json

import pytest
import yaml

from tests.engine.up import Up, document, eventually

TASKS = """
- {id: source, python: {source: "return {'size': size, 'data': bytes(size)}", kwargs: {size: "{{ params.size }}"}}}
- {id: constant, cache: 1d, outputs: out, python: {source: "open('out', 'w').write('made'); return b'x' * 9"}}
- {id: user, inputs: constant, bash: cat constant/out}
- {id: argument, cache: 1d, dependsOn: source,
   python: {source: "return len(data)", kwargs: {data: "{{ ti.xcom_pull('source').data }}"}}}
- {id: pull, cache: 1d, dependsOn: source, python: {callable: "code:pull"}}
- {id: variable, cache: 1d, python: {callable: "code:variable"}}
- {id: date, cache: 1d, python: {callable: "code:date"}}
- {id: conf, cache: 1d, python: {callable: "code:conf"}}
- {id: in_child, cache: 1d, python: {callable: "code:in_child"}}
- {id: everything, cache: 1d, python: {callable: "code:everything"}}
- {id: watermark, python: {callable: "code:watermark"}}
- {id: earlier, python: {callable: "code:earlier"}}
""".replace("code:", "steps:")
CODE = """
import os
from tradewind.sdk import Variable, get_context

def pull(ti): return ti.xcom_pull("source", key="size")
def variable(): return Variable.get("v", "unset")
def date(ds): return ds
def conf(dag_run): return dag_run.conf.get("size")
def everything(**context): return 1
def in_child():
    if not os.fork():
        get_context()["ds"]
        os._exit(0)
    os.wait()
def watermark(state, params):
    state["seen"] = state.get("seen", 0) + 1
    assert not params.get("fail")
    return state["seen"]
def earlier(ti, run_id):
    if run_id == "sets":
        Variable.set("set-by-task", {"a": 1}, serialize_json=True)
    return [run_id, (ti.xcom_pull("earlier", include_prior_dates=True) or [None])[0]]
"""
CACHED = {"constant", "argument", "pull", "variable", "date", "conf", "in_child"}


@pytest.fixture
def up(tmp_path):
    server = Up(tmp_path / "project", told_in=tmp_path)
    (server.folder / "steps.py").write_text(CODE)
    server.write("a.yaml", document("DAG", "d", params={"size": 1}, tasks=yaml.safe_load(TASKS)))
    server.start()
    yield server
    server.stop()


def misses(up, run_id, date="2024-01-01", **conf):
    tasks = up.run("d", run_id, logical_date=date, conf=conf)
    assert {name: task["reason"] for name, task in tasks.items() if task["state"] != "success"} == {}
    assert (tasks["user"]["result"], tasks["everything"]["cached_from"]) == ("made", None)
    return {name for name in CACHED if not tasks[name]["cached_from"]}


def test_a_task_misses_exactly_when_something_that_it_read_has_changed(up):
    assert misses(up, "first") == CACHED
    assert misses(up, "same") == set()
    assert misses(up, "later", "2024-01-02") == {"date", "in_child"}
    assert misses(up, "more", size=2) == {"argument", "pull", "conf"}
    up.cli("variables", "set", "v", "new")
    assert misses(up, "set") == {"variable"}
    assert "the Variable v has changed since the run first" in up.cli("why", "d", "set", "variable").stdout
    (up.folder / "steps.py").write_text(CODE + "# edited")
    assert misses(up, "edited") == CACHED
    assert "its project" in up.cli("why", "d", "edited", "constant").stdout
    assert up.cli("files", "get", "d", "constant", "same", "out", "--to", "-").stdout == "made"


def test_state_goes_from_one_success_to_the_next_until_it_is_reset(up):
    assert up.run("d", "one")["watermark"]["result"] == 1
    assert up.run("d", "fails", conf={"fail": True})["watermark"]["state"] == "failed"
    tasks = up.run("d", "sets")
    assert (tasks["watermark"]["result"], tasks["earlier"]["result"]) == (2, ["sets", "fails"])
    assert up.cli("variables", "get", "set-by-task").stdout == '{"a":1}\n'
    [shown] = json.loads(up.cli("state", "show", "d", "-o", "json").stdout)
    assert (shown["task_id"], shown["state"], shown["run_id"]) == ("watermark", {"seen": 2}, "sets")
    assert "did you mean 'watermark'" in up.cli("state", "reset", "d", "watermrk", "--yes").stderr
    assert up.cli("state", "reset", "d", "watermark", "--yes").returncode == 0
    assert up.run("d", "anew")["watermark"]["result"] == 1


def test_what_changes_during_a_run_or_a_deferral_is_no_hit(up, tmp_path):
    (tmp_path / "elsewhere").mkdir()
    (up.folder / "linked").symlink_to(tmp_path / "elsewhere")
    defers = "from tradewind.sdk import *\nif v == 'B': return v\nVariable.set('w', 'B')\nraise Defer({'duration': 1})"
    tasks = [
        {"id": "first", "cache": "1d", "bash": "true"},
        {"id": "write", "dependsOn": "first", "bash": "echo {{ run_id }} > linked/data"},
        {"id": "read", "dependsOn": "write", "cache": "1d", "bash": "cat linked/data"},
    ]
    resumed = {"id": "t", "cache": "1d", "python": {"source": defers, "kwargs": {"v": "{{ var.value.get('w', 'A') }}"}}}
    up.write("b.yaml", document("DAG", "edits", tasks=tasks), document("DAG", "defers", tasks=[resumed]))
    eventually(lambda: "defers" in up.dags())
    assert [up.run("edits", name)["read"]["result"] for name in ("one", "two", "three")] == ["one", "two", "three"]
    for name in ("one", "two"):
        assert up.run("defers", name)["t"]["cached_from"] is None
        assert up.cli("variables", "delete", "w").returncode == 0


def test_state_that_a_run_left_as_it_was_is_not_set_back_by_an_earlier_date(up):
    task = {
        "id": "t",
        "python": {
            "source": "from tradewind.sdk import *; get_context()['state']['at'] = at",
            "kwargs": {"at": "{{ params.at }}"},
        },
    }
    up.write("b.yaml", document("DAG", "same", tasks=[task]))
    eventually(lambda: "same" in up.dags())
    for day, at in ((1, 7), (3, 7), (2, 3)):
        up.run("same", f"day-{day}", logical_date=f"2024-01-0{day}", conf={"at": at})
    assert [saved["state"] for saved in up.items("dags/same/state")] == [{"at": 7}]
