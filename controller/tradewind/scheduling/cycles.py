"""Cycles in a directed graph, in linear time and without recursion."""

from collections import deque
from collections.abc import Iterator, Sequence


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
