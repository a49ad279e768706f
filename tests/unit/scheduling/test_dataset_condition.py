import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.airflow_answers import cases
from tradewind.scheduling.dataset_condition import all_of, any_of, parse_expression
from tradewind.scheduling.errors import RuleError


def build(tree):
    if isinstance(tree, str):
        return tree
    return all_of(map(build, tree["all"])) if "all" in tree else any_of(map(build, tree["any"]))


@pytest.mark.parametrize(
    "case", cases("dataset_conditions"), ids=lambda case: f"{case['expression']} {case['updated']}"
)
def test_conditions_hold_as_in_airflow(case):
    condition = build(case["condition"])
    assert condition.holds(case["updated"]) == case["fires"]
    assert parse_expression(case["expression"].strip("[]").replace(",", " &")) == condition


def test_and_binds_tighter_than_or():
    assert parse_expression("a | b & c") == any_of(["a", all_of(["b", "c"])])


def test_keys_are_bare_or_quoted_and_listed_once():
    condition = parse_expression("""s3://x/y.csv&('a & b'|"it's") | 'it''s' & s3://x/y.csv""")
    assert condition.keys == ("s3://x/y.csv", "a & b", "it's")


def test_missing_leaves_out_parts_that_hold():
    assert parse_expression("(a | b) & (c | d) & e").missing({"a", "e"}) == ["c", "d"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "a dataset key at column 1, found the end"),
        ("a && b", "a dataset key at column 4"),
        ("a and b", "column 3, found 'and'"),
        ("a, b", "column 2"),
        ("!a", "column 1"),
        ("(a | b", "column 7, found the end"),
        ("a)", "column 2"),
        ("a & 'b", "quote at column 5 is not closed"),
        ("a & ''", "column 5 is empty"),
        ("(" * 10_000, "more than 20 deep at column 21"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_expression_is_refused_at_its_column(text, message):
    with pytest.raises(RuleError, match=message):
        parse_expression(text)


def test_a_condition_needs_a_key():
    with pytest.raises(RuleError, match="names no dataset"):
        all_of([])


def combined(terms):
    return st.lists(terms, min_size=1, max_size=4).flatmap(lambda some: st.sampled_from([all_of(some), any_of(some)]))


@settings(derandomize=True, deadline=None, max_examples=200)
@given(combined(st.recursive(st.text("ab/ &|()'\"\n", min_size=1, max_size=4), combined, max_leaves=6)))
def test_expressions_round_trip(condition):
    assert parse_expression(str(condition)) == condition
