"""State between runs, on the virtual clock."""

import json

import pytest
import yaml

from tests.engine.harness import ONE_STORE
from tradewind.engine.operations import states, tasks

STEP = """'sleep {{ params.s | default(1) }};
result {{ {"at": params.to | default(ds), "from": state.at | default("")} | tojson }}'"""


async def state(tw):
    return [saved.state for saved in await tw.do(states.show, "d", None)]


def daily(tw, **more):
    tw.dag("d", {"schedule": "@daily", "tasks": yaml.safe_load(f"[{{id: t, saveState: true, bash: {STEP}}}]"), **more})


async def test_a_backfill_and_a_clear_read_what_came_before_them_and_set_nothing_back(tw):
    daily(tw, startDate="2024-02-01")
    await tw.run_for("49h")
    latest = [{"at": "2024-03-02", "from": "2024-03-01"}]
    assert await state(tw) == latest
    tw.apply("Backfill", "b", {"dagId": "d", "startDate": "2024-02-10", "endDate": "2024-02-10"})
    await tw.run_for("1m")
    assert json.loads(tw.tasks()["t"].result) == {"at": "2024-02-10", "from": ""}
    for run in tw.runs()[:3]:
        await tw.do(tasks.clear, "d", tasks.Clearing(run_id=run.run_id), dry_run=False)
        await tw.run_for("1m")
        assert await state(tw) == latest


@pytest.mark.parametrize(("first", "second", "kept"), [(10, 20, "first"), (20, 10, "second")])
async def test_of_two_runs_that_overlap_the_one_that_ends_last_changes_nothing(tw, first, second, kept):
    daily(tw, paused=True)
    for name, seconds in (("first", first), ("second", second)):
        tw.trigger("d", conf={"s": seconds, "to": name})
        await tw.run_for("1s")
    await tw.run_for("12s")
    await tw.restart()
    await tw.run_for("1m")
    assert await state(tw) == [{"at": kept, "from": ""}]
    assert ("its state is not kept" in tw.tasks()["t"].reason) == (kept == "first")


@ONE_STORE
async def test_a_reset_holds_against_a_task_that_is_running(tw):
    daily(tw, paused=True)
    tw.trigger("d", conf={"s": 10})
    await tw.run_for("1s")
    await tw.do(states.reset, "d", "t")
    await tw.run_for("1m")
    assert (tw.states(), await state(tw)) == ({"t": "success"}, [])


async def test_each_item_has_its_own_and_retention_keeps_the_last(tw):
    tw.settings["retention_days"] = 1
    await tw.restart()
    script = """result {{ {"count": state.count | default(0) + 1} | tojson }}"""
    tw.dag("d", {"tasks": [{"id": "t", "saveState": True, "expand": {"table": "{{ params.tables }}"}, "bash": script}]})
    for tables in (["a", "b"], ["b"]):
        tw.trigger("d", conf={"tables": tables})
        await tw.run_for("2d")
    assert await state(tw) == [{"count": 1}, {"count": 2}]
    assert len(tw.rows("task_state")) == 2


@ONE_STORE
async def test_a_secret_in_it_is_encrypted_and_stays_a_secret(tw):
    tw.apply("Variable", "v", {"encryptedValue": tw.keyring.encrypt("team", "canary-91")})
    script = """echo {{ state.token | default("none") }}; result {{ {"token": var.value.v} | tojson }}"""
    tw.dag("d", {"tasks": [{"id": "t", "saveState": True, "bash": script}]})
    for _ in range(2):
        tw.trigger("d")
        await tw.run_for("1m")
    assert (await tw.log("t"), await state(tw)) == ("***\n", [{"token": "***"}])
    assert "canary" not in tw.everything_kept()


@ONE_STORE
async def test_a_result_that_is_no_map_fails_the_task(tw):
    await tw.run("tasks: [{id: t, saveState: true, bash: result 5}]")
    assert "saveState needs a result that is a map" in tw.tasks()["t"].reason


@ONE_STORE
async def test_a_run_for_an_old_date_leaves_the_state_of_a_running_one_alone(tw):
    daily(tw, paused=True)
    for request in ({"conf": {"to": "one"}}, {"conf": {"to": "two", "s": 60}}, {"logicalDate": "2020-01-01"}):
        tw.trigger("d", **request)
        await tw.run_for("5s")
    await tw.run_for("1m")
    assert await state(tw) == [{"at": "two", "from": "one"}]
