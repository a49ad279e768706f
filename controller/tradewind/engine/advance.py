"""Moves each woken DAG as far as it can go. DAGs take turns, so a busy one holds up no other."""

from tradewind.definition.model import Empty
from tradewind.engine import attempts, consumers, runs, slots, tasks, ticks
from tradewind.engine.live import LiveDag
from tradewind.engine.world import World

_TASKS_AT_A_TIME = 200


def advance(world: World, dag: LiveDag) -> None:
    _review_runs(world, dag)
    ticks.create_due_runs(world, dag)
    consumers.create_triggered_runs(world, dag)
    runs.admit(world, dag)
    for _ in range(_TASKS_AT_A_TIME):
        if (task := slots.next_task(dag)) is None:
            return
        if isinstance(task.spec.body, Empty):
            tasks.pass_through(world, task)
        else:
            attempts.begin(world, task)
    world.wake(dag)


def _review_runs(world: World, dag: LiveDag) -> None:
    changed, dag.to_review = dag.to_review, {}
    for run in changed:
        runs.review(world, run)
