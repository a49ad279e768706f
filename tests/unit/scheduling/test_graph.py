import pytest

from tradewind.scheduling.errors import RuleError
from tradewind.scheduling.graph import Graph, Node, find_problems


def nodes(**upstream):
    return [Node(task_id, tuple(names.split())) for task_id, names in upstream.items()]


def chain(length):
    return [Node(f"t{n}", (f"t{n - 1}",) if n else ()) for n in range(length)]


def test_order_is_topological_and_otherwise_as_declared():
    graph = Graph(nodes(load="clean", extract="", clean="extract", audit=""))
    assert graph.order == ("extract", "clean", "load", "audit")
    assert graph.position["load"] == 2
    assert graph.leaves == ("load", "audit")
    assert graph.descendants(["extract"]) == {"clean", "load"}


def test_a_repeated_upstream_counts_once():
    graph = Graph(nodes(a="", b="a a"))
    assert (graph.upstream["b"], graph.downstream["a"]) == (("a",), ("b",))
    assert find_problems(nodes(a="", b="a a")) == []


def test_every_problem_is_reported_where_it_is():
    problems = find_problems([*nodes(extract="", a="extract c", b="a", c="b", d="c extrakt", e="e"), Node("b")])
    assert [(problem.index, problem.field, problem.item, problem.message) for problem in problems] == [
        (1, "dependsOn", 1, "the tasks form a cycle: a -> b -> c -> a"),
        (4, "dependsOn", 1, "task 'd' depends on unknown task 'extrakt'"),
        (5, "dependsOn", 0, "the tasks form a cycle: e -> e"),
        (6, "id", None, "duplicate task id 'b'"),
    ]
    assert problems[1].fix == "did you mean 'extract'?"


@pytest.mark.parametrize("bad", [nodes(a="b", b="a"), nodes(a="nowhere"), [Node("a"), Node("a")]])
def test_a_graph_with_a_problem_cannot_be_made(bad):
    with pytest.raises(RuleError) as refusal:
        Graph(bad)
    assert refusal.value.message == find_problems(bad)[0].message


def test_a_chain_of_five_thousand_works():
    graph = Graph(reversed(chain(5000)))
    assert graph.order == tuple(node.id for node in chain(5000))
    assert len(graph.descendants(["t0"])) == 4999


def test_a_long_cycle_is_shown_by_its_ends():
    (problem,) = find_problems([Node("t0", ("t4999",)), *chain(5000)[1:]])
    assert problem.message.endswith("t15 -> t16 -> (4982 more) -> t4999 -> t0")


def test_thousands_of_unknown_upstreams_are_all_reported():
    problems = find_problems(Node(f"task_{n}", (f"tusk_{n + 1}",)) for n in range(5000))
    assert len(problems) == 5000
    assert problems[0].fix == "did you mean 'task_1'?"
