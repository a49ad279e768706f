"""Keeps child processes running from one engine to the next, as Pods are."""

import asyncio
from collections.abc import Sequence

from tradewind.engine.runner import Launch, LogWriter, Observer, OpenAttempt, Report
from tradewind.local.processes import ProcessRunner


class LastingRunner:
    """The `Runner` of each engine in turn, and the one `Observer` of `processes`, whose `serve` the host runs."""

    _observer: Observer

    def __init__(self, processes: ProcessRunner) -> None:
        self._processes, self._has_recovered = processes, False
        self._latest: dict[str, Report | None] = {}  # of each attempt that is not released
        self._closing: set[asyncio.Task[None]] = set()

    async def recover(self, observer: Observer, attempts: Sequence[OpenAttempt]) -> set[str]:
        self._observer = observer
        if not self._has_recovered:
            self._has_recovered = True
            return await self._processes.recover(self, attempts)
        never_created = {each.name for each in attempts if each.name not in self._latest and not each.ended}
        for name in (each.name for each in attempts if each.name not in never_created):
            if report := self._latest.get(name):
                observer.report(report)
            if not self._processes.runs(name):
                self._closing.add(closing := asyncio.create_task(observer.open_log(name).close()))
                closing.add_done_callback(self._closing.discard)
        return never_created

    async def serve(self) -> None:
        await asyncio.Event().wait()

    def launch(self, launch: Launch) -> None:
        self._latest[launch.name] = None
        self._processes.launch(launch)

    def stop(self, name: str) -> None:
        self._processes.stop(name)

    def release(self, name: str) -> None:
        self._latest.pop(name, None)
        self._processes.release(name)

    def report(self, report: Report) -> None:
        self._latest[report.name] = report
        self._observer.report(report)

    async def committed(self) -> None:
        await self._observer.committed()

    def open_log(self, name: str) -> LogWriter:
        return self._observer.open_log(name)
