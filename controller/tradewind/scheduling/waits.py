"""When a wait on the clock ends."""

from datetime import UTC, datetime, time

from tradewind.scheduling.zones import check_timezone


def time_of_day_target(interval_end: datetime, time: time, timezone: str) -> datetime:
    """That time on the day when the data interval ends, both in the DAG's zone.

    A time that the clock skips moves forward by the gap, and one that it repeats means the first.
    """
    zone = check_timezone(timezone)
    return datetime.combine(interval_end.astimezone(zone).date(), time, zone).astimezone(UTC)
