"""Which of a namespace's DAGs need a person, and which match a search."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from itertools import compress, islice

from tradewind.engine.session import Session
from tradewind.engine.state.live import LiveAttempt, LiveDag
from tradewind.scheduling.states import RunState, TaskState
from tradewind.store.records import UNMAPPED
from tradewind.waiting import paced

KINDS = ("failed", "late", "invalid", "stuck", "approval")  # the most pressing first
QUEUED_TASK_STUCK_AFTER, DUE_RUN_STUCK_AFTER = timedelta(minutes=2), timedelta(minutes=15)

_MOST_TAGS = 30


@dataclass(frozen=True, slots=True)
class Trouble:
    kind: str
    dag_id: str | None
    text: str
    since: datetime | None = None
    run_id: str | None = None
    task_id: str | None = None
    map_index: int = UNMAPPED
    source: str = ""  # of what is invalid


@dataclass(slots=True)
class Survey:
    dags: list[str] = field(default_factory=list)  # the ids of those that match, sorted
    troubles: list[Trouble] = field(default_factory=list)  # one of a kind for each DAG
    counts: Counter[str] = field(default_factory=Counter)  # under each filter
    tags: list[str] = field(default_factory=list)  # the commonest
    stale_at: datetime | None = None  # when something will count as stuck, if nothing changes
    total: int = 0


async def survey(session: Session, invalid: Iterable[Trouble], *, search: str, tag: str, show: str) -> Survey:
    now, words, namespace = session.now(), search.casefold().split(), session.namespace
    found, tags, seen = Survey(), Counter[str](), list(invalid)
    groups: dict[str, list[str]] = {name: [] for name in ("", "running", "paused", *KINDS)}
    async with session.reading() as world:
        async for dag in paced([dag for name, dag in world.dags.items() if name[0] == namespace]):
            found.total += 1
            tags.update(dag.definition.tags)
            if (not tag or tag in dag.definition.tags) and (not words or _matches(dag, words)):
                seen += _of_dag(dag)
                for group in compress(("", "running", "paused"), (True, dag.active, dag.record.paused)):
                    groups[group].append(dag.record.dag_id)
        async for attempt in paced(list(world.attempts.values())):
            seen += _of_attempt(attempt) if attempt.task.run.record.namespace == namespace else ()

    found.tags, by_id = sorted({name for name, _ in tags.most_common(_MOST_TAGS)} | {tag} - {""}), set(groups[""])
    first: dict[tuple[str, str], Trouble] = {}
    async for trouble in paced(seen):
        if trouble.dag_id not in by_id and (words or tag):
            continue
        if trouble.kind == "stuck" and trouble.since and trouble.since > now:
            found.stale_at = min(found.stale_at or trouble.since, trouble.since)
        else:
            first.setdefault((trouble.kind, trouble.dag_id or trouble.source), trouble)
    found.troubles = sorted(first.values(), key=lambda each: (KINDS.index(each.kind), now - (each.since or now)))

    for trouble in found.troubles:
        groups[trouble.kind].append(trouble.dag_id or "")
    found.counts.update({name: len(members) for name, members in groups.items()})
    found.dags = [dag_id for dag_id in sorted(groups.get(show, ()), key=str.casefold) if dag_id in by_id]
    return found


def _matches(dag: LiveDag, words: Sequence[str]) -> bool:
    spec = dag.definition
    text = " ".join((spec.dag_id, spec.description or "", spec.owner or "", *spec.tags)).casefold()
    return all(word in text for word in words)


def _of_dag(dag: LiveDag) -> Iterator[Trouble]:
    """What is stuck has the time from which it counts as that, which may be still to come."""
    dag_id, summary = dag.record.dag_id, dag.record.summary
    last, miss = summary.last_run, summary.last_sla_miss
    if last and not dag.record.paused:  # to pause a DAG is to have seen its trouble
        again = dag.runs.get(last.run_id)
        if last.state is RunState.FAILED and not (again and not again.finished):
            yield Trouble("failed", dag_id, "its last run failed", last.dates[1], last.run_id)
    if miss and ((last and last.run_id == miss[0] and not dag.record.paused) or miss[0] in dag.runs):
        yield Trouble("late", dag_id, f"{miss[1]} missed its SLA", miss[2], miss[0], miss[1])
    if gap := summary.history_gap:
        yield Trouble("stuck", dag_id, gap)
    for run in islice(dag.queued, 1):
        if due := run.record.due_at:
            text = "a run that is due has not started"
            yield Trouble(
                "stuck", dag_id, text, max(due, run.record.created_at) + DUE_RUN_STUCK_AFTER, run.record.run_id
            )
    for held in dag.held.values():
        for task in islice(held, 1):
            if (before := dag.looking_back.get(task.run)) and before.finished:
                text = f"{task.spec.id} depends on the past, and is held by the run {before.record.run_id}"
                yield Trouble("stuck", dag_id, text, before.record.ended_at, task.run.record.run_id, task.spec.id)


def _of_attempt(attempt: LiveAttempt) -> Iterator[Trouble]:
    record, run = attempt.record, attempt.task.run.record
    place = (run.run_id, record.task_id, record.map_index)
    if record.ended_at:
        return
    if record.wait and record.wait.kind == "approval":
        yield Trouble("approval", run.dag_id, record.wait.message or "it waits for a person", record.queued_at, *place)
    elif record.state is TaskState.QUEUED:
        text = f"{attempt.task.label} cannot start: {attempt.waiting_for or 'its Pod is still starting'}"
        yield Trouble("stuck", run.dag_id, text, record.queued_at + QUEUED_TASK_STUCK_AFTER, *place)
