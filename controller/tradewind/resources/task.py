"""A task, and the settings that `defaultArgs` gives to all tasks."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, ClassVar, Literal

from pydantic import AfterValidator, ConfigDict, Field

from tradewind.resources.action import Actions
from tradewind.resources.body import Addresses, AttemptSettings, Body
from tradewind.resources.fields import (
    VALIDATIONS,
    DatasetKey,
    Id,
    Line,
    LongText,
    Model,
    OneOrList,
    TimeLimit,
    count_set,
    rule,
)
from tradewind.scheduling.errors import RuleError
from tradewind.scheduling.trigger_rules import ALIASES, TriggerRule

MAX_TASKS = 5000
DAG_FIELD_FIX = "move it to the top of the DAG's spec"

DatasetKeys = Annotated[list[DatasetKey], Field(max_length=256)]
if TYPE_CHECKING:
    TriggerRuleName = str
else:
    TriggerRuleName = Literal[(*map(str, TriggerRule), *ALIASES)]


class TaskSettings(AttemptSettings):
    trigger_rule: TriggerRuleName = Field(
        "all_success", description="The upstream states that let the task run. Default: all_success."
    )
    sla: TimeLimit = Field(
        None, description="A miss is recorded and told if the task has not ended this long after `slaFrom`."
    )
    sla_from: Literal["scheduled", "runStart", "taskStart"] = Field(
        "scheduled", description="When the SLA's clock starts. Default: scheduled, the time that the run was due."
    )
    email: Addresses | None = Field(
        None, description="Who is told of failures, retries and SLA misses. Each entry is a template."
    )
    email_on_failure: bool | None = Field(None, description="Mail `email` when the task fails. Default: true.")
    email_on_retry: bool | None = Field(None, description="Mail `email` before a retry. Default: true.")
    on_execute: Actions | None = Field(None, description="Actions for when an attempt starts.")
    on_success: Actions | None = Field(None, description="Actions for when the task succeeds.")
    on_failure: Actions | None = Field(None, description="Actions for when the task fails for good.")
    on_retry: Actions | None = Field(None, description="Actions for when an attempt fails and another will follow.")
    outlets: DatasetKeys | None = Field(None, description="Datasets that get an event when the task succeeds.")
    inlets: DatasetKeys | None = Field(None, description="Datasets that the task reads, for `inlet_events`.")
    do_xcom_push: bool | None = Field(None, description="Keep the task's result for others to read. Default: true.")
    owner: Line | None = Field(None, description="Who looks after the task. Default: the DAG's owner.")
    doc_md: LongText | None = Field(None, description="Notes on the task, in Markdown.")


_SETTINGS = frozenset(str(field.alias) for field in TaskSettings.model_fields.values())


class DefaultArgs(TaskSettings):
    nullable = _SETTINGS
    misplaced: ClassVar[Mapping[str, tuple[str, str]]] = {
        "schedule": ("string", DAG_FIELD_FIX),
        "startDate": ("string", DAG_FIELD_FIX),
        "endDate": ("string", DAG_FIELD_FIX),
        "catchup": ("boolean", DAG_FIELD_FIX),
        "dagrunTimeout": ("string", DAG_FIELD_FIX),
        "maxActiveRuns": ("integer", DAG_FIELD_FIX),
        "onSlaMiss": ("array", DAG_FIELD_FIX),
    }


class ShortCircuit(Model):
    ignore_downstream_trigger_rules: bool = Field(
        True, description="Skip everything downstream. If false, skip only the direct children. Default: true."
    )


def _not_null(value: ShortCircuit | None) -> ShortCircuit:
    if value is None:
        raise RuleError("has no value", "write it as {} if it has no settings")
    return value


class TaskIdentity(Model):
    id: Id = Field(description="The task's name, unique in the DAG.")
    depends_on: OneOrList[Annotated[list[Id], Field(max_length=MAX_TASKS)]] = Field(
        [], description="The ids of the tasks directly upstream."
    )
    branch: bool = Field(False, description="The task's result names the children to follow; the others are skipped.")
    short_circuit: Annotated[ShortCircuit | None, AfterValidator(_not_null)] = Field(
        None, description="`{}`: a result that is empty, `false`, `0` or `null` skips what follows."
    )


class TaskSpec(TaskSettings, Body, TaskIdentity):
    model_config = ConfigDict(
        json_schema_extra={
            VALIDATIONS: [
                rule(
                    count_set("bash", "bashFrom", "container", "empty", "sendEmail") + " == 1",
                    "a task needs exactly one of bash, bashFrom, container, empty and sendEmail",
                )
            ]
        }
    )
    nullable = _SETTINGS | {"shortCircuit"}  # a bare `shortCircuit:` is refused, not taken as absent
