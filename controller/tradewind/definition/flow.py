"""The order of a DAG's tasks: its graph, and their priorities."""

from typing import Any

from tradewind.definition.groups import Groups
from tradewind.definition.problems import Problem
from tradewind.resources.dag import DAGSpec
from tradewind.resources.task import TaskSpec
from tradewind.scheduling.errors import RuleError
from tradewind.scheduling.graph import Graph, Node, find_problems
from tradewind.scheduling.priorities import effective_priorities
from tradewind.scheduling.trigger_rules import ALIASES, TriggerRule


def graph_of(spec: DAGSpec, problems: list[Problem]) -> Graph | None:
    groups = Groups(spec.tasks, problems)
    nodes = [_node(spec, index, groups.upstream(index), problems) for index in range(len(spec.tasks))]
    try:
        return Graph(nodes)
    except RuleError:
        for found in find_problems(nodes):
            item = () if found.item is None else (groups.entry(found.index, nodes[found.index].upstream[found.item]),)
            problems.append(Problem(("spec", "tasks", found.index, found.field, *item), found.message, found.fix))
        return None


def priorities_of(spec: DAGSpec, graph: Graph) -> dict[str, int]:
    weights = {
        task.id: (_setting(spec, task, "priority_weight", 1), _setting(spec, task, "weight_rule", "downstream"))
        for task in spec.tasks
    }
    return effective_priorities(graph, weights)


def _node(spec: DAGSpec, index: int, upstream: tuple[str, ...], problems: list[Problem]) -> Node:
    task, path = spec.tasks[index], ("spec", "tasks", index)
    if task.teardown is None:
        rule = _setting(spec, task, "trigger_rule", "all_success")
        return Node(task.id, upstream, ALIASES.get(rule) or TriggerRule(rule), setup=task.setup)
    if "trigger_rule" in task.model_fields_set:
        problems.append(Problem((*path, "triggerRule"), "a teardown has a rule of its own", "remove it"))
    return Node(task.id, upstream, setup=task.setup, teardown=True, fails_run=task.teardown.on_failure_fail_dagrun)


def _setting(spec: DAGSpec, task: TaskSpec, name: str, built_in: Any) -> Any:
    value = getattr(task if name in task.model_fields_set else spec.default_args, name, None)
    return built_in if value is None else value
