"""Which datasets a DAG updates on every run that goes well."""

from tradewind.definition.model import Dag
from tradewind.scheduling.trigger_rules import TriggerRule

_NEEDS_MISHAP = (TriggerRule.ALL_FAILED, TriggerRule.ONE_FAILED, TriggerRule.ALL_SKIPPED)


def certain_outlets(dag: Dag) -> frozenset[str]:
    """Leaves out those that a branch, a short circuit or a lack of failure can skip: a loop through one can end."""
    graph = dag.graph
    deciding = [task.id for task in dag.tasks.values() if task.branch or task.short_circuit]
    fallbacks = [task_id for task_id, rule in graph.rule.items() if rule in _NEEDS_MISHAP and graph.upstream[task_id]]
    doubtful = graph.descendants(deciding + fallbacks).union(fallbacks)
    return frozenset(key for task in dag.tasks.values() if task.id not in doubtful for key in task.outlets)
