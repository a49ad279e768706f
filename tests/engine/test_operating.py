"""Trigger, pause, stop and delete."""

import pytest

from tests.engine.harness import ONE_STORE, at, seconds
from tradewind.definition.problems import Invalid
from tradewind.engine.operations import dags
from tradewind.engine.refusals import Conflict, NotFound

HOURLY = "{schedule: '@hourly', startDate: '2024-03-01', tasks: [{id: t, bash: sleep 60}], %s}"
WITH_TEARDOWN = """
    dagrunTimeout: 10m
    tasks:
    - {id: up, setup: true, bash: exit 0}
    - {id: work, dependsOn: [up], bash: linger 5; sleep 9999}
    - {id: after, dependsOn: [work], bash: exit 0}
    - {id: down, teardown: true, dependsOn: [up, after], bash: sleep 30}
"""


async def trigger(tw, dag_id="d", run_id=None, logical_date=None, **conf):
    return await tw.do(dags.trigger, dag_id, run_id=run_id, logical_date=logical_date, conf=conf)


async def test_a_trigger_takes_an_id_a_date_and_conf_and_never_the_same_id_twice(tw):
    tw.dag("d", "{params: {word: plain}, tasks: [{id: t, bash: 'echo {{ ds }} {{ params.word }}'}]}")
    assert (await trigger(tw)).run_id == "manual__2024-03-01T00:00:00+00:00"
    await trigger(tw, run_id="mine", logical_date=at(days=-2), word="given")
    assert await tw.log("t") == "2024-02-28 given\n"
    await tw.restart()
    with pytest.raises(Conflict, match="already has the run mine"):
        await trigger(tw, run_id="mine")
    assert [(line.user, line.action) for line in tw.rows("audit")] == [("dev", "trigger")] * 2


@ONE_STORE
async def test_a_bad_trigger_is_refused_and_leaves_no_run(tw):
    tw.dag("sales", "{paramsSchema: {properties: {size: {type: integer}}}, tasks: [{id: t, empty: {}}]}")
    with pytest.raises(NotFound, match="sales"):
        await trigger(tw, "sale")
    with pytest.raises(Invalid):
        await trigger(tw, "sales", size="large")
    with pytest.raises(Invalid):
        await trigger(tw, "sales", run_id="backfill__2024-03-01T00:00:00+00:00")
    assert tw.rows("run") == tw.rows("audit") == []


@ONE_STORE
async def test_a_trigger_for_a_missed_date_tells_its_interval_and_leaves_the_schedule_alone(tw):
    tw.dag("d", HOURLY % "")
    await tw.run_for("90m")
    run = await trigger(tw, logical_date=at(hours=-5))
    assert (run.interval_start, run.interval_end) == (at(hours=-6), at(hours=-5))
    await tw.run_for("2h")
    assert [run.logical_date.hour for run in tw.rows("run", run_type="scheduled")] == [0, 1, 2]


@ONE_STORE
async def test_a_pause_outlasts_an_edit_and_a_restart_and_holds_no_trigger(tw):
    tw.dag("d", HOURLY % "")
    await tw.do(dags.set_paused, "d", True)
    tw.dag("d", HOURLY % "description: edited")
    await tw.run_for("1h")
    await tw.restart()
    await trigger(tw)
    await tw.run_for("150m")
    assert [(run.run_type, run.state) for run in tw.runs()] == [("manual", "success")]
    await tw.do(dags.set_paused, "d", False)
    assert [run.logical_date for run in tw.runs()[1:]] == [at(hours=2)]


@ONE_STORE
async def test_paused_upon_creation_counts_once_and_a_paused_spec_cannot_be_overruled(tw):
    tw.dag("d", HOURLY % "pausedUponCreation: true")
    await tw.run_for("90m")
    assert not tw.runs()
    await tw.do(dags.set_paused, "d", False)
    tw.dag("d", HOURLY % "pausedUponCreation: true, description: edited")
    await tw.run_for("1h")
    assert len(tw.runs()) == 2
    tw.dag("d", HOURLY % "paused: true")
    with pytest.raises(Conflict, match=r"spec\.paused"):
        await tw.do(dags.set_paused, "d", False)


@ONE_STORE
async def test_a_stop_ends_running_and_queued_runs_with_no_retry_and_no_mail(tw, smtp):
    tw.dag("d", "{maxActiveRuns: 1, tasks: [{id: t, bash: sleep 9999, retries: 3, email: [ops@example.com]}]}")
    for run_id in "abc":
        await trigger(tw, run_id=run_id)
    assert await tw.do(dags.stop, "d", "b") == ["b"]
    assert await tw.do(dags.stop, "d", None) == ["a", "c"]
    await tw.run_for("1h")
    assert {(run.state, run.reason, run.settled) for run in tw.runs()} == {("failed", "stopped: by dev", True)}
    assert (len(tw.runner.pods), smtp.mails) == (1, [])
    with pytest.raises(Conflict, match="already finished"):
        await tw.do(dags.stop, "d", "a")


@ONE_STORE
@pytest.mark.parametrize(("stopped", "ends_at"), [(True, 60), (False, 600)], ids=["stop", "dagrunTimeout"])
async def test_a_teardown_runs_once_the_work_has_been_cut_short(tw, stopped, ends_at):
    await tw.run(WITH_TEARDOWN, ends_at)
    if stopped:
        await tw.do(dags.stop, "d", None)
    await tw.restart()
    await tw.run_for("10s")
    await tw.restart()
    await tw.run_for("1h")
    assert tw.states() == {"up": "success", "work": "failed" if stopped else "skipped", "down": "success"}
    assert (tw.started("down"), tw.runs()[0].state) == ([ends_at + 5], "failed")
    assert seconds(tw.runs()[0].ended_at) == ends_at + 35


@ONE_STORE
async def test_a_second_stop_ends_the_teardown_too(tw):
    await tw.run(WITH_TEARDOWN, "1m")
    await tw.do(dags.stop, "d", None)
    await tw.run_for("10s")
    await tw.do(dags.stop, "d", None)
    assert (tw.states()["down"], tw.runs()[0].settled) == ("failed", True)


async def test_deleting_history_waits_for_no_run_and_repeats_no_interval(tw):
    tw.dag("d", HOURLY % "catchup: true")
    await tw.run_for("2h")
    with pytest.raises(Conflict, match="in progress"):
        await tw.do(dags.delete_history, "d")
    await tw.run_for("30m")
    assert await tw.do(dags.delete_history, "d") == 2
    assert tw.rows("run") == tw.rows("task_instance") == tw.rows("attempt") == []
    await tw.restart()
    await tw.run_for("1h")
    assert [run.logical_date for run in tw.runs()] == [at(hours=2)]
    tw.delete("DAG", "d")
    assert await tw.do(dags.delete_history, "d") == 1
    assert not tw.rows("dag")
