"""The exceptions by which a task ends in a chosen way, those that the SDK raises, and how an error is shown."""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Any

RETURNED = "returned "  # begins the reason of a sensor's "not yet", so that the controller sees it is no error

_OWN_FOLDER = os.path.dirname(__file__) + os.sep  # noqa: PTH120


class SkipTask(Exception):
    """Ends the task as `skipped`, with the message as its reason."""


class FailTask(Exception):
    """Ends the task as `failed`, whatever retries it has left."""


class Defer(BaseException):
    """Ends this process, and resumes the task in a new one when `wait` is over. `except Exception` lets it pass.

    `wait` is written like a task's, and may hold a `timedelta` or a `datetime`. An operator resumes in its `method`,
    by default `execute`, and other code from its start. Either is given `kwargs`, which must fit JSON.
    """

    def __init__(
        self, wait: Mapping[str, Any], *, method: str | None = None, kwargs: Mapping[str, Any] | None = None
    ) -> None:
        super().__init__()
        self.wait, self.method, self.kwargs = dict(wait), method, dict(kwargs or {})


class NotFound(KeyError):
    """There is no such Variable or Connection. A `KeyError`, as in Airflow."""

    def __str__(self) -> str:
        return str(self.args[0])


class TaskApiError(Exception):
    """The controller refused a request, or could not be reached."""


def print_traceback(error: BaseException) -> None:
    """Prints the task's own frames, and none of the SDK's."""
    import traceback

    whole = traceback.TracebackException.from_exception(error)
    parts = [whole]
    for part in parts:
        part.stack[:] = [frame for frame in part.stack if not frame.filename.startswith(_OWN_FOLDER)]
        parts += filter(None, (part.__cause__, part.__context__, *(getattr(part, "exceptions", None) or ())))
    sys.stdout.flush()
    sys.stderr.write("".join(whole.format()))


def describe(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}".removesuffix(": ")
