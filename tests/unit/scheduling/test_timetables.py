from datetime import UTC, datetime, timedelta
from functools import cache
from itertools import pairwise
from zoneinfo import ZoneInfo, available_timezones

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tradewind.scheduling.errors import RuleError
from tradewind.scheduling.schedule import Schedule
from tradewind.scheduling.ticks import INSTANT
from tradewind.scheduling.timetables import parse_timetable
from tradewind.scheduling.zones import check_timezone


def utc(text):
    return datetime.fromisoformat(text).astimezone(UTC)


def ticks_after(expression, zone, moment, count):
    ticks = parse_timetable(expression, "interval", zone).ticks
    return [moment := ticks.after(moment) for _ in range(count)]


@pytest.mark.parametrize(
    ("schedule", "message", "fix"),
    [
        ("0 7 * * * 30", "has 6", "@every 30s"),
        ("0 7 * * * 0 2030", "has 7", "the year"),
        ("0 7 * *", "has 4", "0 7 * * *"),
        ("", "has 0", "leave the schedule out"),
        ("R 7 * * *", "random", "fixed"),
        ("0 H(0-5) * * *", "hour field", "fixed"),
        ("0 0 31 2 *", "never fires", "L is the last day"),
        ("0 0 1 * MON#2", "never fires", "exists"),
        ("5-5 * * * *", "5-5", "write 5"),
        ("0 0 * * MON-1", "mon-1", "write mon"),
        ("0 24 * * *", "valid hour", "0-23"),
        ("*/0 * * * *", "valid minute", "0-59"),
        ("0 0 * 13 *", "valid month", "JAN-DEC"),
        ("0 0 * * FUNDAY", "valid day of week", "SUN-SAT"),
        ("0 0 * * 1,5#3", "valid day of week", "only forms"),
        ("@dayly", "unknown preset", "'@daily'"),
        ("@every", "unknown preset", "@every 90m"),
        ("@every soon", "not a duration", "90s"),
        ("@every 500ms", "once a second", "@every 1s"),
        ("1," * 500 + "1 * * * *", "longer than 512", "ranges"),
    ],
)
def test_a_bad_schedule_is_refused_with_its_fix(schedule, message, fix):
    with pytest.raises(RuleError) as refusal:
        parse_timetable(schedule, "interval", "UTC")
    assert message in refusal.value.message
    assert fix in refusal.value.fix


@pytest.mark.parametrize(
    ("name", "fix"),
    [
        ("Asia/Soul", "'Asia/Seoul'"),
        ("seoul", "'Asia/Seoul'"),
        ("utc", "'UTC'"),
        ("America/New York", "'America/New_York'"),
        ("+09:00", "IANA"),
        ("localtime", "IANA"),
        ("", "IANA"),
    ],
)
def test_an_unknown_zone_is_refused_with_a_suggestion(name, fix):
    with pytest.raises(RuleError) as refusal:
        check_timezone(name)
    assert fix in refusal.value.fix


def test_dags_with_one_schedule_share_its_timetable():
    assert parse_timetable("0 7 * * *", "interval", "UTC") is parse_timetable("0 7 * * *", "interval", "UTC")


@pytest.mark.parametrize(
    ("expression", "first"),
    [
        ("@midnight", "2024-05-16"),
        ("@quarterly", "2024-07-01"),
        ("@annually", "2025-01-01"),
        ("0 0 * * 0-7", "2024-05-16"),
        ("0 0 * MAR THU", "2025-03-06"),
        ("0 0 15W 6 *", "2024-06-14"),
        ("0 0 31 2 MON", "2025-02-03"),
        ("0 0 * 2 MON#5", "2044-02-29"),
    ],
)
def test_presets_and_rare_days(expression, first):
    assert ticks_after(expression, "UTC", utc("2024-05-15T12:00Z"), 1) == [utc(f"{first}T00:00Z")]


@pytest.mark.parametrize(
    ("expression", "since", "expected"),
    [
        ("30 2 * * *", "03-10T03:10-04:00", ["03-10T03:30-04:00", "03-11T02:30-04:00"]),
        ("15,45 2 * * *", "03-10T00:00-05:00", ["03-10T03:15-04:00", "03-11T02:15-04:00"]),
        ("30 * * * *", "03-10T01:00-05:00", ["03-10T01:30-05:00", "03-10T03:30-04:00"]),
        ("30 1 * * *", "11-03T01:45-04:00", ["11-03T01:30-05:00", "11-04T01:30-05:00"]),
        ("30 * * * *", "11-03T01:00-04:00", ["11-03T01:30-04:00", "11-03T01:30-05:00"]),
    ],
)
def test_skipped_and_repeated_times(expression, since, expected):
    found = ticks_after(expression, "America/New_York", utc(f"2024-{since}"), 2)
    assert found == [utc(f"2024-{tick}") for tick in expected]


def test_a_day_that_a_zone_leaves_out_has_no_run_of_its_own():
    found = ticks_after("0 12 * * *", "Pacific/Apia", utc("2011-12-29T00:00-10:00"), 3)
    assert found == [utc("2011-12-29T12:00-10:00"), utc("2011-12-31T12:00+14:00"), utc("2012-01-01T12:00+14:00")]


def cron_field(low, high, *extras):
    value = st.integers(low, high)
    return st.one_of(
        st.sampled_from(["*", *extras]),
        st.lists(value, min_size=1, max_size=3).map(lambda values: ",".join(map(str, values))),
        st.integers(2, high).map("*/{}".format),
        st.lists(value, min_size=2, max_size=2, unique=True).map(lambda ends: "{}-{}".format(*ends)),
    )


DAYS = st.tuples(cron_field(1, 28, "L", "29", "15,L"), cron_field(1, 12), cron_field(0, 6)).map(" ".join)
CRONS = st.tuples(
    cron_field(0, 59),
    cron_field(0, 4, "23", "22-2") | cron_field(0, 23),
    st.just("* * *") | st.sampled_from(["* * 0", "31 * *", "* * L0", "* * 0#2", "1W * *"]) | DAYS,
).map(" ".join)
ODD_ZONES = ["Australia/Lord_Howe", "Antarctica/Troll", "America/Santiago", "America/St_Johns", "America/Nuuk"]
ZONES = st.sampled_from([*ODD_ZONES, "Europe/Dublin"]) | st.sampled_from(sorted(available_timezones() - {"localtime"}))


@cache
def clock_changes(zone, year):
    """The hour of each change in that year; New Year if there is none."""

    def changes(start, step, count):
        moments = [start + step * n for n in range(count + 1)]
        offsets = {moment: moment.astimezone(ZoneInfo(zone)).utcoffset() for moment in moments}
        return [one for one, other in pairwise(moments) if offsets[one] != offsets[other]]

    new_year = datetime(year, 1, 1, tzinfo=UTC)
    weeks = changes(new_year, timedelta(weeks=1), 53)
    return [hour for week in weeks for hour in changes(week, timedelta(hours=1), 168)] or [new_year]


@st.composite
def near_clock_changes(draw):
    zone = draw(ZONES)
    change = draw(st.sampled_from(clock_changes(zone, draw(st.integers(1970, 2040)))))
    return zone, change + timedelta(minutes=draw(st.integers(-240, 180)), seconds=draw(st.sampled_from([0, 0.5, 59])))


@settings(derandomize=True, deadline=None, max_examples=400)
@given(CRONS, near_clock_changes())
def test_ticks_increase_and_next_and_previous_agree(expression, place):
    zone, moment = place
    ticks = parse_timetable(expression, "interval", zone).ticks
    found = [ticks.at_or_before(moment), *ticks_after(expression, zone, moment, 12)]
    assert found[0] <= moment < found[1]
    for one, following in pairwise(found):
        assert one < following
        for between in (one + INSTANT, one + (following - one) / 2, following - INSTANT):
            assert (ticks.before(between), ticks.after(between)) == (one, following)
        assert (ticks.before(following), ticks.after(one)) == (one, following)


@settings(derandomize=True, deadline=None, max_examples=200)
@given(CRONS, near_clock_changes())
def test_intervals_tile(expression, place):
    zone, start = place
    schedule = Schedule(parse_timetable(expression, "interval", zone), start, catchup=True)
    last = None
    runs = [last := schedule.next_run(last=last, applied_at=start, now=start).interval for _ in range(12)]
    assert all(one.start < one.end == following.start for one, following in pairwise(runs))
    assert all(schedule.manual_interval(run.end) == run for run in runs)


@settings(derandomize=True, deadline=None, max_examples=100)
@given(st.sets(st.integers(0, 59), min_size=1, max_size=4), near_clock_changes())
def test_an_hourly_cron_fires_whenever_the_clock_shows_its_minute(minutes, place):
    zone, moment = place
    moment = moment.replace(second=0, microsecond=0)
    every_minute = (moment + timedelta(minutes=n) for n in range(1, 360))
    readings = ((each, each.astimezone(ZoneInfo(zone))) for each in every_minute)
    expected = [each for each, wall in readings if wall.minute in minutes and not wall.second]
    assert ticks_after(f"{','.join(map(str, minutes))} * * * *", zone, moment, len(expected)) == expected
