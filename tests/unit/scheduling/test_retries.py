from datetime import timedelta

import pytest

from tradewind.scheduling.outcomes import RetryPolicy

MINUTE = timedelta(minutes=1)


def test_the_delay_is_fixed_by_default():
    assert {RetryPolicy().delay_after(try_number, "a") for try_number in (1, 2, 9)} == {5 * MINUTE}


@pytest.mark.parametrize(("try_number", "minutes"), [(1, 1), (2, 2), (3, 4), (6, 32)])
def test_back_off_doubles_with_jitter_of_up_to_as_much_again(try_number, minutes):
    policy = RetryPolicy(delay=MINUTE, exponential=True)
    delays = [policy.delay_after(try_number, f"task{n}") for n in range(50)]
    assert all(minutes * MINUTE <= delay < 2 * minutes * MINUTE for delay in delays)
    assert len(set(delays)) > 20
    assert delays == [policy.delay_after(try_number, f"task{n}") for n in range(50)]


def test_back_off_stops_at_the_maximum_or_else_at_a_day():
    assert RetryPolicy(exponential=True, max_delay=7 * MINUTE).delay_after(4, "a") == 7 * MINUTE
    assert RetryPolicy(exponential=True).delay_after(10**9, "a") == timedelta(days=1)


def test_back_off_from_no_delay_waits_a_second():
    assert RetryPolicy(delay=timedelta(), exponential=True).delay_after(5, "a") == timedelta(seconds=1)
