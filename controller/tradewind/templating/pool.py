"""Starts workers when they are needed, shares them fairly, and stops them when they are idle or stuck."""

import asyncio
import json
import os
import pickle
import signal
import sys
from asyncio.subprocess import DEVNULL, PIPE, Process
from contextlib import suppress
from dataclasses import replace
from typing import Any

from tradewind.templating.field import Field, Job
from tradewind.templating.inputs import Facts, Large, NamespaceLookups, Unreadable, loading
from tradewind.templating.limits import CPU_SECONDS, MAX_RENDERING, WALL_SECONDS, over_limit
from tradewind.templating.outputs import TemplateError, Text
from tradewind.waiting import Turns

WORKERS = 3
IDLE_SECONDS = 30
_INHERITED = ("TZ", "PYTHONTZPATH", "PYTHONHOME", "LD_LIBRARY_PATH")


class Pool:
    def __init__(self) -> None:
        self._turns = Turns(in_all=WORKERS, per_namespace=WORKERS - 1, per_dag=1)
        self._idle: dict[Process, asyncio.TimerHandle] = {}
        self._alive: dict[Process, asyncio.Task[int]] = {}

    async def render(self, job: Job, lookups: NamespaceLookups) -> Field:
        async with self._turns.take(lookups.namespace, job.facts.run.dag_id if job.facts.run else ""):
            worker = self._take_idle() or await self._start()
            try:
                async with asyncio.timeout(WALL_SECONDS):
                    answer = await _converse(worker, job, lookups)
            except BaseException as error:
                self._stop(worker)
                if isinstance(error, TimeoutError):
                    raise over_limit("the time to render the template", f"{WALL_SECONDS} seconds") from None
                raise
            self._idle[worker] = asyncio.get_running_loop().call_later(IDLE_SECONDS, self._stop, worker)
        return _field(answer)

    async def close(self) -> None:
        for worker in self._alive:
            self._stop(worker)
        await asyncio.gather(*self._alive.values())

    def _take_idle(self) -> Process | None:
        while self._idle:
            worker, timer = self._idle.popitem()  # the latest, so that spare ones time out
            timer.cancel()
            if worker.returncode is None:
                return worker
        return None

    async def _start(self) -> Process:
        environment = {name: os.environ[name] for name in _INHERITED if name in os.environ}
        worker = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", "tradewind.templating.worker"),
            env=environment | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
            stdin=PIPE,
            stdout=PIPE,
            stderr=DEVNULL,  # a traceback may hold a secret
            limit=2 * MAX_RENDERING,
            start_new_session=True,  # Ctrl-C is for the controller to handle
        )
        self._alive[worker] = asyncio.create_task(worker.wait())
        self._alive[worker].add_done_callback(lambda _: self._alive.pop(worker))
        return worker

    def _stop(self, worker: Process) -> None:
        if timer := self._idle.pop(worker, None):
            timer.cancel()
        with suppress(ProcessLookupError):
            worker.kill()


async def _converse(worker: Process, job: Job, lookups: NamespaceLookups) -> dict[str, Any]:
    assert worker.stdin
    assert worker.stdout
    message: Any = replace(job, facts=_portable(job.facts))
    while True:
        worker.stdin.write(pickle.dumps(message))
        try:
            line = await worker.stdout.readline()
        except ValueError:
            raise over_limit("the rendered text, with its secrets,", "8 MiB") from None
        if not line:
            raise _died(await worker.wait())
        answer: dict[str, Any] = json.loads(line)
        if "lookup" not in answer:
            return answer
        message = await _look_up(lookups, answer["lookup"], *answer["arguments"])


def _portable(facts: Facts) -> Facts:
    """Not every Mapping can be pickled."""
    run = facts.run and replace(facts.run, conf=dict(facts.run.conf), macros=dict(facts.run.macros))
    return Facts(run, facts.task, dict(facts.params), dict(facts.extra))


async def _look_up(lookups: NamespaceLookups, method: str, *arguments: Any) -> Any:
    try:
        if method == "texts":
            return await loading(lookups, lambda: lookups.texts([Large(*each) for each in arguments]))
        reads: dict[str, Any] = {"variable": lookups.variable, "connection": lookups.connection, "pull": lookups.pull}
        return reads[method](*arguments)
    except Unreadable as error:
        return Unreadable(str(error))


def _died(status: int) -> TemplateError:
    if status == -signal.SIGXCPU:
        return over_limit("the template's processor time", f"{CPU_SECONDS} seconds")
    return TemplateError(f"the process that renders templates ended with status {status}", fix="simplify the template")


def _field(answer: dict[str, Any]) -> Field:
    if "error" in answer:
        raise TemplateError(answer["error"], fix=answer["fix"], line=answer["line"])
    values = {name: Text(**value) for name, value in answer["shell_values"].items()}
    return Field(Text(**answer["text"]), values, frozenset(answer["secrets"]))
