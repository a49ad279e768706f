"""One run's way through its graph: what each finished task lets run, and what it rules out."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from types import MappingProxyType

from tradewind.scheduling.graph import Graph
from tradewind.scheduling.states import FINISHED, RunState, TaskState
from tradewind.scheduling.trigger_rules import Tally, evaluate

_NO_SKIPS: Mapping[str, str] = MappingProxyType({})


@dataclass(frozen=True, slots=True)
class Decision:
    task_id: str
    state: TaskState  # SCHEDULED, SKIPPED or UPSTREAM_FAILED
    reason: str


class Progress:
    """A decision counts as applied as soon as it is returned. Only a skip revises one: see `finish`."""

    __slots__ = ("_graph", "_states", "_tallies", "_unfinished")

    def __init__(self, graph: Graph, states: Mapping[str, TaskState | None]) -> None:
        self._graph = graph
        self._states = {task_id: state for task_id in graph.order if (state := states.get(task_id))}
        self._tallies: dict[str, Tally] = {}  # only for undecided tasks, and made when first needed
        self._unfinished = len(graph.order)
        self._count([task_id for task_id, state in self._states.items() if state in FINISHED])

    def start(self) -> list[Decision]:
        """All that follows from the present states."""
        return self._cascade([task_id for task_id in self._graph.order if task_id not in self._states])

    def finish(self, task_id: str, state: TaskState, skips: Mapping[str, str] = _NO_SKIPS) -> list[Decision]:
        """All that follows from a task's end.

        `skips` maps tasks to reasons, and binds those that were never scheduled. As in Airflow, that includes
        one already `upstream_failed`: a task that was not chosen is skipped, whichever upstream task ended first.
        """
        if state not in FINISHED:
            raise ValueError(f"{state} is not a finished state")
        if self._states.get(task_id) in FINISHED:
            return []
        self._states[task_id] = state
        self._tallies.pop(task_id, None)
        skipped = [name for name in skips if self._states.get(name) in (None, TaskState.UPSTREAM_FAILED)]
        for name in skipped:
            if name in self._states:
                self._uncount(name)
        decisions = [self._decide(name, TaskState.SKIPPED, skips[name]) for name in skipped]
        return decisions + self._cascade(self._count([task_id, *skipped]))

    @property
    def outcome(self) -> RunState | None:
        """None until every task has finished. Then only the leaves count."""
        if self._unfinished:
            return None
        failed = any(self._states[leaf] in (TaskState.FAILED, TaskState.UPSTREAM_FAILED) for leaf in self._graph.leaves)
        return RunState.FAILED if failed else RunState.SUCCESS

    def _cascade(self, candidates: list[str]) -> list[Decision]:
        # In waves, like Airflow's scheduler passes: tasks ruled out together are all counted before any task
        # below them is judged, so the order of declaration never changes a verdict.
        decisions = []
        while candidates:
            ruled_out = []
            for task_id in candidates:
                tally = self._tallies.get(task_id) or Tally(len(self._graph.upstream[task_id]))
                verdict = evaluate(self._graph.rule[task_id], tally)
                if verdict.state is not None:
                    decisions.append(self._decide(task_id, verdict.state, verdict.reason))
                    if verdict.state in FINISHED:
                        ruled_out.append(task_id)
            candidates = self._count(ruled_out)
        return decisions

    def _decide(self, task_id: str, state: TaskState, reason: str) -> Decision:
        self._states[task_id] = state
        self._tallies.pop(task_id, None)
        return Decision(task_id, state, reason)

    def _count(self, finished: Iterable[str]) -> list[str]:
        """Add newly finished tasks to their undecided children's tallies, and return those children."""
        touched = set()
        for task_id in finished:
            self._unfinished -= 1
            for child in self._graph.downstream[task_id]:
                if child not in self._states:
                    if child not in self._tallies:
                        self._tallies[child] = Tally(len(self._graph.upstream[child]))
                    self._tallies[child].add(task_id, self._states[task_id])
                    touched.add(child)
        return sorted(touched, key=self._graph.position.__getitem__)

    def _uncount(self, task_id: str) -> None:
        self._unfinished += 1
        for child in self._graph.downstream[task_id]:
            if child in self._tallies:
                self._tallies[child].remove(task_id, self._states[task_id])
