from datetime import timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tradewind.scheduling.durations import MAX_DURATION, parse_duration
from tradewind.scheduling.errors import RuleError
from tradewind.sdk.durations import format_duration


@pytest.mark.parametrize(
    ("value", "seconds"),
    [
        ("90s", 90),
        ("1h30m", 5400),
        ("1h 30m", 5400),
        ("2d", 172_800),
        ("1w", 604_800),
        ("500ms", 0.5),
        ("1.5h", 5400),
        ("45", 45),
        ("0.25", 0.25),
        (45, 45),
        (0.1, 0.1),
        (0, 0),
    ],
)
def test_durations_are_read(value, seconds):
    assert parse_duration(value) == timedelta(seconds=seconds)


@pytest.mark.parametrize(
    ("reason", "values"),
    [
        ("not a duration", ["", "soon", "1h30", "1M", "1y", "h", "nan", "1" * 10_000, float("nan"), True, None, [1]]),
        ("negative", [-1, "-5s", "-0.5", float("-inf")]),
        ("100 years", ["36526d", 10**400, float("inf")]),
    ],
)
def test_anything_else_is_refused(reason, values):
    for value in values:
        with pytest.raises(RuleError, match=reason):
            parse_duration(value)


@pytest.mark.parametrize(
    ("seconds", "text"), [(0, "0s"), (90, "1m30s"), (90_000, "1d1h"), (0.5, "500ms"), (-60, "-1m")]
)
def test_durations_are_written_largest_unit_first(seconds, text):
    assert format_duration(timedelta(seconds=seconds)) == text


@settings(derandomize=True, deadline=None)
@given(st.timedeltas(timedelta(), MAX_DURATION))
def test_durations_round_trip(duration):
    assert parse_duration(format_duration(duration)) == duration
