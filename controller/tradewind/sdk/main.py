"""A Python task's process: it asks what to run, runs it, and reports how that ended."""

from __future__ import annotations

import json
import os
import signal
import sys

from tradewind.sdk import calling
from tradewind.sdk.client import RESULT_LIMIT, Client, result_as_json
from tradewind.sdk.encoding import to_json
from tradewind.sdk.errors import RETURNED, Defer, FailTask, SkipTask, TaskApiError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

_LONGEST_REASON = 100_000  # the controller shortens it, once it has masked it


def main(run: Callable[[Client], dict[str, Any]] | None = None) -> None:
    """`run` does the work of another kind of task, and gives its outcome."""
    _settle_in()
    client, process = Client.from_environment(), os.getpid()
    assert client is not None
    stop = _Stop()
    try:
        client.briefing()
        with client:
            outcome = (run or _run)(client)
        stop.honour()
        if os.getpid() == process:  # and not a fork of it
            outcome = _report(client, outcome)
    except TaskApiError as error:
        sys.exit(f"[tradewind: {error}]")
    sys.exit(outcome["state"] == "failed")


class _Stop:
    """Turns SIGTERM into `SystemExit`, so that `finally` blocks run. Process 1 would otherwise ignore it."""

    def __init__(self) -> None:
        self._asked = False
        signal.signal(signal.SIGTERM, self._ask)
        os.register_at_fork(after_in_child=lambda: signal.signal(signal.SIGTERM, signal.SIG_DFL))

    def _ask(self, *signal_and_frame: object) -> None:
        self._asked = True
        self.honour()

    def honour(self) -> None:
        """Code that swallows the request and returns has still not finished its work."""
        if self._asked:
            sys.exit(128 + signal.SIGTERM)


def _settle_in() -> None:
    os.dup2(1, 2)  # one stream keeps the lines in order
    sys.path[:] = [folder or os.getcwd() for folder in sys.path]  # noqa: PTH109
    if os.getcwd() == "/" and os.access("/tmp", os.X_OK):  # noqa: PTH109
        os.chdir("/tmp")
    if os.environ.get("HOME", "/") == "/":
        os.environ["HOME"] = "/tmp"


def _run(client: Client) -> dict[str, Any]:
    briefing, context = client.briefing(), client.context()
    outlets = context["outlet_events"]
    try:
        try:
            value, is_answer = calling.run(briefing, context)
        except SystemExit as exiting:
            if exiting.code not in (None, 0):
                raise
            value, is_answer = None, False
        except Defer as deferral:
            kwargs = result_as_json(deferral.kwargs, "what it keeps while deferred")
            resume = {"wait": json.loads(to_json(deferral.wait, "its wait")), "method": deferral.method}
            return {"state": "deferred", "deferral": {**resume, "kwargs": kwargs}, **_events(outlets)}
        if briefing["sensor"] and is_answer and not value:
            return {"state": "failed", "reason": f"{RETURNED}{value!r}"}
        return {"state": "success", "result": _result(value, briefing), **_events(outlets)}
    except SkipTask as skip:
        return {"state": "skipped", "reason": str(skip) or "raised SkipTask"}
    except SystemExit:
        raise
    except BaseException as error:
        return failure(error)


def _result(value: Any, briefing: dict[str, Any]) -> str | None:
    if not briefing["wants_result"]:
        return None
    if value is None:
        value = _written_output()
    return None if value is None else result_as_json(value, "its result")


def _written_output() -> Any:
    try:
        with open(os.environ["TRADEWIND_OUTPUT"], encoding="utf-8", errors="replace") as file:  # noqa: PTH123
            text = file.read(RESULT_LIMIT + 1)
    except FileNotFoundError:
        return None
    if len(text) > RESULT_LIMIT:
        raise ValueError("its result is past the limit of 1 MiB; store the data and pass its address")
    try:
        return json.loads(text)
    except ValueError:
        return text.rstrip("\r\n") or None


def _events(outlets: dict[str, Any]) -> dict[str, Any]:
    extras = result_as_json({uri: event.extra for uri, event in outlets.items() if event.extra}, "an event's extra")
    keys = {uri: list(event.partition_keys) for uri, event in outlets.items() if event.partition_keys}
    return {"extras": extras, "partition_keys": keys}


def failure(error: BaseException) -> dict[str, Any]:
    from tradewind.sdk.tracebacks import describe, print_traceback

    print_traceback(error)
    final = isinstance(error, FailTask)
    reason = str(error) if final and str(error) else f"raised {describe(error)}"
    return {"state": "failed", "reason": reason, "final": final}


def _report(client: Client, outcome: dict[str, Any]) -> dict[str, Any]:
    """An outcome that the controller refuses, such as a misspelt wait, becomes a failure."""
    outcome["reason"] = outcome.get("reason", "")[:_LONGEST_REASON].encode(errors="replace").decode()
    try:
        client.call("finish", **outcome)
    except TaskApiError as error:
        print(f"[tradewind: {error}]", file=sys.stderr)
        outcome = {"state": "failed", "reason": str(error)}
        client.call("finish", **outcome)
    return outcome
