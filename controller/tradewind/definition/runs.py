"""Checks on a request for a run."""

from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from typing import Any

from tradewind.definition.model import Dag
from tradewind.definition.problems import Invalid, Problem, noting
from tradewind.resources.backfill import MAX_REGEX_LENGTH
from tradewind.resources.dag_run import check_given_id
from tradewind.scheduling.errors import RuleError
from tradewind.scheduling.partition_keys import Partition
from tradewind.scheduling.states import RunType


def run_id_of(name: str, given: str | None) -> str:
    """The run id of the DAGRun called `name`."""
    return given or RunType.MANUAL.run_id(name)


def check_run_id(run_id: str) -> None:
    try:
        check_given_id(run_id)
    except RuleError as error:
        raise Invalid([Problem(("spec", "runId"), error.message, error.fix)]) from None


def check_conf(dag: Dag, conf: Mapping[str, Any]) -> None:
    """Raise `Invalid` unless the DAG's params, with `conf` over them, fit its `paramsSchema`."""
    if dag.params_schema is None:
        return
    from tradewind.definition.params_schema import misfits  # slow to import, and seldom needed

    path, fix = ("spec", "conf"), "change it to fit the DAG's paramsSchema"
    problems: list[Problem] = []
    with noting(problems, path):
        found = misfits(dag.params_schema, {**dag.params, **conf})
        problems += (Problem((*path, *misfit.path), misfit.message, fix) for misfit in found)
    if problems:
        raise Invalid(problems)


def check_logical_date(date: datetime) -> None:
    """Deadlines and intervals are counted from it, so it needs room on both sides."""
    if not 1000 <= date.year <= 9000:
        raise Invalid([Problem(("spec", "logicalDate"), "is outside the years 1000 to 9000", "check the year")])


def partition_named(dag: Dag, key: str) -> Partition:
    """With the date that it names, if any. Raises `Invalid` if the DAG's schedule gives keys of another form."""
    if dag.partitions:
        try:
            return Partition(key, dag.partitions.format.read(key).astimezone(UTC))
        except RuleError as error:
            raise Invalid([Problem(("spec", "partitionKey"), error.message, "write it in that format")]) from None
    dates = {mapping.date_of(key) for mapping in dag.datasets.mappings.values()} - {None} if dag.datasets else set()
    return Partition(key, dates.pop() if len(dates) == 1 else None)


def task_matcher(pattern: str) -> Callable[[str], bool]:
    """Tells whether a task's id holds a match of the pattern, anywhere. Raises `Invalid`."""
    from tradewind.definition.regexes import searcher  # seldom needed

    try:
        if len(pattern) > MAX_REGEX_LENGTH:
            raise RuleError(f"is longer than the limit of {MAX_REGEX_LENGTH:,} characters", "shorten it")
        return searcher(pattern)
    except RuleError as error:
        raise Invalid([Problem(("spec", "taskRegex"), error.message, error.fix)]) from None
