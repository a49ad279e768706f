"""A task's changes of state, and what each sets off: retries, downstream tasks, dataset events, SLAs and notices."""

from collections.abc import Iterable
from datetime import datetime
from functools import partial

from tradewind.engine import datasets, results, slas, slots, telling
from tradewind.engine.live import LiveRun, LiveTask
from tradewind.engine.world import World
from tradewind.notify.notice import Occasion
from tradewind.scheduling.branching import branch_skips, short_circuit_skips
from tradewind.scheduling.errors import RuleError
from tradewind.scheduling.progress import Decision
from tradewind.scheduling.states import TaskState
from tradewind.scheduling.verdicts import Again, Verdict, failure, within_budget
from tradewind.store.records import TaskRecord
from tradewind.templating.inputs import Unreadable, Value


def follow(world: World, run: LiveRun, decisions: Iterable[Decision]) -> None:
    for decision in decisions:
        task = run.find(decision.task_id) or run.add(TaskRecord(run=run.record.id, task_id=decision.task_id))
        if decision.state is TaskState.SCHEDULED:
            slots.make_ready(world, task)
        else:
            _conclude(world, task, decision.state, decision.reason, world.now)
    world.review(run)


def start(world: World, task: LiveTask, at: datetime) -> None:
    task.record.state, task.record.reason, task.record.started_at = TaskState.RUNNING, "", at
    world.save_in(task.run, task.record)
    slas.arm_task(world, task, at)
    telling.about_task(world, task, Occasion.TASK_STARTED)


def pass_through(world: World, task: LiveTask) -> None:
    """An `empty` task needs no attempt."""
    task.record.try_number += 1
    start(world, task, world.now)
    end_try(world, task, Verdict(TaskState.SUCCESS, ""), world.now)


def end_try(world: World, task: LiveTask, verdict: Verdict, at: datetime, attempt: str | None = None) -> None:
    record, run = task.record, task.run
    skips: dict[str, str] = {}
    if verdict.state is TaskState.SUCCESS and (task.spec.branch or task.spec.short_circuit):
        verdict, skips = _steer(world, task, verdict)
    verdict = within_budget(
        verdict, disruptions=record.disruptions, try_number=record.try_number, retries=task.spec.retry.retries
    )
    if verdict.again is Again.FREE:
        record.disruptions += 1
        record.try_number -= 1  # the next attempt is the same try
        record.reason = verdict.reason
        slots.make_ready(world, task)
    elif verdict.again is Again.RETRY:
        seed = f"{run.record.dag_id}#{record.task_id}#{run.record.logical_date}"
        record.state, record.reason = TaskState.UP_FOR_RETRY, verdict.reason
        record.retry_at = at + task.spec.retry.delay_after(record.try_number, seed)
        world.save_in(run, record)
        await_retry(world, task)
        details = {"attempt": attempt, "timed_out": verdict.timed_out, "next_try_at": record.retry_at}
        telling.about_task(world, task, Occasion.TASK_RETRYING, **details)
    else:
        _conclude(world, task, verdict.state, verdict.reason, at)
        if verdict.state is TaskState.SUCCESS:
            datasets.emit(world, task)
            telling.about_task(world, task, Occasion.TASK_SUCCEEDED, attempt=attempt)
        elif verdict.state is TaskState.FAILED:
            telling.about_task(world, task, Occasion.TASK_FAILED, attempt=attempt, timed_out=verdict.timed_out)
        if task.is_action:
            run.loose_ends -= 1
            world.review(run)
        else:
            assert run.progress is not None
            follow(world, run, run.progress.finish(record.task_id, verdict.state, skips))


def await_retry(world: World, task: LiveTask) -> None:
    world.timers.set(task, task.record.retry_at, partial(slots.make_ready, world, task))


def cut_short(world: World, task: LiveTask, verdict: Verdict) -> None:
    """Its run has ended. A task that never had an attempt goes back to having no state."""
    world.timers.cancel(task)
    record = task.record
    record.retry_at = None
    if record.attempts:
        record.state, record.reason, record.ended_at = verdict.state, verdict.reason, world.now
    else:
        record.state = None
    world.save_in(task.run, record)


def _conclude(world: World, task: LiveTask, state: TaskState, reason: str, at: datetime) -> None:
    task.record.state, task.record.reason, task.record.ended_at = state, reason, at
    world.save_in(task.run, task.record)
    if state in (TaskState.SUCCESS, TaskState.SKIPPED):
        slas.meet(world, task, at)


def _steer(world: World, task: LiveTask, verdict: Verdict) -> tuple[Verdict, dict[str, str]]:
    """Work out what a branch or a short circuit skips. If its result makes no sense, the task has failed."""
    spec, graph = task.spec, task.run.definition.graph
    try:
        result = results.read_own(world, task) or Value(None)
    except Unreadable as error:
        return failure(str(error)), {}
    try:
        if spec.branch:
            return verdict, branch_skips(graph, spec.id, result.value)
        ignore_rules = spec.ignore_downstream_trigger_rules
        return verdict, short_circuit_skips(graph, spec.id, result.value, ignore_downstream_trigger_rules=ignore_rules)
    except RuleError as error:
        # The error quotes pieces of the result, which masking would not recognise.
        hidden = "its result, which holds a secret and so is not shown, does not name tasks of this DAG"
        return failure(hidden if result.secrets else str(error)), {}
