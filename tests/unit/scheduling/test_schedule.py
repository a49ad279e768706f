from datetime import UTC, datetime, timedelta
from itertools import pairwise, product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tradewind.scheduling.schedule import NextRun, Schedule, covered_by
from tradewind.scheduling.ticks import DAWN, NEVER
from tradewind.scheduling.timetables import Interval, parse_timetable

KINDS = ["interval", "trigger"]
MINUTE = timedelta(minutes=1)
A_MOMENT = timedelta(milliseconds=20)


def at(clock):
    return datetime.fromisoformat(f"2024-06-10T{clock}Z")


def span(start, end=None):
    return Interval(at(start), at(end or start))


def schedule(text, kind="interval", zone="UTC", **settings):
    return Schedule(parse_timetable(text, kind, zone), **settings)


def passed(result):
    return result.passed_over.first, result.passed_over.last


@pytest.mark.parametrize("catchup", [True, False])
@pytest.mark.parametrize(
    ("text", "kind", "applied", "expected"),
    [
        ("@hourly", "interval", "10:20", span("10:00", "11:00")),
        ("@hourly", "interval", "10:00", span("10:00", "11:00")),
        ("@hourly", "trigger", "10:00", span("11:00")),
        ("@every 90m", "interval", "10:20", span("09:00", "10:30")),
        ("@every 90m", "trigger", "10:20", span("10:30")),
        ("@once", "interval", "10:20", span("10:20")),
    ],
)
def test_with_no_start_date_the_first_run_is_due_at_the_next_tick(text, kind, applied, expected, catchup):
    subject = schedule(text, kind, catchup=catchup)
    for now in (at(applied), expected.end + A_MOMENT):
        assert subject.next_run(last=None, applied_at=at(applied), now=now) == NextRun(expected, None)


def test_with_no_start_date_what_was_due_before_applying_is_passed_over():
    result = schedule("@hourly", catchup=True).next_run(
        last=span("02:00", "03:00"), applied_at=at("10:20"), now=at("10:20")
    )
    assert result.interval == span("10:00", "11:00")
    assert passed(result) == (at("03:00"), at("09:00"))
    assert "no startDate" in result.passed_over.reason


def test_without_catchup_only_the_latest_due_interval_runs_and_the_rest_is_reported_once():
    subject = schedule("@hourly", start_date=at("00:00"))
    result = subject.next_run(last=None, applied_at=at("10:20"), now=at("10:20"))
    assert result.interval == span("09:00", "10:00")
    assert passed(result) == (at("00:00"), at("08:00"))
    assert "catchup is false" in result.passed_over.reason
    again = subject.next_run(last=result.passed_over.resume_after, applied_at=at("10:20"), now=at("10:20"))
    assert again == NextRun(result.interval, None)


@pytest.mark.parametrize(("now", "runs"), [("10:10:00", "09:00"), ("10:10:01", "10:00")])
def test_a_run_later_than_the_starting_deadline_is_passed_over(now, runs):
    subject = schedule("@hourly", start_date=at("00:00"), catchup=True, starting_deadline=10 * MINUTE)
    result = subject.next_run(last=None, applied_at=at("00:00"), now=at(now))
    assert result.interval.start == at(runs)
    assert passed(result) == (at("00:00"), at(runs) - 60 * MINUTE)
    assert "startingDeadline of 10m" in result.passed_over.reason


def test_nothing_after_the_end_date_is_reported_as_passed_over():
    subject = schedule("@hourly", start_date=at("00:00"), end_date=at("03:30"))
    result = subject.next_run(last=None, applied_at=at("10:20"), now=at("10:20"))
    assert result.interval is None
    assert passed(result) == (at("00:00"), at("03:00"))
    again = subject.next_run(last=result.passed_over.resume_after, applied_at=at("10:20"), now=at("10:20"))
    assert again == NextRun(None, None)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("start", ["03:17", "03:59:59.999"])
def test_a_live_every_chain_keeps_its_own_grid(start, kind):
    subject = schedule("@every 1h", kind, start_date=at(start), starting_deadline=timedelta())
    last, now = None, at("03:00")
    for hours in range(5):
        coming = subject.next_run(last=last, applied_at=at("03:00"), now=now)
        now = coming.interval.end + A_MOMENT
        assert subject.next_run(last=last, applied_at=at("03:00"), now=now) == NextRun(coming.interval, None)
        last = coming.interval
        assert last.start == at(start) + timedelta(hours=hours)


def test_an_every_chain_that_fell_behind_restarts_on_round_times():
    subject = schedule("@every 1h", start_date=at("03:17"))
    result = subject.next_run(last=span("03:17", "04:17"), applied_at=at("03:00"), now=at("09:30"))
    assert result.interval == span("08:00", "09:00")
    assert result.passed_over.resume_after == span("07:17", "08:00")


def test_a_start_two_thousand_years_back_is_skipped_in_one_step():
    subject = schedule("@every 1s", start_date=DAWN)
    result = subject.next_run(last=None, applied_at=at("10:00"), now=at("10:00"))
    assert result.interval == span("09:59:59", "10:00")
    assert passed(result) == (DAWN, at("09:59:58"))


def test_once_runs_once_and_no_schedule_never():
    once = schedule("@once", start_date=at("01:00"))
    assert once.scheduled
    assert once.next_run(last=span("00:00"), applied_at=at("02:00"), now=at("02:00")) == NextRun(None, None)
    assert not schedule(None).scheduled
    assert schedule(None).next_run(last=None, applied_at=at("02:00"), now=at("02:00")) == NextRun(None, None)


def test_once_obeys_the_starting_deadline():
    once = schedule("@once", start_date=at("01:00"), starting_deadline=MINUTE)
    result = once.next_run(last=None, applied_at=at("02:00"), now=at("02:00"))
    assert result.interval is None
    assert result.passed_over.resume_after == span("01:00")


@pytest.mark.parametrize(
    ("text", "kind", "expected"),
    [
        ("@hourly", "interval", (at("10:00"), at("11:00"))),
        ("@every 2h", "interval", (at("08:20"), at("12:20"))),
        ("@hourly", "trigger", (None, at("11:00"))),
        ("@once", "interval", (None, None)),
        (None, "interval", (None, None)),
    ],
)
def test_neighbours(text, kind, expected):
    assert schedule(text, kind).neighbours(at("10:20")) == expected


@pytest.mark.parametrize("text", ["* * * * *", "0 0 29 2 *", "@every 1s", "@every 36500d", "@once"])
@pytest.mark.parametrize("zone", ["Pacific/Kiritimati", "America/New_York"])
def test_the_ends_of_the_calendar_give_sound_answers(text, zone):
    edges = [DAWN, DAWN + timedelta(days=8), at("10:00"), NEVER - timedelta(days=8), NEVER]
    for kind, catchup, date, now in product(KINDS, [True, False], edges, edges):
        subject = schedule(text, kind, zone, start_date=date, catchup=catchup, starting_deadline=timedelta(days=36500))
        for last in (None, Interval(date, date)):
            run = subject.next_run(last=last, applied_at=now, now=now).interval
            assert run is None or date <= run.start <= run.end
            assert run is None or last is None or run.start > last.start
        assert subject.manual_interval(date).end <= date <= subject.interval_for(date).end
        assert date not in subject.neighbours(date)


FALL_BACK = datetime(2024, 11, 3, tzinfo=UTC)
MOMENTS = st.integers(0, 900).map(lambda minutes: FALL_BACK + minutes * MINUTE)
SCHEDULES = st.builds(
    schedule,
    st.sampled_from(["*/20 * * * *", "30 1,2 * * *", "@hourly", "@daily", "@every 47m", "@every 3h"]),
    st.sampled_from(KINDS),
    st.just("America/New_York"),
    start_date=st.none() | MOMENTS,
    end_date=st.none() | MOMENTS.map(lambda moment: moment + 600 * MINUTE),
    catchup=st.booleans(),
    starting_deadline=st.sampled_from([None, 5 * MINUTE, 200 * MINUTE]),
)
UNSCHEDULED = st.sampled_from([schedule(None), schedule("@once")])


def drive(subject, last, applied_at, now):
    """Act as the engine does on waking. Returns the intervals run or passed over, and the coming run."""
    covered = []
    while True:
        result = subject.next_run(last=last, applied_at=applied_at, now=now)
        if skipped := result.passed_over:
            date = skipped.first
            while date < skipped.last:
                # Where `@every` moves to another grid within the range, an interval is cut short.
                covered.append(Interval(date, min(subject.interval_for(date).end, skipped.last)))
                date = subject.neighbours(date)[1]
            last = skipped.resume_after
            covered.append(last)
            assert last.start == skipped.last
            assert last.end <= now
            assert subject.next_run(last=last, applied_at=applied_at, now=now) == NextRun(result.interval, None)
        if result.interval is None or result.interval.end > now:
            return covered, result.interval
        covered.append(last := result.interval)


@settings(derandomize=True, deadline=None, max_examples=400)
@given(SCHEDULES, MOMENTS, st.lists(st.integers(0, 400), min_size=1, max_size=6))
def test_runs_and_passed_over_ranges_cover_every_interval_once(subject, applied_at, sleeps):
    covered, now = [], applied_at
    for minutes in sleeps:
        now += minutes * MINUTE
        more, coming = drive(subject, covered[-1] if covered else None, applied_at, now)
        covered += more
    chain = [*covered, coming] if coming else covered

    everything = Schedule(subject.timetable, subject.start_date, subject.end_date, catchup=True)
    first = everything.next_run(last=None, applied_at=applied_at, now=applied_at).interval
    assert [run.start for run in chain[:1]] == ([first.start] if first else [])
    for one, following in pairwise(chain):
        assert one.start < following.start
        if subject.timetable.spans:
            assert following.start == one.end
        else:
            assert following.start == subject.neighbours(one.start)[1]
    if covered and not coming:
        last = covered[-1]
        assert last.start <= subject.end_date < subject.neighbours(last.start)[1]


@settings(derandomize=True, deadline=None, max_examples=1000)
@given(st.lists(st.tuples(SCHEDULES | UNSCHEDULED, st.integers(0, 400)), min_size=2, max_size=5), MOMENTS)
def test_intervals_tile_across_any_edits(edits, now):
    last = None
    for subject, minutes in edits:
        applied_at, now = now, now + minutes * MINUTE
        for moment in (applied_at, now):
            for first, interval in accounted(subject, last, applied_at, moment):
                assert interval.start >= first
                assert interval.end <= moment
                if last and subject.timetable.spans:
                    assert first > last.start
                    assert covered_by(Interval(first, interval.end), last).start == last.end
                elif last:
                    assert last.end < first <= subject.neighbours(last.end)[1]
                last = interval


def accounted(subject, last, applied_at, now):
    """Each range that is passed over and each run that is due, as its first logical date and its last interval."""
    while True:
        result = subject.next_run(last=last, applied_at=applied_at, now=now)
        if skipped := result.passed_over:
            yield skipped.first, skipped.resume_after
        if result.interval is None or result.interval.end > now:
            return
        yield result.interval.start, (last := result.interval)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(SCHEDULES, MOMENTS, st.integers(0, 900))
def test_waking_just_after_a_run_is_due_gives_that_run(subject, applied_at, minutes):
    covered, coming = drive(subject, None, applied_at, applied_at + minutes * MINUTE)
    if coming:
        woken = subject.next_run(
            last=covered[-1] if covered else None, applied_at=applied_at, now=coming.end + A_MOMENT
        )
        assert woken == NextRun(coming, None)
