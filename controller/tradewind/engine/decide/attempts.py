"""One attempt at a task, from its commit to the end of its log, with the timeouts in between."""

import json
from datetime import datetime, timedelta
from functools import partial

from tradewind.definition.model import Airflow, PodBody
from tradewind.engine.decide import fan_out, judging, patience, slots, tasks, telling
from tradewind.engine.runner import Created, Ended, Report, Started, Waiting
from tradewind.engine.state.live import LiveAttempt, LiveTask
from tradewind.engine.state.measures import Measure
from tradewind.engine.state.names import attempt_name
from tradewind.engine.state.world import World
from tradewind.notify.notice import Channel
from tradewind.scheduling.states import TaskState
from tradewind.scheduling.verdicts import Again, Verdict, failure
from tradewind.store.records import AttemptRecord
from tradewind.templating.masking import mask

_AIRFLOW_START = timedelta(minutes=1)  # Airflow times its operator itself, once it has loaded


def begin(world: World, task: LiveTask) -> None:
    launch(world, create(world, task))


def create(world: World, task: LiveTask) -> LiveAttempt:
    record = task.record
    tasks.count_try(world, task)
    record.state = TaskState.QUEUED
    record.attempts += 1
    world.save_in(task.run, record)
    watch_patience(world, task)
    attempt = AttemptRecord(
        name=attempt_name(task.run.record, record),
        run=record.run,
        task_id=record.task_id,
        map_index=record.map_index,
        number=record.attempts,
        try_number=record.try_number,
        queued_at=world.now,
        deadline=None,
        reason=record.reason if judging.is_sensor(task) else "",  # its timeout may come during this poke
    )
    return track(world, task, attempt)


def track(world: World, task: LiveTask, record: AttemptRecord) -> LiveAttempt:
    attempt = world.attempts[record.name] = LiveAttempt(record, task)
    task.run.loose_ends += 1
    if record.ended_at is None:
        task.attempt = attempt
        task.run.stopping += record.abandoned
        _watch_deadline(world, attempt)
    return attempt


def launch(world: World, attempt: LiveAttempt) -> None:
    attempt.record.deadline = world.now + attempt.task.spec.pending_timeout
    world.changes.save(attempt.record)
    _watch_deadline(world, attempt)
    world.effects.launches.append(attempt)


def keep_secrets(world: World, attempt: LiveAttempt, secrets: tuple[str, ...]) -> None:
    """Stored before it has them: whoever takes over must mask the same values, even if their Variables have changed."""
    attempt.secrets = secrets
    attempt.record.secrets = world.keyring.encrypt(attempt.task.run.record.namespace, json.dumps(secrets))
    world.changes.save(attempt.record)


def keep_connections(world: World, attempt: LiveAttempt, connections: frozenset[str]) -> None:
    attempt.record.connections = sorted(connections)
    world.changes.save(attempt.record)


def hear(world: World, report: Report) -> None:
    attempt = world.attempts.get(report.name)
    if attempt is None or attempt.record.ended_at:
        return
    record = attempt.record
    match report:
        case Created() if not record.created:
            record.created = True
            attempt.waiting_for, attempt.waiting_is_blameless = "", False
            world.changes.save(record)
        case Waiting(message=message, blameless=blameless) if not record.started_at:
            attempt.waiting_for, attempt.waiting_is_blameless = mask(message, attempt.secrets), blameless
            world.show_request(attempt.task.run.request)
        case Started(at=at):
            start(world, attempt, at)
        case Ended():
            if report.started_at:
                start(world, attempt, report.started_at)
            record.exit_code = report.exit_code
            _end(world, attempt, judging.of_end(world, attempt, report), report.at)


def start(world: World, attempt: LiveAttempt, at: datetime) -> None:
    record, timeout = attempt.record, attempt.task.spec.execution_timeout
    if record.started_at:
        return
    if timeout and isinstance(attempt.task.spec.body, Airflow):
        timeout += _AIRFLOW_START
    record.state, record.created, record.started_at = TaskState.RUNNING, True, at
    record.deadline = at + timeout if timeout and not attempt.task.record.deferral else None  # else see `patience`
    attempt.waiting_for = ""
    world.changes.save(record)
    _watch_deadline(world, attempt)
    if not record.abandoned:
        tasks.start(world, attempt.task, at)


def stop(world: World, attempt: LiveAttempt, verdict: Verdict) -> None:
    """The verdict takes effect once the attempt has stopped, so a retry never overlaps it."""
    if attempt.record.stop_verdict is None:
        attempt.record.stop_verdict, attempt.record.stopped_at = verdict, world.now
        world.save_in(attempt.task.run, attempt.record)
        world.timers.cancel(attempt)
        if attempt.record.wait:
            end_in_engine(world, attempt)
        else:
            world.effects.stops.append(attempt)


def abandon(world: World, task: LiveTask, verdict: Verdict) -> None:
    """Stop whatever the task is doing, because its state is about to be set from outside."""
    tasks.withdraw(world, task)
    if (attempt := task.attempt) and not attempt.record.abandoned:
        attempt.record.abandoned = True
        task.run.stopping += 1
        world.changes.save(attempt.record)
        stop(world, attempt, verdict)


def end_in_engine(world: World, attempt: LiveAttempt, verdict: Verdict | None = None) -> None:
    """It never reached the runner: its templates failed, it was stopped first, or the engine did its work."""
    verdict = attempt.record.stop_verdict or verdict
    assert verdict is not None
    if attempt.record.ended_at is None:
        attempt.record.log_size = 0
        _end(world, attempt, verdict, world.now)


def send_mail(world: World, attempt: LiveAttempt, to: tuple[str, ...], subject: str, body: str) -> None:
    verdict = failure("no SMTP server is set; set smtp.host in the chart's values, or TRADEWIND_SMTP_HOST")
    if Channel.EMAIL in world.channels and not attempt.record.stop_verdict:
        start(world, attempt, world.now)
        telling.message(world, attempt.task, to, subject, body)
        verdict = Verdict(TaskState.SUCCESS, "")
    end_in_engine(world, attempt, verdict)


def log_stored(world: World, name: str, size: int) -> None:
    if attempt := world.attempts.get(name):
        attempt.record.log_size = size
        world.changes.save(attempt.record)
        _close_if_done(world, attempt)


def gives_up_at(task: LiveTask) -> datetime | None:
    limit = patience.first_limit(task)
    return limit.at if limit else None


def watch_patience(world: World, task: LiveTask) -> None:
    if at := gives_up_at(task):
        world.timers.set((task, "patience"), at, partial(_give_up, world, task))


def _give_up(world: World, task: LiveTask) -> None:
    limit = patience.first_limit(task)
    if limit is None or limit.at > world.now:  # the deferral that set this timer is over
        watch_patience(world, task)
        return
    verdict = judging.of_limit(task, limit)
    if task.attempt:
        stop(world, task.attempt, verdict)
    else:
        tasks.withdraw(world, task)
        tasks.end_try(world, task, verdict, world.now)


def _watch_deadline(world: World, attempt: LiveAttempt) -> None:
    if attempt.record.stop_verdict is None:
        world.timers.set(attempt, attempt.record.deadline, lambda: stop(world, attempt, judging.of_deadline(attempt)))


def _end(world: World, attempt: LiveAttempt, verdict: Verdict, at: datetime) -> None:
    record, task = attempt.record, attempt.task
    last_poke = record.reason
    record.state, record.reason, record.ended_at = verdict.state, verdict.reason, at
    world.changes.save(record)
    world.timers.cancel(attempt)
    if attempt.stop_waiting:
        attempt.stop_waiting()
    task.attempt = None
    slots.release(world, task)
    if attempt.with_runner or isinstance(task.spec.body, PodBody):
        world.effects.releases.append(record.name)
    if attempt.with_runner and (began := record.started_at):
        namespace = task.run.record.namespace
        world.measure(Measure.PENDING_SECONDS, namespace, amount=(began - record.queued_at).total_seconds())
        world.measure(Measure.ATTEMPT_SECONDS, namespace, amount=(at - began).total_seconds())
    if not record.abandoned:
        tasks.end_try(world, task, verdict, at, record.name)
        if verdict.again is Again.FREE and judging.is_sensor(task) and task.record.state is TaskState.SCHEDULED:
            task.record.reason = last_poke  # a disruption says nothing of what it senses
    else:
        task.run.stopping -= 1
        if task.record.state is TaskState.SCHEDULED and not fan_out.awaits_lists(task):
            slots.enqueue(world, task)
    world.review(task.run)
    _close_if_done(world, attempt)


def _close_if_done(world: World, attempt: LiveAttempt) -> None:
    if attempt.record.ended_at and attempt.record.log_size is not None:
        attempt.record.secrets = None
        del world.attempts[attempt.record.name]
        attempt.task.run.loose_ends -= 1
        world.review(attempt.task.run)
