"""Results that are too large for their task's row: stored apart, loaded when asked for, and left out of lists."""

import json
import sqlite3
from contextlib import closing

import pytest

SECRET = "canary-in-a-large-result"
CONTEXT = "from tradewind.sdk import Variable, get_context\nti = get_context()['ti']\n"


def python(task_id, source, *after, **more):
    return {"id": task_id, "dependsOn": list(after), "python": {"source": CONTEXT + source}, **more}


DAGS = {
    "large": {
        "tasks": [
            python(
                "whole",
                "ti.xcom_push('rows', 'x' * 9000)\nti.xcom_push('rows', 'é' * 5000)\n"
                "return {'n': 7, 'pad': 'x' * 5000}",
            ),
            python("many", "for n in range(100): ti.xcom_push(f'k{n}', str(ti.try_number) * 1000)"),
            python("fan", "return str(ti.map_index) * 10**6", expand={"n": list(range(6))}),
            python("secret", "return [Variable.get('token'), 'x' * 5000]"),
            python("gate", "return 'x' * 5000", shortCircuit=True),
            python(
                "pulls",
                "print(ti.xcom_pull('secret')[0])\n"
                "return [[it[-1] for it in ti.xcom_pull('fan')], len(ti.xcom_pull('whole', key='rows')), "
                "ti.xcom_pull('whole', key='n'), len(ti.xcom_pull('many', key='k99'))]",
                *("whole", "many", "fan", "secret", "gate"),
            ),
            {
                "id": "renders",
                "dependsOn": ["whole", "fan"],
                "bash": "echo {{ ti.xcom_pull('whole').n }} "
                "{{ ti.xcom_pull('fan', map_indexes=4)[:3] }} "
                "{{ ti.xcom_pull('fan') | length }}",
            },
        ]
    }
}


@pytest.fixture(scope="module")
def tasks(tradewind):
    tradewind(f"variables set token {SECRET}")
    tradewind("dags trigger large -r r")
    assert [(run["state"], run["reason"]) for run in tradewind.finished_runs("large")] == [("success", None)]
    return tradewind.tasks("large", "r")


def sql(tradewind, query):
    with closing(sqlite3.connect(tradewind.folder / ".tradewind/store.db")) as connection:
        return connection.execute(query).fetchall()


def test_python_and_templates_pull_them_whole(tasks):
    assert tasks["pulls"]["result"] == [list("012345"), 5000, 7, 1000]
    assert tasks["renders"]["result"] == "7 444 6"


def test_a_list_gives_their_sizes_and_one_task_gives_them(tradewind, tasks):
    assert (tasks["whole"]["result"], tasks["whole"]["large_results"]) == (None, {"rows": 10002, "return_value": 5016})
    shown = json.loads(tradewind("tasks results large whole r").stdout)
    assert shown == {"return_value": {"n": 7, "pad": "x" * 5000}, "rows": "é" * 5000}
    assert tradewind.json("tasks results large fan r --map-index 5") == {"return_value": "5" * 10**6}


def test_no_task_row_grows_with_its_results(tradewind, tasks):
    assert sql(tradewind, "SELECT max(length(result)) FROM task_instance")[0][0] < 24 * 1024


def test_one_that_holds_a_secret_is_encrypted_and_masked(tradewind, tasks):
    assert tradewind.json("tasks results large secret r") == {"return_value": "***"}
    assert tradewind("tasks logs large pulls r").stdout == "***\n"
    assert sql(tradewind, "SELECT count(*) FROM result WHERE encrypted") == [(1,)]
    assert SECRET not in repr(sql(tradewind, "SELECT text FROM result"))


def test_a_second_push_a_clear_and_a_deletion_leave_no_row_behind(tradewind, tasks):
    assert sql(tradewind, "SELECT count(*) FROM result WHERE size = 9002") == [(0,)]
    before = set(sql(tradewind, "SELECT id FROM result"))
    tradewind("tasks clear large -y")
    assert tradewind.finished_runs("large")[0]["state"] == "success"
    after = set(sql(tradewind, "SELECT id FROM result"))
    assert len(after) == len(before)
    assert len(after - before) > 50  # those of `many`, whose values differ from try to try
    tradewind("dags delete large -y")
    assert sql(tradewind, "SELECT id FROM result") == []
