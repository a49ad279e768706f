"""The engine's whole state, and what one turn has decided so far.

Only the engine's loop changes it. Handlers do no I/O: they save records, set timers and ask for effects, which take
place after the commit.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial

from tradewind.definition.model import Dag
from tradewind.engine.dataset_catalog import DatasetCatalog, Name
from tradewind.engine.live import LiveAttempt, LiveDag, LiveRun, Request
from tradewind.engine.resource import Key, Resource
from tradewind.engine.timers import Timers
from tradewind.notify.notice import Channel, Notification
from tradewind.store.changes import Changes
from tradewind.store.records import DagRecord, DatasetEventRecord, FreshnessMissRecord, SlaRecord
from tradewind.vault.keyring import KeyRing
from tradewind.vault.vault import Vault


@dataclass(slots=True)
class Effects:
    launches: list[LiveAttempt] = field(default_factory=list)
    conf_checks: list[tuple[Request, Dag]] = field(default_factory=list)
    stops: list[LiveAttempt] = field(default_factory=list)
    releases: list[str] = field(default_factory=list)
    notifications: list[Notification] = field(default_factory=list)
    settled: list[LiveRun] = field(default_factory=list)
    changed: dict[Key, Request | None] = field(default_factory=dict)  # resources whose status may differ
    prompt: bool = False  # someone waits to see this

    @property
    def urgent(self) -> bool:
        return self.prompt or bool(self.launches or self.conf_checks or self.stops or self.notifications)


class World:
    def __init__(self, now: datetime, keyring: KeyRing, *, follows_schedules: bool) -> None:
        self.now = now
        self.keyring = keyring
        self.follows_schedules = follows_schedules
        self.channels: frozenset[Channel] = frozenset()  # that have a sender

        self.resources: dict[Key, Resource] = {}  # DAGs, Datasets, Variables and Connections
        self.vault = Vault(keyring)
        self.dags: dict[Name, LiveDag] = {}
        self.deleted_dags: dict[Name, DagRecord] = {}
        self.claims: dict[Name, dict[str, Resource]] = {}  # the DAG resources that want each DAG id
        self.requests: dict[Key, Request] = {}
        self.unmet_requests: dict[Name, dict[Request, None]] = {}  # by the DAG that they wait for
        self.attempts: dict[str, LiveAttempt] = {}

        self.datasets = DatasetCatalog()
        self.latest_events: dict[Name, DatasetEventRecord] = {}
        self.stale_datasets: dict[Name, FreshnessMissRecord] = {}
        self.loops: dict[Name, tuple[Name, ...]] = {}

        # There is one writer, so ids need no round trip.
        self.last_run_id = 0
        self.last_event_id = 0

        self.timers = Timers()
        self.awake: dict[LiveDag, None] = {}  # DAGs that may be able to move, in turn
        self.untold_misses: dict[LiveDag, list[tuple[LiveRun, SlaRecord]]] = {}  # of this turn
        self.changes = Changes()
        self.effects = Effects()
        self.on_progress: Callable[[LiveRun, object], None] = lambda run, record: None  # for a live display

    def wake(self, dag: LiveDag) -> None:
        self.awake[dag] = None

    def wake_at(self, dag: LiveDag, purpose: object, at: datetime | None) -> None:
        self.timers.set((dag, purpose), at, partial(self.wake, dag))

    def review(self, run: LiveRun) -> None:
        """Something in the run has ended, so the run itself may have."""
        run.dag.to_review[run] = None
        self.wake(run.dag)

    def show(self, key: Key) -> None:
        self.effects.changed[key] = None

    def show_dag(self, dag: LiveDag) -> None:
        if dag.record.resource:
            self.show(Key("DAG", dag.record.namespace, dag.record.resource))

    def show_request(self, request: Request | None) -> None:
        if request:
            self.effects.changed[request.key] = request

    def save_dag(self, dag: LiveDag) -> None:
        self.changes.save(dag.record)
        self.show_dag(dag)

    def save_in(self, run: LiveRun, record: object) -> None:
        self.changes.save(record)
        self.show_request(run.request)
        self.on_progress(run, record)
