"""Trigger rules: whether a task runs, waits or is ruled out, given how its upstream tasks ended."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from enum import StrEnum

from tradewind.scheduling.states import TaskState


class TriggerRule(StrEnum):
    ALL_SUCCESS = "all_success"
    ALL_FAILED = "all_failed"
    ALL_DONE = "all_done"
    ALL_DONE_MIN_ONE_SUCCESS = "all_done_min_one_success"
    ALL_SKIPPED = "all_skipped"
    ONE_SUCCESS = "one_success"
    ONE_FAILED = "one_failed"
    ONE_DONE = "one_done"
    NONE_FAILED = "none_failed"
    NONE_FAILED_MIN_ONE_SUCCESS = "none_failed_min_one_success"
    NONE_SKIPPED = "none_skipped"
    ALWAYS = "always"


ALIASES: Mapping[str, TriggerRule] = {
    "dummy": TriggerRule.ALWAYS,
    "none_failed_or_skipped": TriggerRule.NONE_FAILED_MIN_ONE_SUCCESS,
}


class Tally:
    """How one task's upstream tasks stand."""

    __slots__ = ("ended", "last", "unfinished")

    def __init__(self, upstream_count: int) -> None:
        self.unfinished = upstream_count
        self.ended: dict[TaskState, dict[str, None]] = {}  # for each state, the tasks in it, in order of arrival
        self.last: str | None = None

    def note(self, task_id: str, state: TaskState) -> None:
        """Count an instance of a fan-out. No rule asks how many ended alike, so one of each state is enough."""
        self.ended.setdefault(state, {})[task_id] = None

    def add(self, task_id: str, state: TaskState) -> None:
        """Count an upstream task that has finished, or a fan-out's last instance."""
        self.unfinished -= 1
        self.note(task_id, state)
        self.last = task_id

    def remove(self, task_id: str, state: TaskState) -> None:
        self.unfinished += 1
        del self.ended[state][task_id]


@dataclass(frozen=True, slots=True)
class Outcome:
    state: TaskState | None  # SCHEDULED, SKIPPED or UPSTREAM_FAILED; None to wait
    reason: str


_RUN, _SKIP, _FAIL = TaskState.SCHEDULED, TaskState.SKIPPED, TaskState.UPSTREAM_FAILED
_SUCCEEDED = (TaskState.SUCCESS,)
_SKIPPED = (TaskState.SKIPPED,)
_FAILED = (TaskState.FAILED, TaskState.UPSTREAM_FAILED)

_Clause = tuple[tuple[TaskState, ...], TaskState]  # if any upstream task is in one of these states, this outcome


@dataclass(frozen=True, slots=True)
class _Rule:
    needs: str
    at_once: tuple[_Clause, ...] = ()  # tried in order whenever an upstream task finishes
    at_end: tuple[_Clause, ...] = ()  # then these, when all have finished
    otherwise: TaskState = _RUN


_RULES = {
    TriggerRule.ALL_SUCCESS: _Rule("every upstream task to succeed", ((_FAILED, _FAIL), (_SKIPPED, _SKIP))),
    TriggerRule.ALL_FAILED: _Rule("every upstream task to fail", ((_SUCCEEDED + _SKIPPED, _SKIP),)),
    TriggerRule.ALL_DONE: _Rule("every upstream task to finish"),
    TriggerRule.ALL_DONE_MIN_ONE_SUCCESS: _Rule(
        "no upstream task to be skipped and one to succeed", ((_SKIPPED, _SKIP),), ((_SUCCEEDED, _RUN),), _FAIL
    ),
    TriggerRule.ALL_SKIPPED: _Rule("every upstream task to be skipped", ((_SUCCEEDED + _FAILED, _SKIP),)),
    TriggerRule.ONE_SUCCESS: _Rule("one upstream task to succeed", ((_SUCCEEDED, _RUN),), ((_FAILED, _FAIL),), _SKIP),
    TriggerRule.ONE_FAILED: _Rule("one upstream task to fail", ((_FAILED, _RUN),), (), _SKIP),
    TriggerRule.ONE_DONE: _Rule(
        "one upstream task to run and then succeed or fail", (((TaskState.SUCCESS, TaskState.FAILED), _RUN),), (), _SKIP
    ),
    TriggerRule.NONE_FAILED: _Rule("no upstream task to fail", ((_FAILED, _FAIL),)),
    TriggerRule.NONE_FAILED_MIN_ONE_SUCCESS: _Rule(
        "no upstream task to fail and one to succeed", ((_FAILED, _FAIL),), ((_SUCCEEDED, _RUN),), _SKIP
    ),
    TriggerRule.NONE_SKIPPED: _Rule("no upstream task to be skipped", ((_SKIPPED, _SKIP),)),
}

ENDED_AS = {
    TaskState.SUCCESS: "succeeded",
    TaskState.FAILED: "failed",
    TaskState.SKIPPED: "was skipped",
    TaskState.UPSTREAM_FAILED: "could not run after a failure",
}


def evaluate(trigger_rule: TriggerRule, tally: Tally) -> Outcome:
    if trigger_rule == TriggerRule.ALWAYS:
        return Outcome(_RUN, "its trigger rule is always")
    if not tally.unfinished and tally.last is None:
        return Outcome(_RUN, "it has no upstream tasks")
    rule = _RULES[trigger_rule]
    needs = f"{trigger_rule} needs {rule.needs}"
    for states, outcome in rule.at_once if tally.unfinished else rule.at_once + rule.at_end:
        for state in states:
            if tasks := tally.ended.get(state):
                return Outcome(outcome, f"upstream task {next(iter(tasks))!r} {ENDED_AS[state]}, and {needs}")
    if tally.unfinished:
        return Outcome(None, f"{needs}, with {tally.unfinished} still to finish")
    met = "is met" if rule.otherwise == _RUN else f"is not met: it needs {rule.needs}"
    return Outcome(rule.otherwise, f"the last upstream task, {tally.last!r}, has finished, and {trigger_rule} {met}")


def evaluate_teardown(tally: Tally, setups: Collection[str]) -> Outcome:
    """Airflow's all_done_setup_success. `setups` are all of the DAG's; the tally holds only the teardown's own."""
    if tally.unfinished:
        return Outcome(None, f"a teardown needs every upstream task to finish, with {tally.unfinished} still to finish")
    for states, outcome in (_SUCCEEDED, _RUN), (_FAILED, _FAIL), (_SKIPPED, _SKIP):
        for state in states:
            for task_id in tally.ended.get(state, ()):
                if task_id in setups:
                    needs = "a teardown needs one of its setups to succeed"
                    return Outcome(outcome, f"setup task {task_id!r} {ENDED_AS[state]}, and {needs}")
    return Outcome(_RUN, "it is a teardown, and every upstream task has finished")
