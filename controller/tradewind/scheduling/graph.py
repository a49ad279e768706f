"""A DAG's tasks and the edges between them."""

import heapq
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import or_
from typing import Literal

from tradewind.scheduling.errors import RuleError, did_you_mean, shown
from tradewind.scheduling.scopes import Scopes
from tradewind.scheduling.trigger_rules import TriggerRule

_MAX_SUGGESTIONS = 10  # each one looks at every id
_MAX_PATH_SHOWN = 20
_NO_TASKS: frozenset[str] = frozenset()  # shared, as most DAGs have no setup or teardown


@dataclass(frozen=True, slots=True)
class Node:
    id: str
    upstream: tuple[str, ...] = ()
    rule: TriggerRule = TriggerRule.ALL_SUCCESS  # a teardown has a rule of its own instead
    setup: bool = False
    teardown: bool = False  # of the setups directly upstream of it
    fails_run: bool = False  # whether a teardown counts towards the run's outcome


@dataclass(frozen=True, slots=True)
class GraphProblem:
    index: int  # of the node
    field: Literal["id", "dependsOn", "triggerRule", "teardown"]
    item: int | None  # the index within `dependsOn`
    message: str
    fix: str


class Graph:
    """Raises `RuleError` for the first thing that `find_problems` reports."""

    __slots__ = ("downstream", "leaves", "order", "position", "rule", "scopes", "setups", "teardowns", "upstream")

    def __init__(self, nodes: Iterable[Node]) -> None:
        declared = tuple(nodes)
        indexes = _indexes(declared)
        successors = _successors(declared, indexes)
        order = _sorted(declared, successors)
        if len(order) < len(declared) or len(indexes) < len(declared) or any(_misused_roles(declared)):
            problem = find_problems(declared)[0]
            raise RuleError(problem.message, problem.fix)

        ids = [node.id for node in declared]  # every edge shares these strings
        self.order: tuple[str, ...] = tuple(ids[index] for index in order)
        self.position: Mapping[str, int] = {task_id: place for place, task_id in enumerate(self.order)}
        self.rule: Mapping[str, TriggerRule] = {node.id: node.rule for node in declared}
        self.upstream: Mapping[str, tuple[str, ...]] = {
            node.id: tuple(ids[indexes[name]] for name in dict.fromkeys(node.upstream)) for node in declared
        }
        self.downstream: Mapping[str, tuple[str, ...]] = {
            task_id: tuple(ids[index] for index in targets) for task_id, targets in zip(ids, successors, strict=True)
        }
        self.setups = frozenset(node.id for node in declared if node.setup) or _NO_TASKS
        self.teardowns = frozenset(node.id for node in declared if node.teardown) or _NO_TASKS
        self.scopes = (
            Scopes(self.order, self.upstream, self.downstream, self.setups, self.teardowns) if self.setups else None
        )
        ignored = {node.id for node in declared if node.teardown and not node.fails_run}
        self.leaves = self._leaves(ignored) or self._leaves(set())  # the tasks that decide a run's outcome

    def descendants(self, ids: Iterable[str]) -> set[str]:
        """Every task downstream of any of these, at any distance."""
        return _reached(self.downstream, ids)

    def ancestors(self, ids: Iterable[str]) -> set[str]:
        """Every task upstream of any of these, at any distance."""
        return _reached(self.upstream, ids)

    def _leaves(self, ignored: set[str]) -> tuple[str, ...]:
        return tuple(name for name in self.order if name not in ignored and ignored.issuperset(self.downstream[name]))


def find_problems(nodes: Iterable[Node]) -> list[GraphProblem]:
    """Every bad id, upstream, setup and teardown, and one cycle for each knot of tasks, in declaration order."""
    declared = tuple(nodes)
    indexes = _indexes(declared)
    problems = [*_duplicates(declared, indexes), *_unknown_upstream(declared, indexes), *_cycles(declared, indexes)]
    return sorted([*problems, *_misused_roles(declared)], key=lambda problem: problem.index)


def _reached(edges: Mapping[str, Sequence[str]], ids: Iterable[str]) -> set[str]:
    found: set[str] = set()
    stack = list(ids)
    while stack:
        for relative in edges[stack.pop()]:
            if relative not in found:
                found.add(relative)
                stack.append(relative)
    return found


def _indexes(nodes: Sequence[Node]) -> dict[str, int]:
    indexes: dict[str, int] = {}
    for index, node in enumerate(nodes):
        indexes.setdefault(node.id, index)
    return indexes


def _successors(nodes: Sequence[Node], indexes: Mapping[str, int]) -> list[list[int]]:
    successors: list[list[int]] = [[] for _ in nodes]
    for index, node in enumerate(nodes):
        for name in indexes.keys() & node.upstream:
            successors[indexes[name]].append(index)
    return successors


def _sorted(nodes: Sequence[Node], successors: Sequence[Sequence[int]]) -> list[int]:
    """Topological order, without the nodes that wait on a cycle or an unknown id."""
    waiting = [len(set(node.upstream)) for node in nodes]
    ready = [index for index, count in enumerate(waiting) if not count]
    order = []
    while ready:
        order.append(heapq.heappop(ready))
        for target in successors[order[-1]]:
            waiting[target] -= 1
            if not waiting[target]:
                heapq.heappush(ready, target)
    return order


def _duplicates(nodes: Sequence[Node], indexes: Mapping[str, int]) -> Iterator[GraphProblem]:
    for index, node in enumerate(nodes):
        if indexes[node.id] != index:
            yield GraphProblem(index, "id", None, f"duplicate task id {shown(node.id)}", "give each task its own id")


def _unknown_upstream(nodes: Sequence[Node], indexes: Mapping[str, int]) -> Iterator[GraphProblem]:
    suggestions = _MAX_SUGGESTIONS
    for index, node in enumerate(nodes):
        for item, name in enumerate(node.upstream):
            if name in indexes:
                continue
            suggestions -= 1
            others = (task_id for task_id in indexes if task_id != node.id)
            suggestion = did_you_mean(name, others) if suggestions >= 0 else None
            message = f"task {shown(node.id)} depends on unknown task {shown(name)}"
            yield GraphProblem(index, "dependsOn", item, message, suggestion or "add that task, or remove it here")


def _misused_roles(nodes: Sequence[Node]) -> Iterator[GraphProblem]:
    setups = {node.id for node in nodes if node.setup}
    for index, node in enumerate(nodes):
        if node.setup and node.teardown:
            message = f"task {shown(node.id)} is both a setup and a teardown"
            yield GraphProblem(index, "teardown", None, message, "keep one of the two, or split the task")
        if node.teardown:
            continue
        if node.fails_run:
            message = f"task {shown(node.id)} is set to fail the run as a teardown, but is not one"
            yield GraphProblem(index, "teardown", None, message, "make it a teardown, or remove that setting")
        if node.rule != TriggerRule.ALL_SUCCESS and (followed := setups.intersection(node.upstream)):
            message = f"task {shown(node.id)} follows setup task {shown(min(followed))} with trigger rule {node.rule}"
            yield GraphProblem(index, "triggerRule", None, message, "use all_success, or put a task between them")


def _cycles(nodes: Sequence[Node], indexes: Mapping[str, int]) -> Iterator[GraphProblem]:
    for cycle in find_cycles(_successors(nodes, indexes)):
        path = [nodes[index].id for index in cycle]
        item = nodes[cycle[0]].upstream.index(path[-2])
        fix = f"remove one of these dependencies, such as that of {shown(path[0])} on {shown(path[-2])}"
        if len(path) > _MAX_PATH_SHOWN:
            path[_MAX_PATH_SHOWN - 3 : -2] = [f"({len(path) - _MAX_PATH_SHOWN + 1} more)"]
        yield GraphProblem(cycle[0], "dependsOn", item, f"the tasks form a cycle: {' -> '.join(path)}", fix)


def select_tasks(graph: Graph, pattern_matches: Callable[[str], bool], *, upstream: bool, downstream: bool) -> set[str]:
    """As in Airflow, a task brings the setups whose scope it is in, and a setup brings its teardowns."""
    matched = set(filter(pattern_matches, graph.order))
    below = graph.descendants(matched) if downstream else set()
    above = graph.ancestors(matched) if upstream else set()
    work = (matched | below) - graph.setups - graph.teardowns
    setups = graph.setups & (matched | above)
    if graph.scopes:
        setups |= graph.scopes.setups_of(work)
    teardowns = {child for setup in setups for child in graph.downstream[setup] if child in graph.teardowns}
    return matched | below | above | setups | teardowns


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


def find_cycles(successors: Sequence[Sequence[int]]) -> list[list[int]]:
    """For each set of nodes that all reach each other, the shortest path from its lowest node back to it."""
    paths = (_way_back(successors, component) for component in _components(successors))
    return sorted(path for path in paths if path)


def _components(successors: Sequence[Sequence[int]]) -> Iterator[set[int]]:
    """Kosaraju's strongly connected components."""
    predecessors: list[list[int]] = [[] for _ in successors]
    for node, targets in enumerate(successors):
        for target in targets:
            predecessors[target].append(node)
    seen: set[int] = set()
    finished = [node for root in range(len(successors)) for node in _postorder(successors, root, seen)]
    seen.clear()
    for root in reversed(finished):
        if component := set(_postorder(predecessors, root, seen)):
            yield component


def _postorder(edges: Sequence[Sequence[int]], root: int, seen: set[int]) -> Iterator[int]:
    if root in seen:
        return
    seen.add(root)
    stack = [(root, iter(edges[root]))]
    while stack:
        for target in stack[-1][1]:
            if target not in seen:
                seen.add(target)
                stack.append((target, iter(edges[target])))
                break
        else:
            yield stack.pop()[0]


def _way_back(successors: Sequence[Sequence[int]], component: set[int]) -> list[int]:
    start = min(component)
    came_from: dict[int, int] = {}
    queue = deque([start])
    while queue and start not in came_from:
        node = queue.popleft()
        for target in successors[node]:
            if target in component and target not in came_from:
                came_from[target] = node
                queue.append(target)
    if start not in came_from:
        return []
    path = [start, came_from[start]]
    while path[-1] != start:
        path.append(came_from[path[-1]])
    return path[::-1]
