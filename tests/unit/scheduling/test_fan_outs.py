import pytest

from tests.airflow_answers import cases
from tradewind.scheduling.graph import Graph, Node
from tradewind.scheduling.progress import Progress
from tradewind.scheduling.states import FINISHED, TaskState
from tradewind.scheduling.trigger_rules import ALIASES, TriggerRule

OUTCOMES = {"run": "scheduled", "wait": None, "skipped": "skipped", "upstream_failed": "upstream_failed"}
SUCCESS, FAILED, SKIPPED = TaskState.SUCCESS, TaskState.FAILED, TaskState.SKIPPED
CHAIN = Graph([Node("list"), Node("fan", ("list",)), Node("gather", ("fan",))])


def states_of(decisions):
    return {decision.task_id: decision.state for decision in decisions}


def gathered(rule):
    return Graph([Node("fan"), Node("gather", ("fan",), ALIASES.get(rule) or TriggerRule(rule))])


def test_each_instance_counts_as_an_upstream_task_does_in_airflow():
    for case in cases("trigger_rules"):
        instances = [None if state in (None, "none") else TaskState(state) for state in case["upstream"]]
        progress = Progress(gathered(case["rule"]), {"fan": [state or TaskState.RUNNING for state in instances]})
        assert states_of(progress.start()).get("gather") == OUTCOMES[case["outcome"]], case


def test_instances_that_end_one_by_one_decide_as_separate_tasks_would():
    for case in cases("trigger_rules"):
        graph = gathered(case["rule"])
        names = tuple(f"t{n}" for n in range(len(case["upstream"])))
        fanned = Progress(graph, {})
        separate = Progress(Graph([*map(Node, names), Node("gather", names, graph.rule["gather"])]), {})
        assert states_of(fanned.start()).get("gather") == states_of(separate.start()).get("gather")
        fanned.expand("fan", len(names))
        for name, state in zip(names, case["upstream"], strict=True):
            if state in FINISHED:
                ending = TaskState(state)
                assert states_of(fanned.finish("fan", ending)) == states_of(separate.finish(name, ending)), case


def test_an_empty_fan_out_is_one_skipped_task():
    for case in cases("trigger_rules"):
        if case["upstream"] == ["skipped"]:
            progress = Progress(gathered(case["rule"]), {})
            decided = states_of(progress.start() + progress.finish("fan", SKIPPED))
            assert decided["gather"] == OUTCOMES[case["outcome"]], case
    with pytest.raises(ValueError, match="finish it as skipped"):
        progress.expand("fan", 0)


@pytest.mark.parametrize(("first", "outcome"), [(FAILED, "failed"), (SKIPPED, "success")])
def test_a_fanned_out_leaf_ends_the_run_with_its_last_instance(first, outcome):
    progress = Progress(Graph([Node("fan")]), {})
    progress.start()
    progress.expand("fan", 10_000)
    for state in [first] + [SUCCESS] * 9_999:
        assert progress.outcome is None
        progress.finish("fan", state)
    assert progress.outcome == outcome


def test_cleared_instances_wait_for_their_upstream_and_the_others_still_count():
    progress = Progress(CHAIN, {"fan": [SUCCESS, None, None, TaskState.REMOVED]})
    assert states_of(progress.start()) == {"list": "scheduled"}
    assert states_of(progress.finish("list", SUCCESS)) == {"fan": "scheduled"}
    assert progress.finish("fan", SUCCESS) == []
    assert states_of(progress.finish("fan", SUCCESS)) == {"gather": "scheduled"}


def test_cleared_instances_are_ruled_out_together():
    progress = Progress(CHAIN, {"list": FAILED, "fan": [SUCCESS, None, None]})
    assert states_of(progress.start()) == {"fan": "upstream_failed", "gather": "upstream_failed"}
    assert progress.outcome == "failed"


@pytest.mark.parametrize("stored", [[], [TaskState.REMOVED], TaskState.REMOVED])
def test_a_task_with_no_instance_left_starts_afresh(stored):
    assert states_of(Progress(CHAIN, {"list": SUCCESS, "fan": stored}).start()) == {"fan": "scheduled"}
