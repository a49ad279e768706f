"""`why` names the actual cause, and what to do."""

import pytest

from tests.engine.harness import ONE_STORE, at
from tradewind.engine.operations import dags
from tradewind.engine.queries import why

pytestmark = ONE_STORE
IDLE = "tasks: [{id: t, empty: {}}]"


async def ask(tw, run_id=None, task_id=None):
    return "\n".join(f"{each.cause} | {each.advice}" for each in await tw.do(why.why, "d", run_id, task_id))


async def test_why_a_dag_starts_no_run(tw):
    tw.dag("maker", "tasks: [{id: t, empty: {}, outlets: [made]}]")
    for settings, expected in [
        ("", "no schedule and no datasets | `tradewind dags trigger d`"),
        ("schedule: '@daily', startDate: '2024-03-01'", "next run is due at 2024-03-02T00:00:00"),
        ("schedule: '@daily', startDate: '2020-01-01', endDate: '2020-01-01'", "no more runs"),
        ("paused: true", "`spec.paused` is true"),
        ("datasets: {all: [made, typo]}", "dataset made since its last run | run maker"),
        ("datasets: {all: [made, typo]}", "dataset typo since its last run | no DAG produces it"),
        ("schedule: nonsense", "| fix the DAG d"),
    ]:
        tw.apply("DAG", "d", f"{{{IDLE}, {settings}}}")
        assert expected in await ask(tw)
    await tw.do(dags.set_paused, "d", True)
    assert "`tradewind dags unpause d`" in await ask(tw)
    tw.delete("DAG", "d")
    assert "its resource was deleted" in await ask(tw)


async def test_why_a_run_is_queued(tw):
    await tw.run("{maxActiveRuns: 1, tasks: [{id: t, bash: sleep 9999}]}", "1s")
    tw.trigger("d", "next")
    tw.trigger("d", "future", logicalDate=at(days=1).isoformat())
    assert "at its maxActiveRuns of 1" in await ask(tw, "manual__next")
    assert "in the future" in await ask(tw, "manual__future", "t")
    assert "has been running since" in await ask(tw)


async def test_why_a_task_is_not_moving(tw):
    tw.apply("Pool", "db", {"slots": 1})
    causes = {
        "upstream": ("bash: exit 0, dependsOn: [hog]", "waiting for 'hog'"),
        "hog": ("bash: sleep 9999, pool: db, priorityWeight: 9", "running since 2024-03-01T00:00:00"),
        "full": ("bash: exit 0, pool: db", "slots of the pool db, of which 1 are taken"),
        "large": ("bash: exit 0, pool: db, poolSlots: 2", "needs 2 slots, and its pool db has only 1"),
        "poolless": ("bash: exit 0, pool: typo", "its pool typo does not exist"),
        "limited": ("bash: sleep 999, expand: {v: [1, 2]}, maxActiveTisPerDag: 1", "maxActiveTisPerDag of 1"),
        "pending": ("bash: pend no node has 64 GiB", "no node has 64 GiB; it times out at"),
        "quota": ("bash: quota the quota is full", "the quota is full"),
        "retrying": ("bash: exit 3, retries: 1", "exited with code 3; it tries again at 2024-03-01T00:05:00"),
        "failed": ("bash: exit 4", "exited with code 4 | see `tradewind tasks logs d failed manual__r`"),
        "sensor": ("bash: exit 1, sensor: {}", "its last poke exited with code 1"),
        "clock": ("wait: {duration: 1h}", "waits for the time 2024-03-01T01:00:00"),
        "approval": ("wait: {approval: {}}", "`tradewind tasks approve d approval manual__r`"),
    }
    await tw.run(f"tasks: [{', '.join(f'{{id: {name}, {body}}}' for name, (body, _) in causes.items())}]", "10s")
    of_run = await ask(tw, "manual__r")
    for task_id, (_, expected) in causes.items():
        assert expected in await ask(tw, "manual__r", task_id)
        assert expected in of_run or task_id == "upstream"


@pytest.mark.parametrize(("parallelism", "expected"), [(1, "its parallelism of 1"), (9, "its maxActiveTasks of 2")])
async def test_why_names_the_limit_that_is_full(tw, parallelism, expected):
    tw.settings["parallelism"] = parallelism
    await tw.restart()
    await tw.run("{maxActiveTasks: 2, tasks: [{id: t, bash: sleep 99, expand: {v: [1, 2, 3]}}]}", "1s")
    assert expected in await ask(tw)


async def test_why_names_the_earlier_run_that_holds_a_task(tw):
    await tw.run("tasks: [{id: t, bash: exit 1, dependsOnPast: true}]")
    tw.trigger("d", "later")
    assert "in the run before, manual__r, t is failed" in await ask(tw, "manual__later", "t")


async def test_why_says_when_a_wait_on_another_dag_can_never_end(tw):
    tw.dag("seven", f"{{schedule: 0 7 * * *, startDate: '2024-02-01', paused: true, {IDLE}}}")
    tw.dag("slow", "tasks: [{id: first, bash: sleep 9999}, {id: t, dependsOn: [first], empty: {}}]")
    causes = {
        "dagId: seven": "the nearest are 2024-02-29T07:00:00+00:00 and 2024-03-01T07:00:00+00:00",
        "dagId: seven, executionDelta: 17h": "which is paused",
        "dagId: seven, taskId: typo": "has no such task",
        "dagId: typo": "no such DAG",
        "dagId: slow, executionDelta: 1h": "has no schedule",
        "dagId: slow, taskId: t": "(it is not started)",
    }
    waits = (f"{{id: w{index}, wait: {{externalTask: {{{target}}}}}}}" for index, target in enumerate(causes))
    await tw.run(f"tasks: [{', '.join(waits)}]", "1s")
    tw.trigger("slow", logicalDate=at().isoformat())
    for index, expected in enumerate(causes.values()):
        assert expected in await ask(tw, "manual__r", f"w{index}")
