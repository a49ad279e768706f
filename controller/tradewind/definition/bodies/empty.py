"""`empty` and `latestOnly`, which do no work."""

from dataclasses import dataclass

from tradewind.definition.bodies.base import Success, TaskBody
from tradewind.scheduling.branching import branch_skips
from tradewind.scheduling.graph import Graph


@dataclass(frozen=True, slots=True)
class Empty(TaskBody):
    field = "empty"
    does_work = False


@dataclass(frozen=True, slots=True)
class LatestOnly(TaskBody):
    field = "latestOnly"
    does_work = False
    is_gate = True

    def skips(self, graph: Graph, task_id: str, success: Success) -> dict[str, str]:
        skipped = () if success.is_in_latest_run() else branch_skips(graph, task_id, None)
        return dict.fromkeys(skipped, f"{task_id} found that this is not the latest run")
