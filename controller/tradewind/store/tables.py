"""The schema. Its unique constraints are what makes "never twice" hold through any crash."""

from typing import Any

from sqlalchemy import BigInteger, Boolean, Column, Index, Integer, LargeBinary, MetaData, Table, Text, text

from tradewind.notify.notice import Delivery, Destination, Notice, Notification
from tradewind.scheduling.states import RunState, RunType, TaskState
from tradewind.scheduling.verdicts import Verdict
from tradewind.store import records
from tradewind.store.columns import Choice, Document, Instant, Prose

metadata = MetaData()


def _key(name: str, kind: Any) -> Column[Any]:
    return Column(name, kind, primary_key=True, autoincrement=False)


def _required(name: str, kind: Any) -> Column[Any]:
    return Column(name, kind, nullable=False)


def _partial(name: str, *columns: str, where: str, unique: bool = False) -> Index:
    return Index(name, *columns, unique=unique, postgresql_where=text(where), sqlite_where=text(where))


dag = Table(
    "dag",
    metadata,
    _key("namespace", Text),
    _key("dag_id", Text),
    Column("resource", Text),
    _required("generation", BigInteger),
    _required("version", Text),
    _required("applied_at", Instant),
    _required("live_since", Instant),
    _required("paused", Boolean),
    _required("paused_by_user", Boolean),
    Column("backfilled_until", Instant),
    Column("cursor_start", Instant),
    Column("cursor_end", Instant),
    _required("summary", Document(records.DagSummary)),
    Index("dag_by_version", "version"),
)

dag_version = Table(
    "dag_version",
    metadata,
    _key("version", Text),
    _required("source", LargeBinary),
    Column("format", Integer, nullable=False, server_default="1"),
)

passed_over = Table(
    "passed_over",
    metadata,
    _key("namespace", Text),
    _key("dag_id", Text),
    _key("first_logical_date", Instant),
    _required("last_logical_date", Instant),
    _required("reason", Prose),
    _required("recorded_at", Instant),
)

run = Table(
    "run",
    metadata,
    _key("id", BigInteger),
    _required("namespace", Text),
    _required("dag_id", Text),
    _required("run_id", Text),
    _required("run_type", Choice(RunType)),
    _required("version", Text),
    _required("resource", Text),
    _required("mirrored", Boolean),
    _required("logical_date", Instant),
    _required("interval_start", Instant),
    _required("interval_end", Instant),
    _required("conf", Document(dict[str, Any])),
    _required("created_at", Instant),
    Column("due_at", Instant),
    Column("partition_key", Text),
    Column("partition_date", Instant),
    _required("state", Choice(RunState)),
    _required("reason", Prose),
    Column("started_at", Instant),
    Column("ended_at", Instant),
    Column("deadline", Instant),
    _required("cut_short", Boolean),
    _required("reopened", Boolean),
    _required("emits_events", Boolean),
    Column("backfill", Text),
    Column("only_tasks", Document(list[str])),
    _required("settled", Boolean),
    _required("purged", Boolean),
    Index("run_by_run_id", "namespace", "dag_id", "run_id", unique=True),
    Index("run_by_date", "namespace", "dag_id", "logical_date", "id"),
    _partial(
        "run_by_interval",
        "namespace",
        "dag_id",
        "logical_date",
        where="run_type IN ('scheduled', 'backfill')",
        unique=True,
    ),
    Index("run_by_namespace", "namespace", "id"),
    Index("run_by_version", "version"),
    _partial("run_to_purge", "ended_at", where="settled AND NOT purged"),
    _partial("run_reopened", "id", where="reopened AND settled AND NOT purged"),
    _partial("run_unsettled", "id", where="NOT settled"),
)

task_instance = Table(
    "task_instance",
    metadata,
    _key("run", BigInteger),
    _key("task_id", Text),
    _key("map_index", Integer),
    Column("state", Choice(TaskState)),
    _required("reason", Prose),
    _required("try_number", Integer),
    _required("attempts", Integer),
    _required("disruptions", Integer),
    _required("cleared_tries", Integer),
    Column("first_started_at", Instant),
    _required("resumes_try", Boolean),
    Column("ended_by", Choice(records.EndedBy)),
    Column("started_at", Instant),
    Column("ended_at", Instant),
    Column("retry_at", Instant),
    Column("result", Text),
    Column("result_form", Choice(records.ResultForm)),
    Column("outlet_events", Document(dict[str, records.OutletEvent])),
    Column("deferral", Document(records.Deferral)),
    Column("cause", Document(dict[str, Any])),
    Column("width", Integer),
    Column("expansion", Document(dict[str, list[Any]])),
    _partial("task_instance_encrypted", "run", "task_id", "map_index", where="result_form = 'encrypted'"),
)

attempt = Table(
    "attempt",
    metadata,
    _key("run", BigInteger),
    _key("task_id", Text),
    _key("map_index", Integer),
    _key("number", Integer),
    _required("name", Text),
    _required("try_number", Integer),
    _required("queued_at", Instant),
    Column("deadline", Instant),
    _required("state", Choice(TaskState)),
    _required("reason", Prose),
    _required("created", Boolean),
    Column("started_at", Instant),
    Column("ended_at", Instant),
    Column("exit_code", Integer),
    Column("stopped_at", Instant),
    Column("stop_verdict", Document(Verdict)),
    _required("abandoned", Boolean),
    Column("wait", Document(records.WaitTarget)),
    Column("outcome", Document(Verdict)),
    Column("connections", Document(list[str])),
    Column("secrets", Text),
    Column("log_size", BigInteger),
)

log_chunk = Table(
    "log_chunk",
    metadata,
    _key("attempt", Text),
    _key("position", BigInteger),
    _required("size", Integer),
    _required("stored_size", Integer),
    _required("written_at", Instant),
    Column("cursor", Text),
    _required("data", LargeBinary),
    Index("log_chunk_by_age", "written_at"),
)

# One row. `store/log_space.py` changes it in the same transaction as `log_chunk`.
log_space = Table("log_space", metadata, _key("id", Integer), _required("used", BigInteger))

sla = Table(
    "sla",
    metadata,
    _key("run", BigInteger),
    _key("task_id", Text),
    _required("deadline", Instant),
    Column("missed_at", Instant),
    _partial("sla_by_miss", "missed_at", where="missed_at IS NOT NULL"),
)

dataset_event = Table(
    "dataset_event",
    metadata,
    _key("id", BigInteger),
    _required("namespace", Text),
    _required("uri", Text),
    _required("at", Instant),
    _required("dag_id", Text),
    _required("run_id", Text),
    _required("task_id", Text),
    _required("logical_date", Instant),
    _required("interval_start", Instant),
    _required("interval_end", Instant),
    Column("extra", Document(dict[str, Any])),
    Column("partition_key", Text),
    Column("partition_date", Instant),
    Index("dataset_event_by_namespace", "namespace", "id"),
    Index("dataset_event_by_uri", "namespace", "uri", "id"),
)

dataset = Table("dataset", metadata, _key("namespace", Text), _key("uri", Text), _required("last_event", BigInteger))

dataset_spec = Table(
    "dataset_spec",
    metadata,
    _key("namespace", Text),
    _key("name", Text),
    _required("created_at", Instant),
    _required("spec", Document(dict[str, Any])),
)

dataset_ledger = Table(
    "dataset_ledger",
    metadata,
    _key("event", BigInteger),
    _key("namespace", Text),
    _key("dag_id", Text),
    _key("key", Text),
    _key("partition_key", Text),
    _required("fate", Choice(records.Fate)),
    Column("run", BigInteger),
    _required("reason", Prose),
    _partial("dataset_ledger_pending", "event", where="fate = 'pending'"),
    _partial("dataset_ledger_by_run", "run", where="run IS NOT NULL"),
)

freshness_miss = Table(
    "freshness_miss",
    metadata,
    _key("namespace", Text),
    _key("dataset", Text),
    _key("deadline", Instant),
    _required("missed_at", Instant),
    Column("ended_at", Instant),
    _partial("freshness_miss_open", "namespace", "dataset", where="ended_at IS NULL"),
)

notification = Table(
    "notification",
    metadata,
    _key("id", Text),
    _required("namespace", Text),
    Column("dag_id", Text),
    _required("notice", Document(Notice)),
    _required("destination", Document(Destination)),
    _required("next_try_at", Instant),
    _required("state", Choice(Delivery)),
    _required("tries", Integer),
    Column("error", Prose),
    _required("settled_recipients", Document(dict[str, str | None])),
    Index("notification_by_namespace", "namespace", "next_try_at", "id"),
    _partial("notification_pending", "next_try_at", where="state = 'pending'"),
    _partial("notification_to_purge", "next_try_at", where="state <> 'pending'"),
)

backfill = Table(
    "backfill",
    metadata,
    _key("id", Text),
    _required("namespace", Text),
    _required("dag_id", Text),
    Column("resource", Text),
    _required("spec", Document(dict[str, Any])),
    _required("created_at", Instant),
    _required("state", Choice(records.BackfillState)),
    _required("reason", Prose),
    Column("ended_at", Instant),
    Column("cursor", Instant),
    Column("total", Integer),
    _required("succeeded", Integer),
    _required("failed", Integer),
    _required("left_alone", Integer),
    Index("backfill_by_age", "namespace", "created_at"),
    _partial("backfill_open", "id", where="ended_at IS NULL"),
)

stored_value = Table(
    "stored_value",
    metadata,
    _key("kind", Text),
    _key("namespace", Text),
    _key("key", Text),
    _required("spec", Document(dict[str, Any])),
    _required("updated_at", Instant),
)

audit = Table(
    "audit",
    metadata,
    _key("id", Text),
    _required("at", Instant),
    _required("namespace", Text),
    _required("user", Prose),
    _required("action", Text),
    Column("dag_id", Prose),
    _required("detail", Document(dict[str, Any])),
    Index("audit_by_age", "namespace", "at"),
    Index("audit_to_purge", "at"),
)

# Fingerprints of the keys that have been in use, so that a lost key is never quietly replaced.
fernet_key = Table("fernet_key", metadata, _key("fingerprint", Text))

TABLE_OF: dict[type, Table] = {
    records.DagRecord: dag,
    records.VersionRecord: dag_version,
    records.PassedOverRecord: passed_over,
    records.RunRecord: run,
    records.TaskRecord: task_instance,
    records.AttemptRecord: attempt,
    records.SlaRecord: sla,
    records.DatasetEventRecord: dataset_event,
    records.DatasetRecord: dataset,
    records.DatasetSpecRecord: dataset_spec,
    records.LedgerRecord: dataset_ledger,
    records.FreshnessMissRecord: freshness_miss,
    records.BackfillRecord: backfill,
    records.ValueRecord: stored_value,
    records.AuditRecord: audit,
    Notification: notification,
}
