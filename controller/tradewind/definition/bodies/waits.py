"""`wait`: for a time, another DAG, an HTTP answer or a person. The engine does the waiting."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, time, timedelta
from typing import Any, Self

from tradewind.definition.bodies.base import Link, ReadConfigMap, Rendered, Site, TaskBody
from tradewind.resources import wait as specs
from tradewind.resources.fields import parse_date
from tradewind.scheduling.waits import WaitTarget, time_of_day_target
from tradewind.templating.inputs import RunFacts
from tradewind.templating.outputs import Template, Text

POKE_INTERVAL = timedelta(seconds=60)


@dataclass(frozen=True, slots=True)
class WaitSettings:
    """How long a wait or a sensor goes on, counted from its first try."""

    timeout: timedelta = timedelta(days=7)
    soft_fail: bool = False
    poke_interval: timedelta | None = None  # only a sensor has one

    @classmethod
    def of(cls, spec: specs.WaitSettings) -> Self:
        poke_interval = (spec.poke_interval or POKE_INTERVAL) if isinstance(spec, specs.Sensor) else None
        return cls(spec.timeout or cls().timeout, spec.soft_fail, poke_interval)


class WaitBody(TaskBody):
    __slots__ = ()
    field = "wait"

    @classmethod
    def compile(cls, spec: specs.Wait, site: Site) -> "WaitBody":
        if spec.until is not None:
            return WaitUntil(site.at("until").date_or_template(spec.until))
        if spec.duration is not None:
            return WaitDuration(spec.duration)
        if spec.time_of_day:
            parts: list[Any] = [int(part) for part in spec.time_of_day.split(":")]
            return WaitTimeOfDay(time(*parts))
        if other := spec.external_task:
            states = frozenset(other.allowed_states), frozenset(other.failed_states), frozenset(other.skipped_states)
            delta, several = other.execution_delta or timedelta(), tuple(other.task_ids or ())
            return WaitExternalTask(other.dag_id, other.task_id, delta, *states, several, other.group)
        if http := spec.http:
            site.at("http").check_request(http.url, http.headers)
            return WaitHttp(http.url, http.headers, http.poke_interval or POKE_INTERVAL)
        assert spec.approval
        return WaitApproval(site.at("approval", "message").template(spec.approval.message))

    def payload(self, rendered: Rendered, since: datetime) -> WaitTarget:
        return self.target(rendered.run, since)

    def target(self, run: RunFacts, since: datetime) -> WaitTarget:
        """With its fields taken as they are, as for a task that defers. Raises `RuleError`."""
        raise NotImplementedError


@dataclass(frozen=True, slots=True)
class WaitUntil(WaitBody):
    until: str  # a template for a date

    def templates(self, read_config_map: ReadConfigMap) -> dict[str, Template]:
        return {"wait.until": Template(self.until)}

    def payload(self, rendered: Rendered, since: datetime) -> WaitTarget:
        # A time with no offset is in the DAG's zone, but `utcnow()` prints none either.
        return WaitTarget(
            "time", rendered.date("wait.until", "UTC" if "utcnow" in self.until else rendered.run.timezone)
        )

    def target(self, run: RunFacts, since: datetime) -> WaitTarget:
        return WaitTarget("time", parse_date(self.until))


@dataclass(frozen=True, slots=True)
class WaitDuration(WaitBody):
    duration: timedelta

    def target(self, run: RunFacts, since: datetime) -> WaitTarget:
        return WaitTarget("time", since + self.duration)


@dataclass(frozen=True, slots=True)
class WaitTimeOfDay(WaitBody):
    time_of_day: time  # in the DAG's zone

    def target(self, run: RunFacts, since: datetime) -> WaitTarget:
        return WaitTarget("time", time_of_day_target(run.data_interval_end, self.time_of_day, run.timezone))


@dataclass(frozen=True, slots=True)
class WaitExternalTask(WaitBody):
    dag_id: str
    task_id: str | None = None  # None: the run itself
    execution_delta: timedelta = timedelta()  # subtracted from this run's logical date; may be negative
    allowed_states: frozenset[str] = frozenset({"success"})
    failed_states: frozenset[str] = frozenset()
    skipped_states: frozenset[str] = frozenset()
    task_ids: tuple[str, ...] = ()  # this, or `group`, stands in place of `task_id`
    group: str | None = None

    def target(self, run: RunFacts, since: datetime) -> WaitTarget:
        return WaitTarget(
            "externalTask",
            run.logical_date - self.execution_delta,
            self.dag_id,
            task_id=self.task_id,
            allowed_states=tuple(sorted(self.allowed_states)),
            failed_states=tuple(sorted(self.failed_states)),
            skipped_states=tuple(sorted(self.skipped_states)),
            task_ids=self.task_ids,
            group=self.group,
        )

    def links(self, task_id: str) -> list[Link]:
        others = self.task_ids or (self.task_id or self.group,)
        return [Link("waits_for", task_id, self.dag_id, other) for other in others]


@dataclass(frozen=True, slots=True)
class WaitHttp(WaitBody):
    url: str
    headers: Mapping[str, str] = dataclasses.field(default_factory=dict)
    poke_interval: timedelta = POKE_INTERVAL

    def templates(self, read_config_map: ReadConfigMap) -> dict[str, Template]:
        named = {f"wait.http.headers.{name}": Template(text) for name, text in self.headers.items()}
        return {"wait.http.url": Template(self.url)} | named

    def target(self, run: RunFacts, since: datetime) -> WaitTarget:
        return WaitTarget("http", poke_seconds=self.poke_interval.total_seconds())

    @staticmethod
    def request(rendered: Rendered) -> tuple[Text, dict[str, Text]]:
        """The URL and the headers."""
        fields = dict(rendered.fields)
        url = fields.pop("wait.http.url")
        return url, {name.removeprefix("wait.http.headers."): text for name, text in fields.items()}


@dataclass(frozen=True, slots=True)
class WaitApproval(WaitBody):
    message: str = ""

    def templates(self, read_config_map: ReadConfigMap) -> dict[str, Template]:
        return {"wait.approval.message": Template(self.message)}

    def payload(self, rendered: Rendered, since: datetime) -> WaitTarget:
        return WaitTarget("approval", message=rendered.masked(rendered.fields["wait.approval.message"]))

    def target(self, run: RunFacts, since: datetime) -> WaitTarget:
        return WaitTarget("approval", message=self.message)
