"""Which datasets a DAG updates on every run that goes well."""

from tradewind.definition.model import Dag, LatestOnly, Task
from tradewind.scheduling.trigger_rules import TriggerRule

_NEEDS_MISHAP = (TriggerRule.ALL_FAILED, TriggerRule.ONE_FAILED, TriggerRule.ALL_SKIPPED)


def certain_outlets(dag: Dag) -> frozenset[str]:
    """Leaves out those that can be skipped, as by a branch or a lack of failure: a loop through one can end."""
    graph = dag.graph
    deciding = [task.id for task in dag.tasks.values() if _may_skip_others(task)]
    fallbacks = [task_id for task_id, rule in graph.rule.items() if rule in _NEEDS_MISHAP and graph.upstream[task_id]]
    fallbacks += (task.id for task in dag.tasks.values() if _may_be_skipped(task))
    doubtful = graph.descendants(deciding + fallbacks).union(fallbacks)
    return frozenset(key for task in dag.tasks.values() if task.id not in doubtful for key in task.outlets)


def _may_skip_others(task: Task) -> bool:
    return task.branch or task.short_circuit or isinstance(task.body, LatestOnly)


def _may_be_skipped(task: Task) -> bool:
    may_be_empty = any(isinstance(values, str) or not values for values in (task.expand or {}).values())
    return may_be_empty or bool(task.end_date or (task.patience and task.patience.soft_fail))
