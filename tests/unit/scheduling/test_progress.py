import random

import pytest

from tests.airflow_answers import cases
from tradewind.scheduling.branching import branch_skips, short_circuit_skips
from tradewind.scheduling.graph import Graph, Node
from tradewind.scheduling.progress import Progress
from tradewind.scheduling.states import RunState, TaskState
from tradewind.scheduling.trigger_rules import ALIASES, TriggerRule

ENDINGS = {"fail": TaskState.FAILED, "skip": TaskState.SKIPPED}
ORDERS = {
    "as declared": list.sort,
    "reversed": lambda ids: ids.sort(reverse=True),
    "shuffled": random.Random(0).shuffle,
}


def node(task_id, upstream="", rule="all_success"):
    return Node(task_id, tuple(upstream.split()), ALIASES.get(rule) or TriggerRule(rule))


def states_of(decisions):
    return {decision.task_id: decision.state for decision in decisions}


def skips(graph, task):
    if task["behaviour"] == "branch":
        return branch_skips(graph, task["id"], task["follow"])
    if task["behaviour"] == "short_circuit":
        ignore = task["ignore_downstream_trigger_rules"]
        return short_circuit_skips(graph, task["id"], task["condition"], ignore_downstream_trigger_rules=ignore)
    return {}


@pytest.mark.parametrize("case", cases("graphs"), ids=lambda case: case["id"])
def test_graphs_end_as_in_airflow(case):
    tasks = {task["id"]: task for task in case["tasks"]}
    graph = Graph(node(task["id"], " ".join(task["upstream"]), task["trigger_rule"]) for task in case["tasks"])
    for order, arrange in ORDERS.items():
        progress = Progress(graph, {})
        states, executed = states_of(progress.start()), []
        while ready := [task_id for task_id, state in states.items() if state == TaskState.SCHEDULED]:
            arrange(ready)
            for task_id in ready:
                restarted = Progress(graph, states)
                assert restarted.start() == []
                assert progress.outcome is restarted.outcome is None
                states[task_id] = ENDINGS.get(tasks[task_id]["behaviour"], TaskState.SUCCESS)
                ending = (task_id, states[task_id], skips(graph, tasks[task_id]))
                decided = states_of(progress.finish(*ending))
                assert states_of(restarted.finish(*ending)) == decided
                assert all(states.get(name) in (None, TaskState.UPSTREAM_FAILED) for name in decided)
                states |= decided
                executed.append(task_id)
        assert states == case["task_states"], order
        assert sorted(executed) == sorted(case["executed"]), order
        assert progress.outcome == Progress(graph, states).outcome == case["run_state"], order


def test_a_restart_decides_what_the_stored_states_imply():
    graph = Graph([node("a"), node("b"), node("c", "a b"), node("d", "c", "all_done"), node("e")])
    states = {
        "a": TaskState.SKIPPED,
        "b": TaskState.FAILED,
        "c": None,
        "e": TaskState.RUNNING,
        "gone": TaskState.FAILED,
    }
    decisions = Progress(graph, states).start()
    assert states_of(decisions) == {"c": "upstream_failed", "d": "scheduled"}
    assert "'b' failed" in decisions[0].reason


@pytest.mark.parametrize("step", [1, -1])
def test_tasks_ruled_out_together_are_counted_together(step):
    middle = [node("skipped", "a", "all_skipped"), node("failed", "a")][::step]
    progress = Progress(Graph([node("a"), *middle, node("join", "skipped failed")]), {})
    progress.start()
    assert states_of(progress.finish("a", TaskState.FAILED))["join"] == TaskState.UPSTREAM_FAILED


def test_a_skip_does_not_stop_a_task_that_was_scheduled():
    progress = Progress(Graph([node("branch"), node("eager", "branch", "always"), node("other", "branch")]), {})
    progress.start()
    (decision,) = progress.finish("branch", TaskState.SUCCESS, {"eager": "not chosen", "other": "not chosen"})
    assert (decision.task_id, decision.state, decision.reason) == ("other", TaskState.SKIPPED, "not chosen")
    assert progress.outcome is None


def test_a_skip_replaces_upstream_failed_for_the_task_and_for_those_still_waiting_on_it():
    graph = Graph([node("a"), node("branch"), node("b", "a branch"), node("end", "b branch", "none_skipped")])
    progress = Progress(graph, {})
    progress.start()
    assert states_of(progress.finish("a", TaskState.FAILED)) == {"b": "upstream_failed"}
    decisions = progress.finish("branch", TaskState.SUCCESS, {"b": "not chosen"})
    assert states_of(decisions) == {"b": "skipped", "end": "skipped"}
    assert progress.outcome == RunState.SUCCESS


def test_a_task_is_counted_once_and_only_when_finished():
    progress = Progress(Graph([node("a"), node("b"), node("c", "a b")]), {})
    progress.start()
    assert progress.finish("a", TaskState.SUCCESS) == progress.finish("a", TaskState.SUCCESS) == []
    with pytest.raises(ValueError, match="not a finished state"):
        progress.finish("b", TaskState.UP_FOR_RETRY)


def test_a_failure_cascades_down_five_thousand_tasks():
    progress = Progress(Graph(node(f"t{n}", f"t{n - 1}" if n else "") for n in range(5000)), {})
    progress.start()
    assert len(progress.finish("t0", TaskState.FAILED)) == 4999
    assert progress.outcome == RunState.FAILED


def test_a_cleared_task_that_its_branch_did_not_choose_is_skipped_again():
    graph = Graph([node("branch"), node("a", "branch"), node("b", "branch"), node("after", "b")])
    progress = Progress(graph, {"branch": TaskState.SUCCESS, "a": TaskState.FAILED})
    decisions = progress.start({"a": "not chosen", "b": "not chosen", "gone": "not chosen"})
    assert states_of(decisions) == {"b": "skipped", "after": "skipped"}


def test_a_waiting_task_names_a_few_unfinished_upstream_tasks_and_its_rule():
    progress = Progress(Graph([*map(node, "abcdefgh"), node("end", "a b c d e f g h", "none_failed")]), {})
    progress.start()
    progress.finish("a", TaskState.SUCCESS)
    assert progress.waiting_on("end").startswith("waiting for 'b', 'c', 'd', 'e', 'f' and 2 more: none_failed needs")
    assert progress.waiting_on("b") == ""
