"""An `airflow` task's dealings with the engine, on the virtual clock. The test makes the calls that it would."""

import json
import sys

import pytest

from tests.engine.command import tasks_of, tradewind, write_dag
from tests.engine.harness import ONE_STORE, at
from tests.engine.python.test_deferring import add_secret, ask
from tradewind.engine.refusals import Refused
from tradewind.engine.runner import Completion
from tradewind.scheduling.states import TaskState
from tradewind.sdk.context import LASTING, SKIPS

BODY = "airflow: {file: d.py, dagId: d, taskId: job}"


async def begin(tw, settings="", others="", first="sleep 10"):
    tw.runner.mishaps.extend([first, *["sleep 10"] * 2])
    await tw.run(f"tasks: [{{id: job, {BODY}, {settings}}}, {others}]", 0)


async def test_it_chooses_its_next_poke_and_only_its_lasting_result_survives_that_and_a_restart(tw):
    await begin(tw, "executionTimeout: 1m")
    await ask(tw, "push", LASTING, '{"pokes": 1}')
    await ask(tw, "push", "seen", "1")
    await ask(tw, "finish", Completion(TaskState.UP_FOR_RESCHEDULE, again_at=at(minutes=10)))
    await tw.run_for("1m")
    assert tw.states() == {"job": "up_for_reschedule"}
    await tw.restart()
    await tw.run_for("545s")
    assert (tw.started("job"), tw.tasks()["job"].try_number) == ([0, 600], 1)
    [found] = await ask(tw, "results", ["job"], [LASTING, "seen"])
    assert found["values"] == {LASTING: {"pokes": 1}}


@ONE_STORE
@pytest.mark.parametrize(
    ("skipped", "states"), [("a", ["success", "skipped", "success"]), ("job", ["failed", *["upstream_failed"] * 2])]
)
async def test_it_skips_what_it_names_if_that_follows_it(tw, skipped, states):
    await begin(tw, others="{id: a, empty: {}, dependsOn: [job]}, {id: b, empty: {}, dependsOn: [job]}")
    await ask(tw, "push", SKIPS, json.dumps([skipped]))
    await tw.run_for("1m")
    assert tw.states() == dict(zip(("job", "a", "b"), states, strict=True))


@ONE_STORE
async def test_the_engine_stops_one_that_outlives_its_timeout_by_a_minute(tw):
    await begin(tw, "executionTimeout: 5s", first="sleep 1000")
    await tw.run_for("60s")
    assert tw.states() == {"job": "running"}
    await tw.run_for("30s")
    assert tw.tasks()["job"].reason == "ran past its executionTimeout of 5s"


@ONE_STORE
async def test_it_may_emit_for_a_dataset_that_is_no_outlet_if_its_name_is_fit_to_be_shown(tw):
    add_secret(tw)
    await begin(tw, "outlets: [sales]")
    for uri in (f"s3://{await ask(tw, 'variable', 'token')}", "two\nlines", "x" * 513):
        with pytest.raises(Refused, match="it emits an event for"):
            await ask(tw, "finish", Completion(TaskState.SUCCESS, extras=json.dumps({uri: {}})))
    await ask(tw, "finish", Completion(TaskState.SUCCESS, extras='{"s3://picked": {"rows": 1}}'))
    await tw.run_for("1m")
    events = {event.uri: event.extra for event in tw.rows("dataset_event")}
    assert events == {"sales": None, "s3://picked": {"rows": 1}}


def test_rendering_shows_what_it_runs(tmp_path):
    file = write_dag(tmp_path, f"tasks: [{{id: job, {BODY}, env: {{DAY: '{{{{ ds }}}}'}}}}]")
    shown = json.loads(tradewind("tasks", "render", "-f", file, "d", "job", "2024-03-01", "-o", "json").stdout)
    assert (shown["airflow"], shown["env"]) == ({"file": "d.py", "dagId": "d", "taskId": "job"}, {"DAY": "2024-03-01"})


def test_the_runner_starts_in_the_python_that_is_named_and_says_if_that_has_no_airflow(tmp_path):
    file = write_dag(tmp_path, f"tasks: [{{id: job, {BODY}, env: {{AIRFLOW_PYTHON: {sys.executable}}}}}]")
    done = tradewind("run", file, "-o", "json")
    assert tasks_of(done, "d")["job"]["reason"].startswith(f"{sys.executable} has no Airflow")
