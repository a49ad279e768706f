"""Which intervals get a run, and when."""

from tests.engine.harness import at, seconds

QUICK = "tasks: [{id: t, bash: exit 0}]"


def hourly(settings="", script="exit 0"):
    return f"{{schedule: '@hourly', tasks: [{{id: t, bash: {script}}}], {settings}}}"


def hours(tw, dag_id="d"):
    return [seconds(run.logical_date) / 3600 for run in tw.runs(dag_id)]


def passed_over(tw):
    rows = tw.rows("passed_over")
    return [(seconds(row.first_logical_date) / 3600, seconds(row.last_logical_date) / 3600) for row in rows]


async def test_a_run_starts_at_its_tick_for_the_interval_that_just_ended(tw):
    await tw.run_for("10m")
    tw.dag("d", hourly(script="'echo {{ data_interval_start }} {{ data_interval_end }}'"))
    await tw.run_for("1h")
    [run] = tw.runs()
    assert (run.run_id, run.started_at, run.state) == ("scheduled__2024-03-01T00:00:00+00:00", at(hours=1), "success")
    assert await tw.log("t") == "2024-03-01 00:00:00+00:00 2024-03-01 01:00:00+00:00\n"
    assert tw.status("DAG", "d")["nextRun"] == "2024-03-01T02:00:00Z"
    assert tw.status("DAGRun", run.resource)["state"] == "success"


async def test_catchup_runs_each_missed_interval_once_oldest_first(tw):
    tw.dag("d", hourly("catchup: true, maxActiveRuns: 1", "sleep 60"))
    await tw.run_for("90m")
    await tw.restart(down_for="4h")
    await tw.run_for("10m")
    assert hours(tw) == [0, 1, 2, 3, 4]
    assert [seconds(run.started_at) / 60 for run in tw.runs()] == [60, 330, 331, 332, 333]


async def test_without_catchup_only_the_latest_runs_and_the_rest_are_recorded(tw):
    tw.dag("d", hourly())
    await tw.run_for("90m")
    await tw.restart(down_for="4h")
    assert (hours(tw), passed_over(tw)) == ([0, 4], [(1, 3)])
    assert "catchup is false" in tw.status("DAG", "d")["lastPassedOver"]["reason"]


async def test_ten_years_of_catchup_hold_up_no_other_dag(tw):
    tw.dag("old", "{schedule: '@hourly', startDate: '2014-01-01', catchup: true, tasks: [{id: t, empty: {}}]}")
    tw.dag("d", "tasks: [{id: t, empty: {}}]")
    tw.trigger("d")
    await tw.engine.turn()
    assert tw.runs()[0].state == "success"
    assert 0 < len(tw.runs("old")) < 1000


async def test_a_run_that_waits_for_its_date_does_not_hold_up_catchup(tw):
    tw.dag("d", hourly("catchup: true, maxActiveRuns: 1, startDate: '2024-02-29T21:00'"))
    tw.trigger("d", "later", logicalDate="2024-06-01")
    await tw.run_for("1m")
    assert [run.state for run in tw.runs()] == ["queued", "success", "success", "success"]
    assert "in the future" in tw.status("DAGRun", "later")["reason"]


async def test_starting_deadline_passes_over_what_an_outage_made_late(tw):
    tw.dag("d", hourly("catchup: true, startingDeadline: 10m"))
    await tw.run_for("90m")
    await tw.restart(down_for="2h")
    await tw.run_for("31m")
    assert (hours(tw), passed_over(tw)) == ([0, 3], [(1, 2)])


async def test_starting_deadline_passes_over_a_queued_run(tw):
    tw.dag("d", hourly("maxActiveRuns: 1, startingDeadline: 10m", "sleep 5400"))
    await tw.run_for("125m")
    assert "maxActiveRuns of 1" in tw.status("DAGRun", tw.runs()[1].resource)["reason"]
    await tw.run_for("30m")
    assert [(run.state, seconds(run.ended_at) / 60) for run in tw.runs()] == [("success", 150), ("skipped", 130)]


async def test_without_catchup_a_newer_tick_replaces_a_queued_run(tw):
    tw.dag("d", hourly("maxActiveRuns: 1", "sleep 9000"))
    await tw.run_for("215m")
    assert [run.state for run in tw.runs()] == ["success", "skipped", "running"]


async def test_a_pause_stops_the_schedule_but_not_triggers(tw):
    tw.dag("d", hourly("paused: true"))
    tw.trigger("d")
    await tw.run_for("210m")
    assert [(run.run_type, run.state) for run in tw.runs()] == [("manual", "success")]
    assert "nextRun" not in tw.status("DAG", "d")
    tw.dag("d", hourly())
    await tw.run_for("1m")
    assert (hours(tw)[1:], passed_over(tw)) == ([2], [(0, 1)])


async def test_end_date_bounds_the_logical_date(tw):
    tw.dag("d", hourly("endDate: '2024-03-01T01:00'"))
    await tw.run_for("1d")
    assert hours(tw) == [0, 1]
    tw.forgo_retention()
    assert tw.engine.next_due is None


async def test_once_means_once_through_restarts_and_edits(tw):
    tw.dag("d", f"schedule: '@once'\n{QUICK}")
    await tw.run_for("1h")
    await tw.restart()
    tw.dag("d", f"schedule: '@once'\nowner: data\n{QUICK}")
    await tw.run_for("1h")
    assert hours(tw) == [0]


async def test_an_edited_schedule_takes_over_without_repeating_a_date(tw):
    tw.dag("d", hourly())
    await tw.run_for("130m")
    tw.dag("d", f"schedule: '*/30 * * * *'\n{QUICK}")
    await tw.run_for("55m")
    assert hours(tw) == [0, 1, 2, 2.5]
    tw.dag("d", QUICK)
    await tw.run_for("1d")
    assert hours(tw) == [0, 1, 2, 2.5]


async def test_a_manual_run_leaves_the_scheduled_chain_alone(tw):
    tw.dag("d", hourly())
    tw.trigger("d", logicalDate="2024-03-01T00:00")
    await tw.run_for("61m")
    assert [(run.run_type, run.logical_date) for run in tw.runs()] == [("manual", at()), ("scheduled", at())]


async def test_a_deleted_dag_finishes_its_runs_and_applied_again_repeats_none(tw):
    spec = hourly("catchup: true, startDate: '2024-03-01', maxActiveRuns: 1", "sleep 4000")
    tw.dag("d", spec)
    await tw.run_for("121m")
    tw.delete("DAG", "d")
    await tw.run_for("1m")
    await tw.restart()
    await tw.run_for("2h")
    assert [run.state for run in tw.runs()] == ["success", "skipped"]
    assert not tw.engine.world.dags
    tw.dag("d", spec)
    await tw.run_for("70m")
    assert hours(tw) == [0, 1, 2, 3, 4]


async def test_a_dag_deleted_during_an_outage_is_not_scheduled(tw):
    tw.dag("d", hourly())
    await tw.run_for("61m")
    await tw.kill()
    tw.delete("DAG", "d")
    await tw.restart(down_for="3h")
    assert hours(tw) == [0]
