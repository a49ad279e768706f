"""What the engine decides about WorkerPools."""

import pytest

from tests.engine.harness import ONE_STORE
from tests.engine.test_pools import wide
from tradewind.engine.queries import why

pytestmark = ONE_STORE


async def test_tasks_wait_for_a_missing_pool_and_then_for_its_slots(tw):
    await tw.run({"tasks": [wide(5, workerPool="small")]}, "100s")
    assert "the WorkerPool small does not exist" in repr(await tw.do(why.why, "d", "manual__r", "t"))
    tw.apply("WorkerPool", "small", {"max": 1, "slots": 2})
    await tw.run_for("5s")
    await tw.restart()
    assert [tw.status("WorkerPool", "small")[field] for field in ("occupied", "waiting")] == [2, 3]
    await tw.run_for("1m")
    assert tw.started() == [100, 100, 110, 110, 120]


async def test_priorities_and_slot_pools_hold_on_workers(tw):
    tw.apply("WorkerPool", "default", {"max": 1, "slots": 2})
    tw.apply("Pool", "db", {"slots": 1})
    tasks = [{"id": name, "bash": "sleep 10", "pool": "db", "priorityWeight": 5} for name in "tu"]
    tasks += [{"id": "low", "bash": "sleep 30", "priorityWeight": 2}]
    await tw.run({"defaultArgs": {"workerPool": "default"}, "tasks": [*tasks, {"id": "last", "bash": "exit 0"}]})
    assert [tw.started(task) for task in ("t", "u", "low", "last")] == [[0], [10], [0], [20]]


async def test_the_default_pool_needs_no_resource_and_serves_pokes_and_actions(tw):
    await tw.run("""
        defaultArgs: {workerPool: default}
        tasks:
        - {id: pokes, bash: exit 0, sensor: {}, onSuccess: [{bash: exit 0}]}
        - {id: own, bash: exit 0, workerPool: none}
    """)
    pools = sorted((pod.launch.task_id == "own", pod.launch.pool and pod.launch.pool.name) for pod in tw.runner.pods)
    assert pools == [(False, "default"), (False, "default"), (True, None)]


@pytest.mark.parametrize(
    "own",
    [
        {"image": "other"},
        {"runAsUser": 5},
        {"resources": {"limits": {"cpu": "1"}}},
        {"pod": {"nodeSelector": {"a": "b"}}},
    ],
)
async def test_a_task_whose_pod_would_differ_is_refused_with_the_field(tw, own):
    tw.apply("WorkerPool", "default", {"image": "shared"})
    tasks = [{"id": "same", "bash": "exit 0", "image": "shared"}, {"id": "t", "bash": "exit 0", "retries": 2, **own}]
    await tw.run({"defaultArgs": {"workerPool": "default"}, "tasks": tasks})
    assert (tw.states(), tw.tasks()["t"].try_number) == ({"same": "success", "t": "failed"}, 1)
    assert f"{next(iter(own))}: differs from that of the WorkerPool default" in tw.tasks()["t"].reason


async def test_a_container_takes_no_pool(tw):
    [problem] = tw.apply("DAG", "d", {"tasks": [{"id": "t", "container": {"command": ["x"]}, "workerPool": "p"}]})
    assert str(problem).startswith("spec.tasks[0].workerPool: has no effect on container")


async def test_a_pool_is_no_way_round_a_policy(tw):
    tw.apply("DAGPolicy", "p", {"allowedImages": ["approved"]})
    tw.apply("WorkerPool", "default", {"image": "other"})
    await tw.run({"tasks": [wide(1, workerPool="default")]}, "1m")
    assert (tw.condition("WorkerPool", "default", "Stalled")["reason"], tw.started()) == ("RefusedByPolicy", [])
    tw.apply("WorkerPool", "default", {"image": "approved"})
    await tw.run_for("1m")
    assert tw.started() == [60]
