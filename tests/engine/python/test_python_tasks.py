"""Python tasks as real processes, all in one `tradewind run`."""

import json
from pathlib import Path

import pytest

from tests.engine.command import tasks_of, tradewind

HERE = Path(__file__).parent
HOSTILE = "'''\"\"\"); import os; os._exit(3) # {{ ds }} \\ \n é"


@pytest.fixture(scope="module")
def done(tmp_path_factory):
    conf = json.dumps({"num": 41, "text": HOSTILE, "folder": str(tmp_path_factory.mktemp("pokes"))})
    flags = ("--dag", "d", "-e", "2024-03-01", "-c", conf, "-o", "json")
    return tradewind("run", HERE / "tasks.yaml", *flags, env={"PYTHONPATH": str(HERE)})


@pytest.fixture(scope="module")
def tasks(done):
    assert done.stdout, done.stderr
    return tasks_of(done, "d")


def ending(task):
    return task["state"], task["try_number"], task["reason"]


def test_kwargs_keep_their_types_and_conf_stays_data(tasks):
    assert tasks["typed"]["result"] == [42, HOSTILE, {"days": ["2024-03-01", 7]}]


def test_a_function_gets_the_parts_of_the_context_that_it_names(tasks, done):
    assert tasks["by_name"]["result"] == [3, "2024-03-01", "by_name", "mine"]
    assert [tasks[name]["result"] for name in ("whole_context", "library", "awaited")] == [51, "[1]", "awaited"]
    assert "INFO jobs: calling by_name" in done.stderr


def test_the_output_file_and_a_child_process_work_too(tasks):
    assert tasks["writes_output"]["result"] == {"a": 1}
    assert tasks["in_a_child"]["result"] == '{"rows": 5}\n'


def test_exceptions_fail_skip_or_forgo_retries(tasks):
    assert ending(tasks["raises"]) == ("failed", 2, "raised ZeroDivisionError: division by zero")
    assert ending(tasks["skips"]) == ("skipped", 1, "no rows today")
    assert ending(tasks["fails"]) == ("failed", 1, "bad input")
    assert tasks["exits"]["state"] == "skipped"
    assert tasks["no_module"]["reason"] == "raised ModuleNotFoundError: No module named 'nowhere'"


def test_a_pull_from_a_task_that_the_dag_lacks_raises(tasks):
    assert tasks["misspelt_pull"]["reason"].endswith("'tpyed', which is no task of this DAG; did you mean 'typed'?")


def test_a_traceback_has_the_users_lines_and_none_of_ours(done):
    assert 'File "<source>", line 2' in done.stderr
    assert 'Variable.get("nothing")' in done.stderr
    assert "return 1 / by" in done.stderr
    assert "tradewind/sdk" not in done.stderr


def test_a_result_must_be_json_and_goes_to_a_blob_past_a_mebibyte(tasks):
    assert len(tasks["largest"]["result"]) == 2**20 - 2
    assert tasks["larger"]["result"] == "<JSON, 1 MiB>"
    assert "cannot be stored as JSON: it holds a value of the type object" in tasks["not_json"]["reason"]
    assert (tasks["discarded"]["state"], tasks["discarded"]["result"]) == ("success", None)


def test_nan_and_the_infinities_arrive_as_numbers_and_are_shown_as_valid_json(tasks, done):
    assert (tasks["not_finite"]["result"], tasks["not_finite"]["results"]) == (
        ["NaN", "Infinity"],
        {"least": "-Infinity"},
    )
    rows = json.loads(done.stdout, parse_constant=pytest.fail)["runs"][0]["tasks"]
    assert [row["result"] for row in rows if row["task_id"] == "reads_not_finite"] == [
        "[nan, -inf, nan]",
        "[inf, -inf, nan]",
    ]


def test_a_sensitive_item_is_in_the_context_whole_and_in_the_log_masked(tasks, done):
    assert tasks["fans_out_over_a_secret"]["result"] == [True, len("canary-given")]
    assert "the item is ***" in done.stderr


def test_variables_and_connections_are_read_and_results_have_keys(tasks):
    db = ["warehouse", "postgres", "db.test", 5432, None, "loader"]
    assert tasks["values"]["results"] == {"plain": [{"rows": 5}, None], "db": db}
    assert tasks["template_pulls"]["result"] == "5432 5"


def test_fetched_secrets_are_masked_yet_passed_on_whole(tasks, done):
    assert "printed *** *** *** {'key': '***'}" in done.stderr
    assert "pulled Bearer ***" in done.stderr
    assert tasks["values"]["result"] == "Bearer ***"
    assert tasks["pulls"]["result"] == [len("Bearer canary-token"), "db.test", 0]
    assert "canary" not in done.stdout + done.stderr


def test_it_fans_out_branches_and_senses(tasks):
    assert tasks["total"]["result"] == [13, [2, 3]]
    assert (tasks["left"]["state"], tasks["right"]["state"]) == ("success", "skipped")
    assert (tasks["senses"]["result"], tasks["senses"]["try_number"]) == ("second poke", 1)


def test_an_operator_resumes_in_the_method_that_it_deferred_to(tasks):
    assert tasks["defers"]["result"] == ["j-1", 1, {"size": 1, "then": "collect"}]
    assert tasks["defers"]["results"] == {"job": "j-1"}
    assert tasks["defers_to_nothing"]["reason"] == "Submit defers to the method nowhere, which it lacks"
    assert "wait.duraton: is not a known field" in tasks["misspelt_wait"]["reason"]


def test_an_events_extra_reaches_its_consumer_and_an_action_may_be_python(done):
    assert tasks_of(done, "consumer")["reads"]["result"] == [12, {"rows": 12, "via": "t=***"}, "s3://lake/sales", 2024]
    assert [action["result"] for action in json.loads(done.stdout)["runs"][0]["actions"]] == ["produces is done"]


def test_rendering_shows_kwargs_with_secrets_masked():
    shown = json.loads(
        tradewind("tasks", "render", "-f", HERE / "tasks.yaml", "d", "values", "2024-03-01", "-o", "json").stdout
    )
    assert shown["python"]["kwargs"] == {"given": "***"}


def test_a_task_that_is_told_to_stop_runs_its_finally_blocks_and_cannot_succeed(tasks, done):
    assert "cleaning up with the task API" in done.stderr
    assert (tasks["stopped"]["result"], tasks["stopped"]["reason"]) == (None, "exited with code 143")
