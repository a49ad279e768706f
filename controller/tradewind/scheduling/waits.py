"""What a wait waits for, and when a wait on the clock ends."""

from dataclasses import dataclass
from datetime import UTC, datetime, time
from typing import Literal

from tradewind.scheduling.zones import check_timezone


def time_of_day_target(interval_end: datetime, time: time, timezone: str) -> datetime:
    """That time on the day when the data interval ends, both in the DAG's zone.

    A time that the clock skips moves forward by the gap, and one that it repeats means the first.
    """
    zone = check_timezone(timezone)
    return datetime.combine(interval_end.astimezone(zone).date(), time, zone).astimezone(UTC)


@dataclass(frozen=True, slots=True)
class WaitTarget:
    """What a deferred attempt waits for, rendered once."""

    kind: Literal["time", "externalTask", "run", "http", "approval"]
    at: datetime | None = None  # the time to wait until, or the other run's logical date
    dag_id: str | None = None
    run_id: str | None = None
    task_id: str | None = None
    message: str = ""
    allowed_states: tuple[str, ...] = ()
    failed_states: tuple[str, ...] = ()
    poke_seconds: float = 0
    skipped_states: tuple[str, ...] = ()
    task_ids: tuple[str, ...] = ()  # this, or `group`, stands in place of `task_id`
    group: str | None = None
