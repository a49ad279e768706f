"""A DAG's tasks as a tree of groups, which the graph folds too, and the grid of runs by those tasks."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import lru_cache
from itertools import accumulate

from tradewind.definition.model import Dag
from tradewind.scheduling.states import TaskState
from tradewind.store.history.overviews import States, states_of
from tradewind.store.records import RunRecord

MOST_TASKS_UNFOLDED = 60

# A group shows the first of these that any of its tasks has.
PRECEDENCE = (
    *(TaskState.FAILED, TaskState.UP_FOR_RETRY, TaskState.RUNNING, TaskState.UPSTREAM_FAILED, TaskState.QUEUED),
    *(TaskState.SCHEDULED, TaskState.DEFERRED, TaskState.UP_FOR_RESCHEDULE, None),
    *(TaskState.SUCCESS, TaskState.SKIPPED, TaskState.REMOVED),
)


@dataclass(slots=True, eq=False)
class Group:
    path: str
    members: list["Group | str"] = field(default_factory=list)
    task_ids: list[str] = field(default_factory=list)  # with those of nested groups

    @property
    def name(self) -> str:
        return self.path.rpartition(".")[2]

    def state(self, states: Mapping[str, TaskState]) -> TaskState | None:
        present = set(map(states.get, self.task_ids))
        return next(state for state in PRECEDENCE if state in present)


@dataclass(frozen=True, slots=True)
class Folding:
    """The groups of a small DAG start open, and those of a large one closed."""

    starts_open: bool
    flipped: Collection[str]

    @classmethod
    def of(cls, dag: Dag, flipped: Collection[str]) -> "Folding":
        return cls(len(dag.tasks) <= MOST_TASKS_UNFOLDED, flipped)

    def is_open(self, group: Group) -> bool:
        return self.starts_open != (group.path in self.flipped)

    def flipping(self, group: Group) -> list[str]:
        return sorted(set(self.flipped) ^ {group.path})


@dataclass(frozen=True, slots=True)
class Row:
    depth: int
    task_id: str = ""
    group: Group | None = None


@lru_cache(maxsize=16)
def tree(dag: Dag) -> Group:
    groups = {"": Group("")}
    for task_id in dag.graph.order:
        parent, path = groups[""], dag.tasks[task_id].group
        for each in accumulate(path.split(".") if path else (), "{}.{}".format):
            if each not in groups:
                groups[each] = Group(each)
                parent.members.append(groups[each])
            parent = groups[each]
            parent.task_ids.append(task_id)
        parent.members.append(task_id)
    return groups[""]


def rows(group: Group, folding: Folding, depth: int = 0) -> Iterator[Row]:
    for member in group.members:
        if isinstance(member, str):
            yield Row(depth, member)
        else:
            yield Row(depth, group=member)
            if folding.is_open(member):
                yield from rows(member, folding, depth + 1)


def matching(dag: Dag, search: str) -> Sequence[str]:
    """The tasks whose id or group holds the text, in the graph's order."""
    if not (wanted := search.strip().casefold()):
        return dag.graph.order
    return [each for each in dag.graph.order if wanted in f"{dag.tasks[each].group or ''}.{each}".casefold()]


_TROUBLED = (TaskState.FAILED, TaskState.UP_FOR_RETRY)


@dataclass(frozen=True, slots=True)
class Column:
    run: RunRecord
    states: States
    height: float  # its duration, as a share of the longest
    new_version: bool


@dataclass(frozen=True, slots=True)
class Grid:
    columns: list[Column]
    rows: list[Row]


def grid(
    dag: Dag,
    runs: Sequence[RunRecord],
    listed: Sequence[tuple[int, TaskState, str]],
    folding: Folding,
    now: datetime,
    *,
    search: str,
    only_failed: bool,
) -> Grid:
    """`runs` come oldest first. Tasks that only earlier versions had go last."""
    states = states_of(listed)
    seconds = [((run.ended_at or now) - run.started_at).total_seconds() if run.started_at else 0 for run in runs]
    longest = max(seconds, default=0) or 1
    columns = [
        Column(run, states[run.id], seconds[place] / longest, place > 0 and run.version != runs[place - 1].version)
        for place, run in enumerate(runs)
    ]
    former = sorted({task_id for each in states.values() for task_id in each.keys() - dag.tasks.keys()})
    if not (search or only_failed):
        return Grid(columns, [*rows(tree(dag), folding), *(Row(0, task_id) for task_id in former)])
    chosen = [*matching(dag, search), *(task_id for task_id in former if search.casefold() in task_id.casefold())]
    if only_failed:
        failed = {task_id for _, state, task_ids in listed if state in _TROUBLED for task_id in task_ids.split()}
        chosen = [task_id for task_id in chosen if task_id in failed]
    return Grid(columns, [Row(0, task_id) for task_id in chosen])
