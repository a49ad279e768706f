"""The warm process: it imports Airflow once, and forks a child for each file.

Requests and answers are lines of JSON. `{"list": FOLDER}` gets one answer, and `{"load": [JOB...]}` one for each job,
in the order in which they end.
"""

from __future__ import annotations

import faulthandler
import json
import logging
import os
import selectors
import signal
import sys
import time
import traceback
import warnings
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, timezone
from importlib import import_module
from tempfile import TemporaryFile
from typing import Any, NoReturn

from tradewind.airflow_runner.loading import dag_files, first_found, the_bag, without_garbage_collection
from tradewind.importer.inside.child import describe_file
from tradewind.importer.inside.dags import describe_dag
from tradewind.importer.inside.marks import SALTS
from tradewind.importer.inside.stand_ins import Ledger

_COMMON = ("jinja2.sandbox", "jsonschema", "airflow.models.variable", "airflow.models.connection")
_GRACE_SECONDS = 1  # for a child that has run out of time to say where


class _Child:
    def __init__(self, index: int, job: dict[str, Any], seconds: float) -> None:
        self.index, self.deadline, self._seconds = index, time.monotonic() + seconds + _GRACE_SECONDS, seconds
        self._answer, self._folder = bytearray(), job["folder"]
        self._stack = TemporaryFile("w+")  # noqa: SIM115 (`end` closes it)
        self.pipe, writer = os.pipe()
        self._pid = os.fork()
        if self._pid == 0:
            self._work(job, writer)
        os.close(writer)

    def _work(self, job: dict[str, Any], writer: int) -> NoReturn:
        try:
            os.setpgid(0, 0)
            os.dup2(sys.stdout.fileno(), sys.stderr.fileno())
            sys.dont_write_bytecode = True  # into the user's folder
            faulthandler.enable(self._stack)
            faulthandler.dump_traceback_later(self._seconds, file=self._stack, exit=True)
            with os.fdopen(writer, "w") as pipe:
                try:
                    answer = describe_file(**job)
                except BaseException:
                    answer = {"errors": [traceback.format_exc(limit=-3).strip()]}
                print(json.dumps(answer), file=pipe)
        finally:
            os._exit(0)

    def read(self) -> bool:
        """Whether there is no more. A process that the file started may keep the pipe open."""
        data = os.read(self.pipe, 2**20)
        self._answer += data
        return not data or data.endswith(b"\n")

    def end(self) -> dict[str, Any]:
        for kill in (os.killpg, os.kill):
            with suppress(ProcessLookupError, PermissionError):
                kill(self._pid, signal.SIGKILL)
        status = os.waitstatus_to_exitcode(os.waitpid(self._pid, 0)[1])
        os.close(self.pipe)
        with self._stack:
            if self._answer.endswith(b"\n"):
                return dict(json.loads(self._answer))
            self._stack.seek(0)
            return {"errors": [self._last_words(status, self._stack.read())]}

    def _last_words(self, status: int, stack: str) -> str:
        own = [line.split('"') for line in stack.splitlines() if f'"{self._folder}{os.sep}' in line]
        place = f" (at {os.path.relpath(own[0][1], self._folder)}:{own[0][2].split()[2]})" if own else ""
        if stack.startswith("Timeout") or time.monotonic() >= self.deadline:
            return (
                f"it was still loading after {self._seconds:g} s{place}; move slow work into a task, or raise --timeout"
            )
        return f"its process ended with {signal.Signals(-status).name if status < 0 else f'exit code {status}'}{place}"


def _load(jobs: list[dict[str, Any]], seconds: float, at_once: int) -> Iterator[dict[str, Any]]:
    waiting = list(enumerate(jobs))[::-1]
    running: set[_Child] = set()
    with selectors.PollSelector() as selector:
        try:
            while waiting or running:
                while waiting and len(running) < at_once:
                    running.add(child := _Child(*waiting.pop(), seconds))
                    selector.register(child.pipe, selectors.EVENT_READ, child)
                now = time.monotonic()
                ready = {key.data for key, _ in selector.select(min(child.deadline for child in running) - now)}
                for child in [it for it in running if (it.read() if it in ready else it.deadline <= now)]:
                    running.remove(child)
                    selector.unregister(child.pipe)
                    answer = child.end()
                    modules = answer.pop("modules", ())
                    yield answer | {"index": child.index}
                    _warm(modules)
        finally:
            for child in running:
                child.end()


def _warm(modules: Any) -> None:
    """Imports the modules of Airflow that one file has needed, since other files will need them too."""
    if missing := [name for name in modules if name not in sys.modules]:
        with without_garbage_collection():
            for name in missing:
                with suppress(Exception):
                    import_module(name)


def _rehearse() -> None:
    """Fills the caches of patterns, signatures and classes, which each child would fill for itself."""
    with suppress(Exception):
        dag = first_found("DAG", "airflow.sdk", "airflow")("rehearsal", start_date=datetime.now(timezone.utc))
        bash = first_found("BashOperator", "airflow.providers.standard.operators.bash", "airflow.operators.bash")
        bash(task_id="a", dag=dag, bash_command="a").set_downstream(bash(task_id="b", dag=dag, bash_command="b"))
        describe_dag(dag, Ledger(SALTS[0]))


def main() -> None:
    requests, answers = os.fdopen(os.dup(0)), os.fdopen(os.dup(1), "w", buffering=1)
    with open(os.devnull, "r+") as nothing:  # noqa: PTH123
        for stream in (0, 1):
            os.dup2(nothing.fileno(), stream)
    for pipe in (requests, answers):
        os.register_at_fork(after_in_child=pipe.close)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    warnings.simplefilter("ignore")

    with without_garbage_collection():
        import airflow

        logging.disable()
        the_bag()
        _rehearse()
    _warm(_COMMON)
    print(json.dumps({"version": airflow.__version__}), file=answers)
    for request in map(json.loads, requests):
        if "list" in request:
            print(json.dumps({"files": dag_files(request["list"])}), file=answers)
        else:
            for answer in _load(request["load"], request["seconds"], request["at_once"]):
                print(json.dumps(answer), file=answers)
