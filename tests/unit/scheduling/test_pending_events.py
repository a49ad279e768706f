import random
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import pytest

from tradewind.scheduling.dataset_condition import parse_expression
from tradewind.scheduling.dataset_trigger import DatasetTrigger, PendingEvents

START = datetime(2024, 6, 1, tzinfo=UTC)
MINUTE = timedelta(minutes=1)


@dataclass(frozen=True)
class Event:
    event_id: int
    key: str
    at: datetime
    logical_date: datetime


def day(number):
    return START + timedelta(days=number)


def pending(expression, events="", **settings):
    """`events` are a minute apart and numbered from 0; `a3` is key `a` for day 3."""
    subject = PendingEvents(DatasetTrigger(parse_expression(expression), **settings))
    for number, name in enumerate(events.split()):
        subject.add(Event(number, name[0], START + number * MINUTE, day(int(name[1:] or 0))))
    return subject


def ids(events):
    return [event.event_id for event in events]


def runs(subject):
    return [ids(events) for events in iter(subject.take, [])]


def test_two_updates_of_one_input_are_not_enough():
    subject = pending("a & b", "a a")
    assert (subject.take(), subject.missing(), len(subject)) == ([], ["b"], 2)


def test_a_batch_takes_every_pending_event():
    subject = pending("a & b | c", "a1 a2 c3")
    assert subject.missing() == []
    assert runs(subject) == [[0, 1, 2]]
    assert subject.missing() == ["a", "b", "c"]


@pytest.mark.parametrize(
    ("expression", "events", "expected", "left"),
    [
        ("a & b", "a a a b b", [[0, 3], [1, 4]], [2]),
        ("a | b", "b a b", [[0], [1], [2]], []),
        ("a & b | c", "a c b", [[1], [0, 2]], []),
        ("(a | b) & (b | c)", "a b", [[1]], [0]),
        ("(a | b) & c", "b a c", [[0, 2]], [1]),
    ],
)
def test_each_takes_the_oldest_events_that_suffice(expression, events, expected, left):
    subject = pending(expression, events, runs="each")
    assert runs(subject) == expected
    assert ids(subject) == left


def test_match_interval_pairs_events_of_one_date_oldest_date_first():
    subject = pending("a & b", "a2 b2 a1 a3 b1 a1", match="interval")
    assert runs(subject) == [[2, 4, 5], [0, 1]]
    assert subject.missing() == ["b"]
    assert subject.missing(day(9)) == ["a", "b"]


def test_a_given_date_limits_only_match_interval():
    subject = pending("a & b", "a1 b1 a2 b2 a3", match="interval")
    assert subject.take(day(3)) == []
    assert ids(subject.take(day(2))) == [2, 3]
    assert ids(pending("a & b", "a1 b2").take(day(3))) == [0, 1]


def test_an_expired_event_no_longer_counts():
    subject = pending("a & b", "a b", max_age=10 * MINUTE)
    assert subject.next_expiry == START + 10 * MINUTE
    assert subject.expire(START + 9 * MINUTE) == []
    assert ids(subject.expire(START + 10 * MINUTE)) == [0]
    assert (subject.take(), subject.next_expiry) == ([], START + 11 * MINUTE)


def test_nothing_expires_without_a_max_age():
    subject = pending("a & b", "a")
    assert (subject.next_expiry, subject.expire(day(10_000))) == (None, [])


def test_adding_an_event_again_changes_nothing():
    subject = pending("a", "a", runs="each")
    subject.add(next(iter(subject)))
    assert runs(subject) == [[0]]


@pytest.mark.parametrize("mode", ["batch", "each"])
@pytest.mark.parametrize("match", ["latest", "interval"])
def test_every_event_is_taken_expired_or_pending(mode, match):
    chance = random.Random(1)
    subject = pending("a & b | c & (a | d)", runs=mode, match=match, max_age=30 * MINUTE)
    holds, waiting = subject.trigger.condition.holds, set()
    for number in range(2000):
        now = START + number * MINUTE
        event = Event(number, chance.choice("aabcd"), now - chance.randrange(20) * MINUTE, day(chance.randrange(4)))
        subject.add(event)
        waiting.add(event)
        if chance.random() < 0.2:
            expired = {event for event in waiting if event.at + 30 * MINUTE <= now}
            assert set(subject.expire(now)) == expired
            waiting -= expired
        if chance.random() < 0.3:
            date = chance.choice([None, day(2)])
            dates = [date] if date else map(day, range(4))
            groups = [{event for event in waiting if match == "latest" or event.logical_date == each} for each in dates]
            ready = next((group for group in groups if holds({event.key for event in group})), set())
            taken = set(subject.take(date))
            keys = {event.key for event in taken}
            assert holds(keys) == bool(ready)
            if mode == "batch":
                assert taken == ready
            else:
                assert taken <= ready
                assert not any(holds(keys - {key}) for key in keys)
            waiting -= taken
        assert set(subject) == waiting
        assert subject.next_expiry == min((event.at + 30 * MINUTE for event in waiting), default=None)


def test_a_long_backlog_drains_in_order():
    subject = pending("a & b", "a " * 10_000 + "b " * 10_000, runs="each", max_age=timedelta(days=365))
    assert runs(subject) == [[number, number + 10_000] for number in range(10_000)]
