import pytest

from tests.airflow_answers import cases
from tradewind.scheduling.states import FINISHED, TaskState
from tradewind.scheduling.trigger_rules import ALIASES, Tally, TriggerRule, evaluate

OUTCOMES = {"run": "scheduled", "wait": None, "skipped": "skipped", "upstream_failed": "upstream_failed"}


def outcome(rule, states):
    tally = Tally(len(states))
    for index, state in enumerate(states):
        if state in FINISHED:
            tally.add(f"t{index}", TaskState(state))
    return evaluate(ALIASES.get(rule) or TriggerRule(rule), tally)


@pytest.mark.parametrize("case", cases("trigger_rules"), ids=lambda case: "-".join([case["rule"], *case["upstream"]]))
def test_verdicts_are_airflows(case):
    assert outcome(case["rule"], case["upstream"]).state == OUTCOMES[case["outcome"]]


@pytest.mark.parametrize("rule", TriggerRule)
def test_a_task_with_no_upstream_runs_whatever_its_rule(rule):
    assert outcome(rule, []).state == TaskState.SCHEDULED


@pytest.mark.parametrize(
    ("rule", "states", "words"),
    [
        ("all_success", ["success", "failed", "running"], "'t1' failed, and all_success needs every"),
        ("all_success", ["success", "running"], "1 still to finish"),
        ("one_success", ["failed", "skipped"], "'t0' failed"),
        ("one_failed", ["success", "success"], "'t1', has finished, and one_failed is not met"),
    ],
)
def test_the_reason_names_the_cause(rule, states, words):
    assert words in outcome(rule, states).reason
