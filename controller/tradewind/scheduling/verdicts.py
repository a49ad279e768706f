"""What the end of an attempt means for its task."""

import re
from dataclasses import dataclass, replace
from datetime import datetime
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
class Verdict:
    state: TaskState
    reason: str
    again: Again = Again.NEVER
    timed_out: bool = False
    again_at: datetime | None = None  # where the task has chosen the time of its next poke or retry


def failure(reason: str, again: Again = Again.RETRY, *, timed_out: bool = False) -> Verdict:
    return Verdict(TaskState.FAILED, reason, again, timed_out)


def judge_exit(code: int, message: str, skip_codes: frozenset[int]) -> Verdict:
    if code in skip_codes:
        return Verdict(TaskState.SKIPPED, f"exited with code {code}, which skips the task")
    if code == 0:
        return Verdict(TaskState.SUCCESS, "")
    return failure(message or f"exited with code {code}")


def is_broken_command(code: int, last_line: str) -> bool:
    """Whether a command that failed never came to an answer. A syntax error exits with 2, but so does `ls`."""
    return code in _NOT_RUN or code in _KILLED or bool(_SHELLS_COMPLAINT.match(last_line))


def judge_disruption(message: str, *, had_started: bool, repeatable: bool) -> Verdict:
    """A task that had started may have done half its work, so only its author can say that it may run again."""
    if had_started and not repeatable:
        return failure(f"{message}; it had started, and has neither `retries` nor `restartable`", Again.NEVER)
    return failure(message, Again.FREE)


def within_budget(verdict: Verdict, *, disruptions: int, try_number: int, retries: int) -> Verdict:
    """Withdraw `again` where the task has used up its allowance."""
    if verdict.again is Again.FREE and disruptions >= DISRUPTION_BUDGET:
        verdict = replace(verdict, reason=f"{verdict.reason} (disrupted {disruptions + 1} times)", again=Again.RETRY)
    if verdict.again is Again.RETRY and try_number > retries:
        return replace(verdict, again=Again.NEVER)
    return verdict
