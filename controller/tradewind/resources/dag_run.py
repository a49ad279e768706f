"""The DAGRun resource."""

import re
from datetime import datetime
from typing import Annotated, Any

import orjson
from pydantic import AfterValidator, ConfigDict, Field, PlainSerializer, PlainValidator, WithJsonSchema

from tradewind.resources.fields import (
    MAX_ID_LENGTH,
    PATTERNS_IN_WORDS,
    RUN_ID_PATTERN,
    VALIDATIONS,
    Duration,
    Id,
    Model,
    RunId,
    parse_date,
    rule,
)
from tradewind.resources.partitions import PartitionKey
from tradewind.scheduling.errors import RuleError
from tradewind.scheduling.states import RunType

_RESERVED_PREFIXES = tuple(run_type.run_id("") for run_type in RunType if run_type is not RunType.MANUAL)
MAX_CONF_BYTES = 256 * 1024


def _utc(value: object) -> datetime:
    if isinstance(value, datetime):
        value = value.isoformat()
    if not isinstance(value, str):
        raise RuleError("must be text", "write it as 2024-03-01, or quote it")
    return parse_date(value)


def check_given_id(run_id: str) -> None:
    """Raise `RuleError` unless a user may give a run this id. A mirror's id is not the user's."""
    if len(run_id) > MAX_ID_LENGTH:
        message, fix = f"is longer than the limit of {MAX_ID_LENGTH} characters", "set a shorter runId"
    elif not re.fullmatch(RUN_ID_PATTERN, run_id):
        message, fix = "is not allowed as written", PATTERNS_IN_WORDS[RUN_ID_PATTERN]
    elif run_id.startswith(_RESERVED_PREFIXES):
        message, fix = f"{run_id.partition('__')[0]}__ begins only the ids that Tradewind gives", "choose another id"
    else:
        return
    raise RuleError(message, fix)


def within_conf_limit(conf: dict[str, Any]) -> dict[str, Any]:
    try:
        size = len(orjson.dumps(conf))
    except orjson.JSONEncodeError as error:
        raise RuleError(f"cannot be stored as JSON: {error}", "simplify the value") from None
    if size > MAX_CONF_BYTES:
        raise RuleError(f"is {size:,} bytes, over the limit of 256 KiB", "pass a reference to the data instead")
    return conf


def _immutable(field: str) -> dict[str, Any]:
    return rule(
        f"has(self.{field}) ? has(oldSelf.{field}) && self.{field} == oldSelf.{field} : !has(oldSelf.{field})",
        f"{field} cannot be changed; create another DAGRun",
    )


UtcDate = Annotated[
    datetime,
    PlainValidator(_utc),
    PlainSerializer(datetime.isoformat, return_type=str, when_used="json"),
    WithJsonSchema({"type": "string", "maxLength": 64}),
]
Conf = Annotated[dict[str, Any], Field(max_length=10_000), AfterValidator(within_conf_limit)]


class DAGRunSpec(Model):
    """One run of a DAG. Creating it triggers the run, and deleting it stops the run."""

    model_config = ConfigDict(
        json_schema_extra={
            VALIDATIONS: [_immutable(field) for field in ("dagId", "runId", "logicalDate", "partitionKey")]
        }
    )

    dag_id: Id = Field(description="The DAG to run, in this namespace.")
    run_id: RunId | None = Field(None, description="Unique among the DAG's runs. Default: `manual__<name>`.")
    logical_date: UtcDate | None = Field(None, description="ISO 8601; UTC if it has no offset. Default: now.")
    partition_key: PartitionKey | None = Field(None, description="The partition that the run is for.")
    conf: Conf = Field({}, description="Overrides the DAG's `params`. At most 256 KiB.")
    ttl_after_finished: Duration | None = Field(
        None, description="Delete this resource so long after the run ends. The run's history stays."
    )
