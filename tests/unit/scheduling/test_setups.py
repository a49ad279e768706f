import random

import pytest

from tradewind.scheduling.branching import branch_skips, short_circuit_skips
from tradewind.scheduling.errors import RuleError
from tradewind.scheduling.graph import Graph, Node, find_problems, select_tasks
from tradewind.scheduling.progress import Progress
from tradewind.scheduling.states import FINISHED, TaskState
from tradewind.scheduling.trigger_rules import TriggerRule

SUCCESS, FAILED, SKIPPED, RUNNING = TaskState.SUCCESS, TaskState.FAILED, TaskState.SKIPPED, TaskState.RUNNING


def node(task_id, upstream="", rule="all_success", **flags):
    roles = {"setup": task_id.startswith("up"), "teardown": task_id.startswith("down")}
    return Node(task_id, tuple(upstream.split()), TriggerRule(rule), **roles | flags)


def cluster(**teardown):
    return Graph([node("up"), node("work", "up"), node("down", "up work", **teardown)])


def states_of(decisions):
    return {decision.task_id: decision.state for decision in decisions}


def play(graph, **endings):
    progress = Progress(graph, {})
    states = states_of(progress.start())
    while task_id := next((name for name, state in states.items() if state not in FINISHED), None):
        states[task_id] = endings.get(task_id, SUCCESS)
        states |= states_of(progress.finish(task_id, states[task_id]))
    return states, progress.outcome


def random_graph(rng):
    nodes = []
    for index in range(10):
        upstream = [each.id for each in nodes if rng.random() < 0.3]
        role = rng.choice(["up", "down", "work", "work"])
        free = role != "down" and not any(name.startswith("up") for name in upstream)
        nodes.append(
            node(f"{role}{index}", " ".join(upstream), rng.choice(list(TriggerRule)) if free else "all_success")
        )
    return Graph(nodes)


def teardowns_of(graph, setups):
    return {child for setup in setups for child in graph.downstream[setup]} & graph.teardowns


def setups_around(graph, task_id):
    return {
        setup
        for setup in graph.ancestors([task_id]) & graph.setups
        if not teardowns_of(graph, [setup]) or teardowns_of(graph, [setup]) & graph.descendants([task_id])
    }


@pytest.mark.parametrize(
    ("endings", "teardown", "outcome"),
    [
        ({"work": FAILED}, "success", "failed"),
        ({"work": SKIPPED}, "success", "success"),
        ({"up": FAILED}, "upstream_failed", "failed"),
        ({"up": SKIPPED}, "skipped", "success"),
        ({"down": FAILED}, "failed", "success"),
    ],
)
def test_a_teardown_follows_its_setup_and_the_run_follows_the_work(endings, teardown, outcome):
    states, ended = play(cluster(), **endings)
    assert (states["down"], ended) == (teardown, outcome)


def test_a_teardown_that_fails_the_run_is_the_leaf_in_place_of_the_work():
    assert play(cluster(fails_run=True), down=FAILED)[1] == "failed"
    assert play(cluster(fails_run=True), work=FAILED)[1] == "success"


def test_a_dag_of_teardowns_alone_is_judged_by_them():
    assert play(Graph([node("down")]), down=FAILED)[1] == "failed"


@pytest.mark.parametrize(("other", "expected"), [(SUCCESS, "success"), (SKIPPED, "upstream_failed")])
def test_one_setup_that_succeeded_is_enough_for_a_teardown(other, expected):
    graph = Graph([node("up1"), node("up2"), node("down", "up1 up2")])
    assert play(graph, up1=FAILED, up2=other)[0]["down"] == expected


def test_a_teardown_with_no_setup_runs_after_anything():
    assert play(Graph([node("work"), node("down", "work")]), work=FAILED)[0]["down"] == "success"


def test_a_failed_setup_rules_out_its_scope_and_nothing_beyond():
    tasks = [node("up"), node("a", "up"), node("inside", "a", "all_done"), node("outside", "a", "all_done")]
    states, _ = play(Graph([*tasks, node("down", "up inside")]), up=FAILED)
    assert (states["inside"], states["outside"]) == ("upstream_failed", "success")


def test_a_task_waits_for_every_instance_of_a_cleared_setup_further_up():
    progress = Progress(Graph([node("up"), node("a", "up"), node("b", "a")]), {"a": SUCCESS})
    assert states_of(progress.start()) == {"up": "scheduled"}
    assert progress.waiting_on("b") == "its setup task 'up' has to succeed first"
    progress.expand("up", 2)
    assert progress.finish("up", SUCCESS) == []
    assert states_of(progress.finish("up", SUCCESS)) == {"b": "scheduled"}


def test_branches_and_short_circuits_spare_teardowns():
    graph = Graph([node("choose"), node("work", "choose"), node("down", "choose work")])
    assert list(branch_skips(graph, "choose", None)) == ["work"]
    for ignore in True, False:
        assert list(short_circuit_skips(graph, "choose", "", ignore_downstream_trigger_rules=ignore)) == ["work"]


def test_an_aborted_run_fails_once_its_teardowns_have_run():
    progress = Progress(cluster(), {"up": SUCCESS, "work": [SUCCESS, RUNNING]}, aborted=True)
    assert states_of(progress.start()) == {"down": "scheduled"}
    assert progress.finish("work", SKIPPED) == []
    assert progress.outcome is None
    progress.finish("down", SUCCESS)
    assert progress.outcome == "failed"


def test_a_run_aborted_during_setup_has_nothing_to_tear_down():
    progress = Progress(cluster(), {"up": RUNNING}, aborted=True)
    assert states_of(progress.start()) == {"down": "skipped"}
    assert "only teardowns" in progress.waiting_on("work")
    assert progress.outcome == "failed"


@pytest.mark.parametrize(
    ("bad", "field", "words"),
    [
        (node("work", "up", "all_done"), "triggerRule", "follows setup task 'up'"),
        (node("down", setup=True), "teardown", "both a setup and a teardown"),
        (node("work", fails_run=True), "teardown", "is not one"),
    ],
)
def test_what_airflow_refuses_is_refused(bad, field, words):
    (problem,) = find_problems([node("up"), bad])
    assert (problem.index, problem.field) == (1, field)
    with pytest.raises(RuleError, match=words):
        Graph([node("up"), bad])


def test_from_any_mix_of_states_a_run_ends_and_no_task_starts_without_its_setups():
    for seed in range(400):
        rng = random.Random(seed)
        graph = random_graph(rng)
        states = {name: rng.choice([*sorted(FINISHED), RUNNING]) for name in graph.order if rng.random() < 0.3}
        progress = Progress(graph, states)
        decided = states_of(progress.start())
        while True:
            assert not decided.keys() & states.keys(), seed
            states |= decided
            for name in decided.keys() - graph.teardowns:
                if decided[name] == "scheduled" and graph.rule[name] != "always":
                    assert all(states.get(setup) == SUCCESS for setup in setups_around(graph, name)), seed
            assert Progress(graph, states).start() == [], seed
            if not (running := [name for name, state in states.items() if state not in FINISHED]):
                break
            name = rng.choice(running)
            states[name] = rng.choice([SUCCESS, SUCCESS, FAILED, SKIPPED])
            decided = states_of(progress.finish(name, states[name]))
        assert progress.outcome is not None, seed


def test_five_thousand_nested_setups_run():
    graph = Graph(node(f"up{n}", f"up{n - 1}" if n else "") for n in range(5000))
    progress = Progress(graph, {})
    progress.start()
    for n in range(2500):
        assert states_of(progress.finish(f"up{n}", SUCCESS)) == {f"up{n + 1}": "scheduled"}
    assert len(progress.finish("up2500", FAILED)) == 2499


@pytest.mark.parametrize(
    ("name", "expected"), [("work", {"up", "work", "down"}), ("up", {"up", "down"}), ("down", {"down"})]
)
def test_a_selected_task_brings_its_setups_and_teardowns(name, expected):
    assert select_tasks(cluster(), name.__eq__, upstream=False, downstream=False) == expected


@pytest.mark.parametrize("upstream", [False, True])
@pytest.mark.parametrize("downstream", [False, True])
def test_a_selection_is_what_each_named_task_would_bring_in_airflow(upstream, downstream):
    for seed in range(200):
        rng = random.Random(seed)
        graph = random_graph(rng)
        named = rng.sample(graph.order, 2)
        expected = set()
        for name in named:
            for task_id in {name} | (graph.descendants([name]) if downstream else set()):
                setups = setups_around(graph, task_id) if task_id.startswith("work") else set()
                expected |= {task_id} | setups | teardowns_of(graph, setups)
            above = {name} | (graph.ancestors([name]) if upstream else set())
            expected |= above | teardowns_of(graph, above & graph.setups)
        assert select_tasks(graph, named.__contains__, upstream=upstream, downstream=downstream) == expected, seed
