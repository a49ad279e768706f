import random

import pytest

from tests.airflow_answers import cases
from tradewind.scheduling.graph import Graph, Node, effective_priorities


@pytest.mark.parametrize("case", cases("priorities"), ids=lambda case: case["id"])
def test_priorities_are_airflows(case):
    graph = Graph(Node(task["id"], tuple(task["upstream"])) for task in case["tasks"])
    weights = {task["id"]: (task["priority_weight"], task["weight_rule"]) for task in case["tasks"]}
    assert effective_priorities(graph, weights) == case["effective_priority"]


def test_negative_and_huge_weights_add_up():
    rng = random.Random(0)
    graph = Graph(Node(f"t{n}", tuple(f"t{m}" for m in range(n) if rng.random() < 0.1)) for n in range(80))
    own = {task_id: rng.randint(-(2**31), 2**31) for task_id in graph.order}
    for rule, relatives in ("downstream", graph.descendants), ("upstream", graph.ancestors):
        expected = {task_id: own[task_id] + sum(own[other] for other in relatives([task_id])) for task_id in own}
        assert effective_priorities(graph, {task_id: (own[task_id], rule) for task_id in own}) == expected


def test_a_chain_of_five_thousand_counts_down():
    graph = Graph(Node(f"t{n}", (f"t{n - 1}",) if n else ()) for n in range(5000))
    priorities = effective_priorities(graph, dict.fromkeys(graph.order, (1, "downstream")))
    assert list(priorities.values()) == list(range(5000, 0, -1))
