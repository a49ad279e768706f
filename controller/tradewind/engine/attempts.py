"""One attempt at a task, from its commit to the end of its log, with the timeouts in between."""

import json
from dataclasses import replace
from datetime import datetime
from functools import partial

from tradewind.engine import results, slots, tasks, telling
from tradewind.engine.live import LiveAttempt, LiveTask
from tradewind.engine.names import attempt_name
from tradewind.engine.runner import RESULT_LIMIT, Created, Ended, Ending, Report, Started, Waiting
from tradewind.engine.world import World
from tradewind.notify.notice import Channel
from tradewind.scheduling.durations import format_duration
from tradewind.scheduling.states import FINISHED, TaskState
from tradewind.scheduling.verdicts import Again, Verdict, failure, judge_disruption, judge_exit
from tradewind.store.records import AttemptRecord
from tradewind.templating.masking import mask


def begin(world: World, task: LiveTask) -> None:
    record = task.record
    record.state, record.result, record.result_form = TaskState.QUEUED, None, None
    record.try_number += 1
    record.attempts += 1
    world.save_in(task.run, record)
    attempt = AttemptRecord(
        name=attempt_name(task.run.record, record),
        run=record.run,
        task_id=record.task_id,
        map_index=record.map_index,
        number=record.attempts,
        try_number=record.try_number,
        queued_at=world.now,
        deadline=None,
    )
    launch(world, track(world, task, attempt))


def track(world: World, task: LiveTask, record: AttemptRecord) -> LiveAttempt:
    attempt = world.attempts[record.name] = LiveAttempt(record, task)
    task.run.loose_ends += 1
    if record.ended_at is None:
        task.attempt = attempt
        slots.occupy(task, 1)
        _watch_deadline(world, attempt)
    return attempt


def launch(world: World, attempt: LiveAttempt) -> None:
    attempt.record.deadline = world.now + attempt.task.spec.pending_timeout
    world.changes.save(attempt.record)
    _watch_deadline(world, attempt)
    world.effects.launches.append(attempt)


def keep_secrets(world: World, attempt: LiveAttempt, secrets: tuple[str, ...]) -> None:
    """Stored before the launch: whoever takes over must mask the same values, even if their Variables have changed."""
    attempt.secrets = secrets
    attempt.record.secrets = world.keyring.encrypt(attempt.task.run.record.namespace, json.dumps(secrets))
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
            _start(world, attempt, at)
        case Ended():
            if report.started_at:
                _start(world, attempt, report.started_at)
            record.exit_code = report.exit_code
            _end(world, attempt, _judge(world, attempt, report), report.at)


def stop(world: World, attempt: LiveAttempt, verdict: Verdict) -> None:
    """The verdict takes effect once the attempt has stopped, so a retry never overlaps it."""
    if attempt.record.stop_verdict is None:
        attempt.record.stop_verdict, attempt.record.stopped_at = verdict, world.now
        world.save_in(attempt.task.run, attempt.record)
        world.timers.cancel(attempt)
        world.effects.stops.append(attempt)


def end_unlaunched(world: World, attempt: LiveAttempt, verdict: Verdict | None = None) -> None:
    """It never reached the runner: its templates failed, it was stopped first, or the engine did its work."""
    verdict = attempt.record.stop_verdict or verdict
    assert verdict is not None
    attempt.record.log_size = 0
    _end(world, attempt, verdict, world.now)


def send_mail(world: World, attempt: LiveAttempt, to: tuple[str, ...], subject: str, body: str) -> None:
    verdict = failure("no SMTP server is set; set smtp.host in the chart's values, or TRADEWIND_SMTP_HOST")
    if Channel.EMAIL in world.channels and not attempt.record.stop_verdict:
        _start(world, attempt, world.now)
        telling.message(world, attempt.task, to, subject, body)
        verdict = Verdict(TaskState.SUCCESS, "")
    end_unlaunched(world, attempt, verdict)


def log_stored(world: World, name: str, size: int) -> None:
    if attempt := world.attempts.get(name):
        attempt.record.log_size = size
        world.changes.save(attempt.record)
        _close_if_done(world, attempt)


def _start(world: World, attempt: LiveAttempt, at: datetime) -> None:
    record, timeout = attempt.record, attempt.task.spec.execution_timeout
    if record.started_at:
        return
    record.state, record.created, record.started_at = TaskState.RUNNING, True, at
    record.deadline = at + timeout if timeout else None
    attempt.waiting_for = ""
    world.changes.save(record)
    _watch_deadline(world, attempt)
    if attempt.task.record.state not in FINISHED:
        tasks.start(world, attempt.task, at)


def _watch_deadline(world: World, attempt: LiveAttempt) -> None:
    if attempt.record.stop_verdict is None:
        world.timers.set(attempt, attempt.record.deadline, partial(_time_out, world, attempt))


def _time_out(world: World, attempt: LiveAttempt) -> None:
    spec = attempt.task.spec
    if attempt.record.started_at and spec.execution_timeout:
        reason = f"ran past its executionTimeout of {format_duration(spec.execution_timeout)}"
        stop(world, attempt, failure(reason, timed_out=True))
    else:
        reason = f"did not start within its pendingTimeout of {format_duration(spec.pending_timeout)}"
        reason += f": {attempt.waiting_for}" if attempt.waiting_for else ""
        again = Again.FREE if attempt.waiting_is_blameless else Again.RETRY
        stop(world, attempt, failure(reason, again, timed_out=True))


def _judge(world: World, attempt: LiveAttempt, report: Ended) -> Verdict:
    record, spec = attempt.record, attempt.task.spec
    message = mask(report.message, attempt.secrets)
    disrupted = partial(
        judge_disruption,
        had_started=record.started_at is not None,
        repeatable=spec.restartable or spec.retry.retries > 0,
    )
    if record.stop_verdict and record.stopped_at:
        finished_first = report.ending is Ending.EXITED and report.at <= record.stopped_at
        if not finished_first or attempt.task.record.state in FINISHED:
            # A quota can free up, and the task start, just as its wait is given up.
            blameless = record.stop_verdict.again is Again.FREE
            return disrupted(record.stop_verdict.reason) if blameless and record.started_at else record.stop_verdict
    if report.ending is Ending.REFUSED:
        return failure(message, Again.NEVER)
    if report.ending is Ending.DISRUPTED or report.exit_code is None:
        return disrupted(message)
    verdict = judge_exit(report.exit_code, message, spec.skip_on_exit_codes)
    if verdict.state is TaskState.SUCCESS and (output := report.output):
        if output.too_large and not output.last_line:
            return failure(f"its result reaches the limit of {RESULT_LIMIT} bytes; store the data and pass its address")
        if attempt.secrets_lost:
            return failure("its result cannot be read, because the key that encrypted its secrets is gone")
        results.keep(world, attempt.task, output, attempt.secrets)
        if output.too_large:
            return replace(verdict, reason="its last line of output is too long to keep as its result")
    return verdict


def _end(world: World, attempt: LiveAttempt, verdict: Verdict, at: datetime) -> None:
    record, task = attempt.record, attempt.task
    record.state, record.reason, record.ended_at = verdict.state, verdict.reason, at
    world.changes.save(record)
    world.timers.cancel(attempt)
    task.attempt = None
    slots.occupy(task, -1)
    if attempt.with_runner:
        world.effects.releases.append(record.name)
    if task.record.state not in FINISHED:
        tasks.end_try(world, task, verdict, at, record.name)
    world.review(task.run)
    _close_if_done(world, attempt)


def _close_if_done(world: World, attempt: LiveAttempt) -> None:
    if attempt.record.ended_at and attempt.record.log_size is not None:
        attempt.record.secrets = None
        del world.attempts[attempt.record.name]
        attempt.task.run.loose_ends -= 1
        world.review(attempt.task.run)
