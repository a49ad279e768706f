"""Faults of Tradewind's own. One may leave a step half done, so its turn is discarded and a new engine starts.

What causes a fault twice is stalled: set aside for a while, so that all else goes on.
"""

import inspect
import logging
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta

from tradewind.definition.dataset_catalog import Name
from tradewind.engine.resource import Key, Resource
from tradewind.engine.state.live import LiveAttempt, LiveBackfill, LiveDag, LiveRun, LiveTask, Request
from tradewind.engine.state.world import World
from tradewind.resources.kinds import KINDS, RULE_KINDS
from tradewind.store.database import is_outage
from tradewind.store.records import AttemptRecord, SlaRecord, TaskRecord

log = logging.getLogger(__name__)

STALL = timedelta(minutes=10)
_RECURS_WITHIN = 3 * STALL


class Restart(Exception):
    """The engine has stopped, and its host is to start another from the store. The text says why."""


@dataclass(frozen=True, slots=True)
class Stall:
    reason: str
    until: datetime


class Faults:
    """Kept by the host, since it outlives each engine. The key of a DAG holds its id, and not its resource's name."""

    def __init__(self) -> None:
        self._last: dict[Key, datetime] = {}
        self._stalls: dict[Key, Stall] = {}

    def stalls(self, now: datetime) -> dict[Key, Stall]:
        self._stalls = {key: stall for key, stall in self._stalls.items() if stall.until > now}
        return dict(self._stalls)

    def lift(self, key: Key) -> None:
        self._stalls.pop(key, None)

    def blame(self, error: Exception, world: World) -> Key | None:
        """Note a fault against the innermost DAG or resource that the failed step had in hand and that still runs."""
        suspects = (_subject(argument, world) for argument in _arguments(error))
        key = next((key for key in suspects if key and key not in self._stalls), None)
        if key and key in self._last and world.now - self._last[key] < _RECURS_WITHIN:
            until = world.now + STALL
            reason = (
                f"Tradewind keeps failing on it with {type(error).__name__}, as the controller's log shows; "
                f"it is tried again when it is edited, or at {until.isoformat(timespec='seconds')}"
            )
            self._stalls[key] = Stall(reason, until)
        if key:
            self._last[key] = world.now
        return key


@contextmanager
def contained(what: str) -> Iterator[None]:
    """Only for work that changes nothing that is stored, and so cannot leave half a step."""
    try:
        yield
    except Exception as error:
        if is_outage(error):
            raise
        log.exception("failed on %s", what)


def _arguments(error: Exception) -> Iterator[object]:
    """Of the calls that failed, innermost first. Reading the traceback spares every step from naming its DAG."""
    for frame, _ in reversed(list(traceback.walk_tb(error.__traceback__))):
        call = inspect.getargvalues(frame)
        yield from (call.locals.get(name) for name in call.args)


def _subject(argument: object, world: World) -> Key | None:
    match argument:
        case Resource(key=key) | Request(key=key, run=None) if key.kind != "DAG":
            return key if key.kind in KINDS and key.kind not in RULE_KINDS else None
    return Key("DAG", *ident) if (ident := _dag_of(argument, world)) else None


def _dag_of(argument: object, world: World) -> Name | None:
    match argument:
        case LiveDag(ident=ident) | LiveBackfill(ident=ident):
            return ident
        case LiveRun(dag=owner) | LiveTask(run=owner) | LiveAttempt(task=owner) | Request(run=owner):
            return _dag_of(owner, world)
        case Resource(key=key, dag_id=dag_id):
            return key.namespace, dag_id
        case TaskRecord(run=run_id) | AttemptRecord(run=run_id) | SlaRecord(run=run_id):
            runs = (run for dag in world.dags.values() for run in dag.runs.values())
            return next((run.dag.ident for run in runs if run.record.id == run_id), None)
        case object(namespace=str(namespace), dag_id=str(dag_id)) if dag_id:  # as most other rows have
            return namespace, dag_id
    return None
