"""What the end of an attempt means for its task, and how long a failed one waits for its next try."""

import hashlib
import math
import re
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from enum import StrEnum

from tradewind.scheduling.states import TaskState

DISRUPTION_BUDGET = 5

_NOT_RUN, _KILLED = (126, 127), range(129, 160)
_SHELLS_COMPLAINT = re.compile(
    r"(\S*/)?(ba|da|a)?sh: (-c: |.*([Ss]yntax error|not found$))"
)  # of bash, dash or BusyBox


class Again(StrEnum):
    NEVER = "never"
    RETRY = "retry"  # if the task has retries left
    FREE = "free"  # it was not the task's fault, so no retry is spent
    POKE = "poke"  # a sensor's condition does not hold yet


@dataclass(frozen=True, slots=True)
class Outcome:
    state: TaskState
    reason: str
    again: Again = Again.NEVER
    timed_out: bool = False
    again_at: datetime | None = None  # where the task has chosen the time of its next poke or retry


def failure(reason: str, again: Again = Again.RETRY, *, timed_out: bool = False) -> Outcome:
    return Outcome(TaskState.FAILED, reason, again, timed_out)


def judge_exit(code: int, message: str, skip_codes: frozenset[int]) -> Outcome:
    if code in skip_codes:
        return Outcome(TaskState.SKIPPED, f"exited with code {code}, which skips the task")
    if code == 0:
        return Outcome(TaskState.SUCCESS, "")
    return failure(message or f"exited with code {code}")


def is_broken_command(code: int, last_line: str) -> bool:
    """Whether a command that failed never came to an answer. A syntax error exits with 2, but so does `ls`."""
    return code in _NOT_RUN or code in _KILLED or bool(_SHELLS_COMPLAINT.match(last_line))


def judge_disruption(message: str, *, had_started: bool, repeatable: bool) -> Outcome:
    """A task that had started may have done half its work, so only its author can say that it may run again."""
    if had_started and not repeatable:
        return failure(f"{message}; it had started, and has neither `retries` nor `restartable`", Again.NEVER)
    return failure(message, Again.FREE)


def within_budget(outcome: Outcome, *, disruptions: int, try_number: int, retries: int) -> Outcome:
    """Withdraw `again` where the task has used up its allowance."""
    if outcome.again is Again.FREE and disruptions >= DISRUPTION_BUDGET:
        outcome = replace(outcome, reason=f"{outcome.reason} (disrupted {disruptions + 1} times)", again=Again.RETRY)
    if outcome.again is Again.RETRY and try_number > retries:
        return replace(outcome, again=Again.NEVER)
    return outcome


MAX_BACKOFF = timedelta(hours=24)

_MAX_DOUBLINGS = 64  # takes any delay far past MAX_BACKOFF


@dataclass(frozen=True, slots=True)
class RetryPolicy:
    retries: int = 0
    delay: timedelta = timedelta(minutes=5)
    exponential: bool = False
    max_delay: timedelta | None = None  # as in Airflow, this caps only an exponential delay

    def delay_after(self, try_number: int, seed: str) -> timedelta:
        """The wait after try `try_number`, counted from 1. `seed` names the task and run, and fixes the jitter."""
        if not self.exponential:
            return self.delay
        least = max(1, math.ceil(self.delay.total_seconds() * 2 ** min(try_number - 1, _MAX_DOUBLINGS)))
        digest = hashlib.sha1(f"{seed}#{try_number}".encode(), usedforsecurity=False).digest()
        seconds = min(least + int.from_bytes(digest) % least, MAX_BACKOFF.total_seconds())
        return min(timedelta(seconds=seconds), self.max_delay or MAX_BACKOFF)
