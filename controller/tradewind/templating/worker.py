"""The process that renders templates of unknown cost, one at a time. It ends when its standard input does.

It is sent pickles, and answers in lines of JSON: a template that broke out of the sandbox could forge an answer.
"""

import json
import math
import pickle
import resource
import sys
import time
from collections.abc import Sequence
from dataclasses import asdict, astuple
from typing import Any

from tradewind.templating.field import Job, render_field
from tradewind.templating.inputs import Large, Unreadable
from tradewind.templating.limits import CPU_SECONDS, MEMORY, UNLIMITED, Budget
from tradewind.templating.outputs import TemplateError


def _send(message: dict[str, Any]) -> None:
    print(json.dumps(message, default=list), flush=True)


def _receive() -> Any:
    return pickle.load(sys.stdin.buffer)


class _AskingLookups:
    """Asks the controller for each value that one job reads."""

    def __init__(self) -> None:
        self._answers: dict[tuple[object, ...], Any] = {}

    def _ask(self, method: str, *arguments: object) -> Any:
        if (method, *arguments) not in self._answers:
            _send({"lookup": method, "arguments": arguments})
            self._answers[method, *arguments] = _receive()
        if isinstance(answer := self._answers[method, *arguments], Unreadable):
            raise answer
        return answer

    def variable(self, key: str) -> Any:
        return self._ask("variable", key)

    def connection(self, conn_id: str) -> Any:
        return self._ask("connection", conn_id)

    def pull(self, task_id: str, map_indexes: Sequence[int] | None) -> Any:
        return self._ask("pull", task_id, None if map_indexes is None else tuple(map_indexes))

    def texts(self, wanted: Sequence[Large]) -> Any:
        return self._ask("texts", *map(astuple, wanted))


def _answer(job: Job) -> dict[str, Any]:
    # The limit counts from the start of the process, so it moves on with each job.
    _, ceiling = resource.getrlimit(resource.RLIMIT_CPU)
    resource.setrlimit(resource.RLIMIT_CPU, (math.ceil(time.process_time()) + CPU_SECONDS, ceiling))
    try:
        return asdict(render_field(job, _AskingLookups(), Budget(UNLIMITED)))
    except TemplateError as error:
        return {"error": error.message, "fix": error.fix, "line": error.line}


def main() -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # a core file would hold secrets
    if sys.platform != "darwin":  # macOS refuses this limit
        resource.setrlimit(resource.RLIMIT_AS, (MEMORY, MEMORY))
    while sys.stdin.buffer.peek():  # type: ignore[union-attr]
        _send(_answer(_receive()))


if __name__ == "__main__":
    main()
