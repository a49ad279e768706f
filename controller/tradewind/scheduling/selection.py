"""The tasks that a clear or a backfill takes, given those that the user named."""

from collections.abc import Callable

from tradewind.scheduling.graph import Graph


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
