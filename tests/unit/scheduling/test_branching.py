import pytest

from tradewind.scheduling.branching import branch_skips, short_circuit_skips
from tradewind.scheduling.errors import RuleError
from tradewind.scheduling.graph import Graph, Node

GRAPH = Graph(
    [
        Node("pick"),
        Node("small", ("pick",)),
        Node("large", ("pick",)),
        Node("7", ("pick",)),
        Node("join", ("pick", "small")),
        Node("end", ("join",)),
    ]
)


@pytest.mark.parametrize(
    ("result", "skipped"),
    [
        ("small", "large 7"),
        ("large\n", "small 7 join"),
        ("small, large", "7"),
        ("small large", "7"),
        (["small", "large"], "7"),
        (7, "small large join"),
        (None, "small large 7 join"),
        ("", "small large 7 join"),
        ([], "small large 7 join"),
    ],
)
def test_a_branch_skips_the_children_it_does_not_lead_to(result, skipped):
    assert list(branch_skips(GRAPH, "pick", result)) == skipped.split()


def test_a_skip_says_what_was_chosen():
    assert branch_skips(GRAPH, "pick", "small")["large"] == "branch 'pick' chose 'small'"


def test_an_unknown_choice_is_named():
    with pytest.raises(RuleError, match="unknown task 'smal'; did you mean 'small'"):
        branch_skips(GRAPH, "pick", ["large", "smal"])


@pytest.mark.parametrize("result", [True, {"small": 1}, [["small"]], 1.5])
def test_a_result_that_is_not_ids_is_refused(result):
    with pytest.raises(RuleError, match="names no tasks"):
        branch_skips(GRAPH, "pick", result)


@pytest.mark.parametrize("result", [None, False, 0, 0.0, [], {}, "", " \n", "false", "FALSE", "0", "Null", "None"])
def test_a_false_result_short_circuits(result):
    assert list(short_circuit_skips(GRAPH, "small", result, ignore_downstream_trigger_rules=True)) == ["join", "end"]
    assert list(short_circuit_skips(GRAPH, "small", result, ignore_downstream_trigger_rules=False)) == ["join"]


@pytest.mark.parametrize("result", [True, 1, "true", "no", [0]])
def test_a_true_result_skips_nothing(result):
    assert short_circuit_skips(GRAPH, "small", result, ignore_downstream_trigger_rules=True) == {}
