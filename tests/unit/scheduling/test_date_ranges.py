from datetime import UTC, datetime, time, timedelta

import pytest

from tradewind.scheduling.schedule import Schedule
from tradewind.scheduling.ticks import DAWN, NEVER
from tradewind.scheduling.timetables import Interval, parse_timetable
from tradewind.scheduling.waits import time_of_day_target


def utc(text):
    return datetime.fromisoformat(f"{text}Z")


def at(clock):
    return utc(f"2024-06-10T{clock}")


def schedule(text, kind="interval", zone="UTC", **settings):
    return Schedule(parse_timetable(text, kind, zone), **settings)


def clocks(intervals):
    return [f"{interval.start:%H:%M}" for interval in intervals]


def test_a_range_ignores_the_dags_own_dates():
    daily = schedule("0 7 * * *", zone="Asia/Seoul", start_date=utc("2024-01-01T00:00"))
    assert list(daily.between(utc("2023-04-19T00:00"), utc("2023-04-21T00:00"))) == [
        Interval(utc("2023-04-19T22:00"), utc("2023-04-20T22:00")),
        Interval(utc("2023-04-20T22:00"), utc("2023-04-21T22:00")),
    ]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, ["01:00", "02:00", "03:00"]),
        ({"backwards": True}, ["03:00", "02:00", "01:00"]),
    ],
)
def test_a_range_includes_its_ends_either_way(options, expected):
    assert clocks(schedule("@hourly").between(at("01:00"), at("03:00"), **options)) == expected


@pytest.mark.parametrize("kind", ["interval", "trigger"])
@pytest.mark.parametrize("catchup", [True, False])
@pytest.mark.parametrize("start_date", [None, at("00:20")])
def test_a_range_of_every_is_on_the_grid_of_its_scheduled_runs(kind, catchup, start_date):
    every = schedule("@every 90m", kind, start_date=start_date, catchup=catchup)
    run = every.next_run(last=None, applied_at=at("12:00"), now=at("12:00")).interval
    assert run in every.between(at("00:00"), at("23:00"))
    assert every.nearest(run.start) == []


def test_the_latest_run_tells_where_every_really_falls():
    every, last = schedule("@every 2h", start_date=at("10:20")), Interval(at("10:20"), at("12:20"))
    assert clocks(every.between(at("05:00"), at("09:00"), last=last)) == ["06:20", "08:20"]
    assert every.nearest(at("14:00"), last=last) == [at("12:20"), at("14:20")]


def test_once_gives_its_run_and_no_schedule_gives_none():
    once = schedule("@once", start_date=at("10:20"))
    assert clocks(once.between(at("10:00"), at("11:00"))) == ["10:20"]
    assert clocks(once.between(at("11:00"), at("12:00"))) == []
    assert (once.nearest(at("10:20")), once.nearest(at("10:00"))) == ([], [at("10:20")])
    unscheduled = schedule(None, start_date=at("10:20"))
    assert clocks(unscheduled.between(DAWN, NEVER)) == unscheduled.nearest(at("10:00")) == []


@pytest.mark.parametrize("text", ["@daily", "@every 1d"])
def test_a_range_stops_at_the_ends_of_the_calendar(text):
    month = timedelta(days=30)
    assert 20 < len(list(schedule(text).between(NEVER - month, NEVER))) <= 30
    assert 20 < len(list(schedule(text).between(DAWN, DAWN + month, backwards=True))) <= 30


@pytest.mark.parametrize(
    ("wanted", "expected"), [("06:00", []), ("06:30", ["06:00", "07:00"]), ("02:00", ["05:00"]), ("11:00", ["09:00"])]
)
def test_the_nearest_dates_are_within_the_dags_own(wanted, expected):
    hourly = schedule("@hourly", start_date=at("04:30"), end_date=at("09:00"))
    assert hourly.nearest(at(wanted)) == [at(clock) for clock in expected]


@pytest.mark.parametrize(("kind", "start"), [("interval", "09:00"), ("trigger", "10:00")])
@pytest.mark.parametrize(("now", "latest"), [("09:59", False), ("10:00", True), ("10:59", True), ("11:00", False)])
def test_a_run_is_the_latest_until_the_next_is_due(kind, start, now, latest):
    assert schedule("@hourly", kind).is_latest(Interval(at(start), at("10:00")), at(now)) is latest


def test_the_only_run_is_always_the_latest():
    assert schedule("@once").is_latest(Interval(at("01:00"), at("01:00")), at("23:00"))


@pytest.mark.parametrize(
    ("text", "moment", "hours", "expected"),
    [
        ("0 6 * * *", "2024-03-31T06:00+02", 24, "2024-03-30T06:00+01"),
        ("0 6 * * *", "2024-10-26T06:00+02", -24, "2024-10-27T06:00+01"),
        ("0 5,6 * * *", "2024-03-31T06:00+02", 24, "2024-03-30T06:00+01"),
        ("@daily", "2024-10-27T06:00+01", 6, "2024-10-27T00:00+02"),
        ("30 2 * * *", "2024-03-31T03:30+02", 24, "2024-03-30T02:30+01"),
        ("30 2 * * *", "2024-04-01T02:30+02", 24, "2024-03-31T03:30+02"),
        ("30 2 * * *", "2024-10-28T02:30+01", 24, "2024-10-27T02:30+01"),
        ("0 2 * * *", "2024-03-31T03:00+02", 1, "2024-03-31T03:00+02"),
        ("0 1-5 * * *", "2024-03-31T03:00+02", 1, "2024-03-31T01:00+01"),
        ("@hourly", "2024-10-27T02:00+01", 1, "2024-10-27T02:00+02"),
        ("@every 1d", "2024-03-31T06:00+02", 24, "2024-03-30T05:00+01"),
    ],
)
def test_a_delta_is_counted_on_the_clock_that_the_ticks_follow(text, moment, hours, expected):
    ticks = schedule(text, zone="Europe/Berlin").timetable.ticks
    earlier = ticks.earlier(datetime.fromisoformat(moment).astimezone(UTC), timedelta(hours=hours))
    assert earlier == datetime.fromisoformat(expected)


@pytest.mark.parametrize(
    ("end", "clock", "zone", "expected"),
    [
        ("2023-04-19T22:00", time(9), "Asia/Seoul", "2023-04-20T00:00"),
        ("2024-03-10T05:00", time(2, 30), "America/New_York", "2024-03-10T07:30"),
        ("2024-11-03T04:00", time(1, 30), "America/New_York", "2024-11-03T05:30"),
    ],
)
def test_a_time_of_day_is_on_the_local_day_when_the_interval_ends(end, clock, zone, expected):
    assert time_of_day_target(utc(end), clock, zone) == utc(expected)
