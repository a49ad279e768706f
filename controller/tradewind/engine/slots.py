"""Which ready task starts next."""

import heapq

from tradewind.definition.model import Empty, SendEmail
from tradewind.engine.live import LiveDag, LiveTask
from tradewind.engine.world import World
from tradewind.scheduling.states import TaskState


def needs_slot(task: LiveTask) -> bool:
    """An action takes none: the tasks that it reports on may be holding them all."""
    return not (task.is_action or isinstance(task.spec.body, Empty | SendEmail))


def make_ready(world: World, task: LiveTask) -> None:
    task.record.state, task.record.retry_at = TaskState.SCHEDULED, None
    world.save_in(task.run, task.record)
    enqueue(world, task)


def enqueue(world: World, task: LiveTask) -> None:
    run = task.run
    if needs_slot(task):
        position = run.definition.graph.position[task.spec.id]
        heapq.heappush(run.dag.ready, (run.record.logical_date, run.record.id, position, task))
    else:
        run.dag.ready_without_slot.append(task)
    world.wake(run.dag)


def next_task(dag: LiveDag) -> LiveTask | None:
    """Older runs go first. A task whose run has ended meanwhile is passed by."""
    while True:
        if dag.ready_without_slot:
            task = dag.ready_without_slot.pop()
        elif dag.ready and dag.busy_slots < dag.definition.max_active_tasks:
            task = heapq.heappop(dag.ready)[-1]
        else:
            return None
        if task.record.state is TaskState.SCHEDULED:
            return task


def occupy(task: LiveTask, slots: int) -> None:
    if needs_slot(task):
        task.run.busy_slots += slots
        task.run.dag.busy_slots += slots


def why_waiting(task: LiveTask) -> str:
    return f"waiting for a slot: the DAG is at its maxActiveTasks of {task.run.dag.definition.max_active_tasks}"
