"""How an `airflow` task learns that it has asked for what Tradewind cannot give."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from tradewind.sdk.client import Client
from tradewind.sdk.errors import TaskApiError, print_traceback


class NotServed(BaseException):
    """Fails the task with no retry. Airflow would take an `Exception` for a missing value, or for a soft failure."""


class Unreadable(BaseException):
    """A value exists but cannot be had just now, so no default may take its place."""


def needs_airflow(what: str, fix: str = "rewrite that part of the task") -> NotServed:
    return NotServed(f"{what} needs Airflow's database or API server, and there is none; {fix}")


def logging_errors(function: Callable[..., Any]) -> Callable[..., None]:
    """For what runs once the task's state is settled: as in Airflow, its errors are only logged."""

    def call(*arguments: Any, **options: Any) -> None:
        try:
            function(*arguments, **options)
        except (Exception, NotServed, Unreadable) as error:
            print_traceback(error)

    return call


def ask(client: Client, operation: str, **arguments: Any) -> dict[str, Any]:
    """A refusal raises `Unreadable`, which Airflow cannot take for a missing value."""
    try:
        return client.call(operation, **arguments)
    except TaskApiError as error:
        raise Unreadable(str(error)) from None
