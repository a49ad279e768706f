"""Pools, priorities and the other limits on tasks."""

from tests.engine.harness import ONE_STORE
from tradewind.engine.queries import why

pytestmark = ONE_STORE


def wide(width, **settings):
    return {"id": "t", "expand": {"v": list(range(width))}, "bash": "sleep 10", **settings}


async def test_tasks_wait_for_a_missing_pool_and_follow_its_size(tw):
    await tw.run({"tasks": [wide(6, pool="db")]}, "100s")
    tw.apply("Pool", "db", {"slots": 1})
    await tw.run_for("5s")
    await tw.restart()
    assert [tw.status("Pool", "db")[field] for field in ("occupied", "waiting")] == [1, 5]
    tw.apply("Pool", "db", {"slots": 3})
    await tw.run_for("1m")
    assert tw.started() == [100, 105, 105, 110, 115, 115]
    assert [tw.status("Pool", "db")[field] for field in ("occupied", "waiting")] == [0, 0]


async def test_a_pool_belongs_to_its_namespace_and_the_default_one_can_be_limited(tw):
    tw.apply("Pool", "default", {"pool": "default_pool", "slots": 1})
    tw.apply("Pool", "default", {"pool": "default_pool", "slots": 0}, namespace="other")
    await tw.run({"tasks": [wide(2)]})
    assert tw.started() == [0, 10]


async def test_an_invalid_pool_holds_its_tasks_rather_than_lift_its_limit(tw):
    tw.apply("Pool", "limit", {"pool": "default_pool", "slots": 1})
    assert tw.apply("Pool", "limit", {"pool": "default_pool", "slots": "two"})
    await tw.run({"tasks": [wide(3)]}, "50s")
    await tw.restart(down_for="50s")
    assert "the Pool limit is invalid" in repr(await tw.do(why.why, "d", "manual__r", "t"))
    tw.apply("Pool", "limit", {"pool": "default_pool", "slots": 2})
    await tw.run_for("1m")
    assert tw.started() == [100, 100, 110]


async def test_a_crowd_at_one_pool_delays_no_other_task_and_starves_no_large_one(tw):
    tw.apply("Pool", "db", {"slots": 2})
    await tw.run(
        {"tasks": [wide(2000, pool="db", bash="sleep {{ 10 + 5 * (item.v == 0) }}", weightRule="absolute")]}, 1
    )
    large = {"id": "large", "bash": "sleep 1", "pool": "db", "poolSlots": 2, "priorityWeight": 2}
    tw.dag("other", {"tasks": [{"id": "free", "bash": "exit 0"}, large]})
    tw.trigger("other")
    await tw.run_for("20s")
    assert (tw.started("free"), tw.started("large"), tw.started("t")) == ([1], [15], [0, 0, 16, 16])


async def test_the_highest_priority_goes_first_and_counts_what_is_downstream(tw):
    await tw.run("""
        maxActiveTasks: 1
        defaultArgs: {priorityWeight: 2}
        tasks:
        - {id: low, bash: sleep 1, priorityWeight: 1}
        - {id: middle, bash: sleep 1, priorityWeight: 3}
        - {id: head, bash: sleep 1}
        - {id: tail, bash: sleep 1, dependsOn: [head]}
    """)
    assert [pod.launch.task_id for pod in tw.runner.pods] == ["head", "middle", "tail", "low"]


async def test_a_task_can_be_limited_in_each_run_and_over_all_runs(tw):
    tw.dag("d", {"tasks": [wide(2, id="run", maxActiveTisPerDagrun=1), wide(2, id="dag", maxActiveTisPerDag=1)]})
    tw.trigger("d")
    tw.trigger("d")
    await tw.run_for("5s")
    await tw.restart()
    await tw.run_for("1m")
    assert (tw.started("run"), tw.started("dag")) == ([0, 0, 10, 10], [0, 10, 20, 30])


async def test_raising_a_limit_frees_the_tasks_that_are_waiting(tw):
    await tw.run({"maxActiveTasks": 1, "tasks": [wide(3, maxActiveTisPerDag=1)]}, "1s")
    tw.dag("d", {"tasks": [wide(3)]})
    await tw.run_for("1m")
    assert tw.started() == [0, 1, 1]


async def test_dags_share_the_controllers_parallelism_whatever_their_priorities(tw):
    tw.settings["parallelism"] = 2
    await tw.restart()
    await tw.run({"tasks": [wide(8, priorityWeight=1000)]}, "1s")
    tw.dag("modest", {"tasks": [wide(2, id="modest")]})
    tw.trigger("modest")
    await tw.run_for("2m")
    assert (tw.started("modest"), tw.started()) == ([10, 20], [0, 0, 10, 10, 20, 20, 30, 30, 40, 40])


async def test_a_backfills_tasks_give_way_to_others(tw):
    tw.dag("d", "{schedule: '@yearly', maxActiveTasks: 1, tasks: [{id: t, bash: sleep 10}]}")
    tw.apply("Backfill", "b", {"dagId": "d", "startDate": "2020-01-01", "endDate": "2022-01-01"})
    await tw.run_for("1s")
    tw.trigger("d")
    await tw.run_for("1m")
    assert [pod.launch.run_id[0] for pod in tw.runner.pods] == list("bmbb")
