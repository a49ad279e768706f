"""Waiting: in the controller with `wait`, or by repeating a Pod body with `sensor`."""

from typing import TYPE_CHECKING, Annotated, Literal, Self

from pydantic import BeforeValidator, ConfigDict, Field, model_validator

from tradewind.resources.fields import (
    SHORT_FORM,
    TIME_OF_DAY_PATTERN,
    Duration,
    Id,
    Model,
    OneOrList,
    PositiveDuration,
    Schema,
    SignedDuration,
    Text,
    at_most_one,
    exactly_one,
    one_of,
    url_alone,
)
from tradewind.scheduling.errors import RuleError
from tradewind.scheduling.states import RunState, TaskState

if TYPE_CHECKING:
    StateName = str
else:
    StateName = Literal[tuple(dict.fromkeys(map(str, (*TaskState, *RunState))))]
States = OneOrList[Annotated[list[StateName], Field(max_length=16)]]


class WaitSettings(Model):
    timeout: PositiveDuration | None = Field(
        None, description="Give up and fail this long after the first try. Default: 7d."
    )
    soft_fail: bool = Field(False, description="End as `skipped` instead of `failed`. Default: false.")


class Sensor(WaitSettings):
    poke_interval: PositiveDuration | None = Field(None, description="The wait between two runs. Default: 60s.")


class ExternalTask(Model):
    dag_id: Id = Field(description="The other DAG, in this namespace.")
    task_id: Id | None = Field(None, description="A task of it. Absent: wait for the run itself.")
    task_ids: Annotated[list[Id], Field(min_length=1, max_length=256)] | None = Field(
        None, description="Several tasks of it: all must be in `allowedStates`, and any can fail or skip the wait."
    )
    group: Id | None = Field(None, description="Like `taskIds`, for the tasks of this group of it.")
    execution_delta: SignedDuration | None = Field(
        None, description="How much earlier the other run's logical date is; negative for later. Default: 0."
    )
    allowed_states: States = Field(["success"], description="States that end the wait well. Default: success.")
    failed_states: States = Field([], description="States that fail the wait.")
    skipped_states: States = Field([], description="States that skip the wait.")

    @model_validator(mode="after")
    def _states_can_be_reached(self) -> Self:
        if not self.allowed_states:
            raise RuleError("allowedStates is empty", "list a state, or remove the field")
        if both := set(self.allowed_states) & set(self.failed_states):
            raise RuleError(f"{min(both)} is in both allowedStates and failedStates", "keep it in one of them")
        if both := {*self.allowed_states, *self.failed_states} & set(self.skipped_states):
            raise RuleError(f"{min(both)} is in skippedStates and in another list", "keep it in one of them")
        at_most_one(self, "task_id", "task_ids", "group")
        states = {*self.allowed_states, *self.failed_states, *self.skipped_states}
        if not (self.task_id or self.task_ids or self.group) and (wrong := states - set(RunState)):
            raise RuleError(f"{min(wrong)} is not a state of a run", f"set taskId, or use {', '.join(RunState)}")
        return self


class Http(Model):
    url: Text = Field(description="What to GET, a template.")
    headers: dict[str, Text] = Field({}, max_length=32, description="HTTP headers, each a template.")
    poke_interval: PositiveDuration | None = Field(None, description="The wait between two requests. Default: 60s.")


class Approval(Model):
    message: Text = Field("", description="What the person is asked, a template.")


def _true_alone(value: object) -> object:
    if value is False:
        raise RuleError("cannot be false", "write true, or remove it")
    return {} if value is True else value


class WaitFor(Model):
    until: Text | None = Field(None, description="Wait for a date, or for the date that a template gives.")
    duration: Duration | None = Field(None, description="Wait this long.")
    time_of_day: Annotated[str, Field(max_length=8, pattern=TIME_OF_DAY_PATTERN)] | None = Field(
        None, description='Wait for `"HH:MM"` or `"HH:MM:SS"` in the DAG\'s `timezone`.'
    )
    external_task: ExternalTask | None = Field(None, description="Wait for a task or a run of another DAG.")
    http: Annotated[Http, BeforeValidator(url_alone), Schema({SHORT_FORM: "URL"})] | None = Field(
        None, description="Wait until a URL answers with success."
    )
    approval: Annotated[Approval, BeforeValidator(_true_alone), Schema({SHORT_FORM: "`true`"})] | None = Field(
        None, description="Wait for `tradewind tasks approve`."
    )


class Wait(WaitSettings, WaitFor):
    model_config = ConfigDict(json_schema_extra=one_of(*(str(field.alias) for field in WaitFor.model_fields.values())))

    @model_validator(mode="after")
    def _waits_for_one_thing(self) -> Self:
        exactly_one(self, *WaitFor.model_fields)
        return self
