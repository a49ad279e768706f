"""The controller's CPU for a task, by the number of its workers.

The workers are real supervisors in one other process, with no TLS, whose tasks end at once and start no process.
"""

import asyncio
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, cast

from benchmarks.figures import Figures
from benchmarks.rig import running, until
from tradewind.definition.worker_pools import WorkerPool, compile_worker_pool
from tradewind.engine.engine import wall_clock
from tradewind.engine.resource import Key, Resource
from tradewind.engine.runner import KnownImages, Launch, Observer, OpenAttempt
from tradewind.engine.workers.pools import WorkerPools
from tradewind.supervisor import frames
from tradewind.supervisor.attempt import Attempt
from tradewind.supervisor.supervisor import Supervisor
from tradewind.supervisor.worker import work


async def cpu(width: int = 5000) -> Figures:
    return {f"CPU for a task, with {size} stand-in workers": await _cpu(size, width) for size in (20, 200)}


async def _cpu(size: int, width: int) -> str:
    task = {"id": "t", "bash": "true", "workerPool": "p", "expand": {"n": f"{{{{ range({width}) | list }}}}"}}
    runner = _Runner()
    async with running({"wide": {"maxActiveTasks": size, "tasks": [task]}}, runner=runner) as rig:
        pool = compile_worker_pool("p", {"min": size, "max": size, "slots": 1})
        rig.engine.put(Resource(key=Key("WorkerPool", "default", "p"), created_at=wall_clock(), value=pool))
        await until(lambda: sum(worker.greeted for worker in runner.workers.values()) == size)
        before = time.process_time()
        seconds = await rig.time_runs("wide", 1)
        spent, used = time.process_time() - before, sum(worker.tasks > 0 for worker in runner.workers.values())
    return f"{1000 * spent / width:.2f} ms; {width / seconds:.0f} tasks a second, on {used} of them"


class _Runner(WorkerPools):
    """It is its own `Hosts`."""

    def __init__(self) -> None:
        pass

    async def recover(self, observer: Observer, attempts: Sequence[OpenAttempt]) -> set[str]:
        super().__init__(self, observer, cast(Any, None), 1)
        self._server = await asyncio.start_server(self._greet, "127.0.0.1", 0, backlog=1024)
        port = str(self._server.sockets[0].getsockname()[1])
        self._host = await asyncio.create_subprocess_exec(sys.executable, "-m", __name__, port, stdin=-1)
        self.listed("*")
        return set()

    async def serve(self) -> None:
        try:
            await super().serve()
        finally:
            self._host.kill()
            self._server.close()
            await self._host.wait()

    async def identify_image(self, launch: Launch, known: KnownImages) -> str | None:
        return None

    def revision(self, pool: WorkerPool) -> str:
        return "1"

    async def create(self, namespace: str, name: str, pool: WorkerPool) -> None:
        assert self._host.stdin
        self._host.stdin.write(f"{name}\n".encode())

    async def delete(self, namespace: str, name: str, *, kill: bool) -> None:
        raise RuntimeError(f"the worker {name} was given up")

    async def _greet(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(asyncio.CancelledError):
            hello, _ = await frames.receive(reader)
            await self.connected("default", hello["token"], hello, reader, writer)


class _Starter:
    async def run(self, attempt: Attempt) -> frames.Message:
        attempt.begin()
        return {"code": 0, "stopped": False}


async def _host(port: int) -> None:
    async def worker(name: str) -> None:
        async def connect() -> tuple[asyncio.StreamReader, asyncio.StreamWriter, str]:
            return (*await asyncio.open_connection("127.0.0.1", port), name)

        await work(Supervisor(cast(Any, _Starter()), Path()), connect)

    async with asyncio.TaskGroup() as group:
        while name := (await asyncio.to_thread(sys.stdin.readline)).strip():
            group.create_task(worker(name))


if __name__ == "__main__":
    asyncio.run(_host(int(sys.argv[1])))
