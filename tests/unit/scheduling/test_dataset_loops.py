import pytest

from tradewind.scheduling.dataset_condition import parse_expression
from tradewind.scheduling.dataset_loops import Flow, find_loops


def loops(conditions):
    """Each DAG emits the key that is its own name."""
    parsed = {dag: parse_expression(text) for dag, text in conditions.items()}
    return find_loops(
        {dag: Flow(condition, {key: [key] for key in condition.keys}) for dag, condition in parsed.items()}
    )


@pytest.mark.parametrize(
    ("conditions", "expected"),
    [
        ({"a": "a"}, [("a", "a")]),
        ({"a": "c", "b": "a", "c": "b", "after": "c"}, [("a", "b", "c", "a")]),
        ({"a": "b | outside", "b": "a"}, [("a", "b", "a")]),
        ({"a": "b & c", "b": "a", "c": "a"}, [("a", "b", "a")]),
        ({"a": "a", "b": "c & a", "c": "b"}, [("a", "a"), ("b", "c", "b")]),
        ({"a": "a", "b": "a | c & outside", "c": "b"}, [("a", "a")]),
        ({"a": "outside", "b": "a"}, []),
        ({"a": "b & outside", "b": "a"}, []),
        ({"a": "b & c", "b": "a", "c": "a & outside"}, []),
    ],
)
def test_only_cycles_that_feed_themselves_are_loops(conditions, expected):
    assert loops(conditions) == expected


def test_one_looping_producer_of_a_key_is_enough():
    assert find_loops({"a": Flow(parse_expression("sales"), {"sales": ["scheduled", "a"]})}) == [("a", "a")]


def test_a_ring_of_five_thousand_is_found_and_one_outside_need_breaks_it():
    ring = {f"d{n}": f"d{(n - 1) % 5000}" for n in range(5000)}
    assert loops(ring) == [(*ring, "d0")]
    assert loops(ring | {"d7": "d6 & outside"}) == []
