from datetime import UTC, datetime, timedelta

from tradewind.timers import Timers


def at(seconds):
    return datetime(2024, 3, 1, tzinfo=UTC) + timedelta(seconds=seconds)


def test_timers_fire_once_in_order_at_their_latest_setting():
    timers = Timers()
    for key, time in [("moved", at(1)), ("b", at(3)), ("a", at(2)), ("gone", at(1)), ("moved", at(9)), ("gone", None)]:
        timers.set(key, time, lambda key=key: key)
    assert [callback() for callback in timers.pop_due(at(3))] == ["a", "b"]
    assert (list(timers.pop_due(at(3))), timers.next_due) == ([], at(9))


def test_cancelled_timers_do_not_pile_up_behind_an_earlier_one():
    timers = Timers()
    timers.set("first", at(0), print)
    for second in range(1, 10_000):
        timers.set("moving", at(second), print)
    assert len(timers._heap) < 100
