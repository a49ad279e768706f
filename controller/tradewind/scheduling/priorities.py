"""A task's effective priority: its own weight, plus the weights that its `weightRule` adds."""

from collections.abc import Iterable, Mapping
from functools import reduce
from operator import or_
from typing import Literal

from tradewind.scheduling.graph import Graph

WeightRule = Literal["downstream", "upstream", "absolute"]


def effective_priorities(graph: Graph, weights: Mapping[str, tuple[int, WeightRule]]) -> dict[str, int]:
    """Higher goes first. A relative that is reached by several paths counts once."""
    own = {task_id: weights[task_id][0] for task_id in graph.order}
    rules = {rule for _, rule in weights.values()}
    totals = {"absolute": own}
    if "downstream" in rules:
        totals["downstream"] = _with_relatives(own, graph.order[::-1], graph.downstream)
    if "upstream" in rules:
        totals["upstream"] = _with_relatives(own, graph.order, graph.upstream)
    return {task_id: totals[weights[task_id][1]][task_id] for task_id in graph.order}


def _with_relatives(own: Mapping[str, int], order: Iterable[str], edges: Mapping[str, Iterable[str]]) -> dict[str, int]:
    # A set of tasks is an integer with a bit for each. Weights are summed one binary digit at a time, by counting
    # the tasks in the set that have that digit.
    lowest = min(own.values())
    having_digit = [0] * (max(own.values()) - lowest).bit_length()
    reached: dict[str, int] = {}
    totals = {}
    for index, task_id in enumerate(order):
        bit = 1 << index
        tasks = reached[task_id] = reduce(or_, map(reached.__getitem__, edges[task_id]), bit)
        total = lowest * tasks.bit_count()
        for digit in range(len(having_digit)):
            if (own[task_id] - lowest) >> digit & 1:
                having_digit[digit] |= bit
            total += (tasks & having_digit[digit]).bit_count() << digit
        totals[task_id] = total
    return totals
