"""Datasets and their events."""

from datetime import datetime
from typing import Any, Literal

from pydantic import Field

from tradewind.api.schemas.base import Answer, Body, Date, FromTask
from tradewind.resources.fields import DatasetKey
from tradewind.resources.partitions import PartitionKey


class Dataset(Answer):
    uri: str
    names: list[str] = Field(description="The Dataset resources that declare it.")
    description: str | None
    producers: list[str] = Field(description="DAG ids; NAMESPACE/ID across a share.")
    consumers: list[str]
    last_event_at: datetime | None
    stale: bool


class Consumption(Answer):
    """What became of an event for one consumer."""

    namespace: str
    dag_id: str
    partition_key: str | None = Field(description="The consumer's. An event that fans out is listed for each.")
    fate: Literal["pending", "consumed", "dropped"]
    run_id: str | None
    reason: str | None


class DatasetEvent(Answer):
    id: int
    namespace: str
    dataset_uri: str
    timestamp: datetime
    logical_date: datetime
    partition_key: str | None
    source_dag_id: str | None = Field(description="Null for an event that a user emitted.")
    source_run_id: str | None
    source_task_id: str | None
    extra: FromTask[dict[str, Any]] = Field(description="What the task that emitted it has added.")
    consumers: list[Consumption]


class Emission(Body):
    key: DatasetKey = Field(description="A Dataset's name, or a URI.")
    logical_date: Date | None = None
    partition_key: PartitionKey | None = None


class DatasetLink(Answer):
    """An edge of the graph of DAGs and datasets."""

    uri: str
    dag_id: str
    role: Literal["producer", "consumer"]
    task_id: str | None = Field(description="A producer's task.")
