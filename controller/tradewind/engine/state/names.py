"""Kubernetes names for runs and attempts: readable, and the same whichever controller works them out."""

import hashlib
import re
from datetime import datetime

from tradewind.store.records import RunRecord, TaskRecord

_LONGEST = 63  # a Pod's name is also its host name


def attempt_name(run: RunRecord, task: TaskRecord) -> str:
    """Two attempts that shared a name would share a Pod and a log, so the digest is long."""
    identity = (run.namespace, run.dag_id, run.run_id, run.created_at, task.task_id, task.map_index, task.attempts)
    return _name(f"{run.dag_id[:24]}-{task.task_id}", _digest(identity)[:16])


def mirror_name(dag_id: str, run_id: str, logical_date: datetime) -> str:
    return _name(dag_id, f"{logical_date:%Y%m%d-%H%M}-{_digest((dag_id, run_id))[:8]}")


def _digest(identity: tuple[object, ...]) -> str:
    return hashlib.sha256("\0".join(map(str, identity)).encode()).hexdigest()


def _name(words: str, suffix: str) -> str:
    stem = re.sub(r"[^a-z0-9]+", "-", words.lower())[: _LONGEST - len(suffix) - 1].strip("-")
    return f"{stem or 'task'}-{suffix}"
