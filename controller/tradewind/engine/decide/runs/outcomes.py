"""What a runner's report, or a time limit, means for an attempt."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, timedelta
from typing import NamedTuple

from tradewind.engine.decide import results
from tradewind.engine.runner import Ended, Output, Termination
from tradewind.engine.state.live import LiveAttempt, LiveTask
from tradewind.engine.state.world import World
from tradewind.scheduling.outcomes import Again, Outcome, failure, is_broken_command, judge_disruption, judge_exit
from tradewind.scheduling.states import TaskState
from tradewind.sdk.context import RETURN_VALUE
from tradewind.sdk.durations import format_duration
from tradewind.sdk.errors import RETURNED
from tradewind.store.results import LAST_LINE_LIMIT
from tradewind.supervisor.attempt import OUTPUT_LIMIT
from tradewind.templating.masking import mask

_NOT_YET = "its last poke "  # begins the stored reason of a poke that gave an answer, and of no other


class TimeLimit(NamedTuple):
    at: datetime
    length: timedelta
    is_execution_timeout: bool = False
    soft_fail: bool = False


def of_end(world: World, attempt: LiveAttempt, report: Ended) -> Outcome:
    """Also keeps the result, if it succeeded."""
    record, spec = attempt.record, attempt.task.spec
    if (stop := record.stop_outcome) and record.stopped_at:
        finished_first = report.termination is Termination.EXITED and report.at <= record.stopped_at
        if record.abandoned or not finished_first:
            # A quota can free up, and the task start, just as its wait is given up.
            return _disrupted(attempt, stop.reason) if stop.again is Again.FREE and record.started_at else stop
        if spec.wait_settings and report.exit_code:  # its timeout was judged before this poke was reported
            poke = _of_report(world, attempt, report)
            is_broken = poke.state is not TaskState.SKIPPED and not poke.reason.startswith(_NOT_YET)
            return failure(poke.reason, Again.NEVER) if is_broken and stop.state is TaskState.SKIPPED else stop
    return _of_report(world, attempt, report)


def _of_report(world: World, attempt: LiveAttempt, report: Ended) -> Outcome:
    spec, message = attempt.task.spec, mask(report.message, attempt.secrets)
    if report.termination is Termination.REFUSED:
        return failure(message, Again.NEVER)
    # Code that has returned may still fail as its process ends, as when a file cannot be flushed.
    if (own := attempt.record.reported_outcome) and not (own.state is TaskState.SUCCESS and report.exit_code):
        is_poke = spec.wait_settings and own.again is Again.RETRY
        return _poke(own, answered=own.reason.startswith(RETURNED)) if is_poke else own
    if report.termination is Termination.DISRUPTED or report.exit_code is None:
        return _disrupted(attempt, message)
    outcome = judge_exit(report.exit_code, message, spec.skip_on_exit_codes)
    if outcome.state is TaskState.FAILED and spec.wait_settings and not message:
        last_line = report.output.text if report.output and report.output.last_line else ""
        return _poke(outcome, answered=not is_broken_command(report.exit_code, last_line))
    if outcome.state is TaskState.SUCCESS and report.output:
        return _with_result(world, attempt, outcome, report.output)
    return outcome


def of_deadline(attempt: LiveAttempt) -> Outcome:
    spec = attempt.task.spec
    if attempt.record.started_at and spec.execution_timeout:
        return _ran_past(spec.execution_timeout)
    reason = f"did not start within its pendingTimeout of {format_duration(spec.pending_timeout)}"
    reason += f": {attempt.waiting_for}" if attempt.waiting_for else ""
    return failure(reason, Again.FREE if attempt.waiting_is_blameless else Again.RETRY, timed_out=True)


def of_limit(task: LiveTask, limit: TimeLimit) -> Outcome:
    if limit.is_execution_timeout:
        return _ran_past(limit.length)
    # An attempt that is open holds how the one before it ended.
    last_end = task.attempt.record.reason if task.attempt else task.record.reason
    seen = (task.attempt and task.attempt.waiting_for) or last_end
    reason = f"waited past its timeout of {format_duration(limit.length)}" + (f" ({seen})" if seen else "")
    is_broken = task.record.started_at is None or (is_sensor(task) and last_end and not last_end.startswith(_NOT_YET))
    return _given_up(reason, soft_fail=limit.soft_fail and not is_broken, timed_out=True)


def of_giving_up(task: LiveTask, reason: str) -> Outcome:
    wait_settings = task.record.deferral or task.spec.wait_settings
    return _given_up(reason, soft_fail=wait_settings is not None and wait_settings.soft_fail)


def is_sensor(task: LiveTask) -> bool:
    return task.spec.wait_settings is not None and task.spec.wait_settings.poke_interval is not None


def _poke(failed: Outcome, *, answered: bool) -> Outcome:
    reason = _NOT_YET + failed.reason if answered else f"a broken poke {failed.reason}"
    return Outcome(TaskState.UP_FOR_RESCHEDULE, reason, Again.POKE)


def _disrupted(attempt: LiveAttempt, message: str) -> Outcome:
    spec = attempt.task.spec
    repeatable = spec.restartable or spec.retry.retries > 0 or spec.wait_settings is not None
    return judge_disruption(message, had_started=attempt.record.started_at is not None, repeatable=repeatable)


def _ran_past(timeout: timedelta) -> Outcome:
    return failure(f"ran past its executionTimeout of {format_duration(timeout)}", timed_out=True)


def _given_up(reason: str, *, soft_fail: bool, timed_out: bool = False) -> Outcome:
    """A wait or a sensor is not retried when what it waits for will not come."""
    if soft_fail:
        return Outcome(TaskState.SKIPPED, f"{reason}, and softFail is set")
    return failure(reason, Again.NEVER, timed_out=timed_out)


def _with_result(world: World, attempt: LiveAttempt, outcome: Outcome, output: Output) -> Outcome:
    if attempt.secrets_lost:
        return failure("its result cannot be read, because the key that encrypted its secrets is gone")
    if RETURN_VALUE in results.of_task(world, attempt.task):
        return outcome  # it came with its outputs
    if output.too_large and not output.last_line:
        return failure(f"its result reaches the limit of {OUTPUT_LIMIT} bytes; give it `outputs: []` to lift that")
    results.keep(world, attempt.task, output, attempt.secrets)
    if output.too_large:
        reason = f"its last line of output reaches the limit of {LAST_LINE_LIMIT} bytes, and is not kept as its result"
        return replace(outcome, reason=reason)
    return outcome


def first_time_limit(task: LiveTask) -> TimeLimit | None:
    return min(_time_limits(task), default=None)


def _time_limits(task: LiveTask) -> Iterator[TimeLimit]:
    spec, record = task.spec, task.record
    if spec.wait_settings and record.first_started_at:
        timeout = spec.wait_settings.timeout
        yield TimeLimit(record.first_started_at + timeout, timeout, soft_fail=spec.wait_settings.soft_fail)
    if deferral := record.deferral:
        if spec.execution_timeout and record.started_at:
            yield TimeLimit(
                record.started_at + spec.execution_timeout, spec.execution_timeout, is_execution_timeout=True
            )
        if not deferral.over and deferral.timeout_seconds:
            timeout = timedelta(seconds=deferral.timeout_seconds)
            yield TimeLimit(deferral.since + timeout, timeout, soft_fail=deferral.soft_fail)
