"""What takes the place of a stored DAG version that cannot be read, so that the failure stays with its DAG."""

import logging
from contextlib import suppress
from dataclasses import dataclass, fields
from typing import Any

import orjson

from tradewind.definition.compile import restore_dag
from tradewind.definition.model import Dag
from tradewind.definition.problems import Invalid

log = logging.getLogger(__name__)

# If a user reopens a run on this version, it fails and says so, rather than succeed with nothing done.
_SCRIPT = "echo This version of the DAG cannot be read, so clear the run; exit 1"


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class StandIn(Dag):
    problem: str


def restore_or_stand_in(dag_id: str, version: str, source: bytes, stored_format: int) -> Dag:
    try:
        return restore_dag(dag_id, source, stored_format)
    except Exception as error:
        cause = error.problems[0] if isinstance(error, Invalid) else type(error).__name__
        problem = f"its stored version {version} cannot be read ({cause})"
        log.exception("the DAG %s: %s", dag_id, problem)
    dag = restore_dag(dag_id, orjson.dumps({"tasks": [{"id": "unknown", "bash": _SCRIPT}]}))
    with suppress(Exception):  # as far as it can be read: tasks, to be cleared by; datasets, so no event passes it by
        spec = orjson.loads(source)
        tasks = {"tasks": [{"id": task["id"], "bash": _SCRIPT} for task in spec["tasks"]]}
        dag = restore_dag(dag_id, orjson.dumps(tasks))
        triggers = {name: spec[name] for name in ("datasets", "schedule", "timezone") if name in spec}
        dag = restore_dag(dag_id, orjson.dumps(tasks | triggers))
    parts: dict[str, Any] = {field.name: getattr(dag, field.name) for field in fields(dag)}
    parts.update(version=version, source=source)
    return StandIn(**parts, problem=problem)
