"""Worker Pods, each with the real supervisor and dialler, and with coroutines for processes."""

import asyncio
import time
from contextlib import suppress
from pathlib import Path

from tests.simulation.workers.leader import NAMESPACE
from tests.simulation.workers.virtual import Socket
from tradewind.engine.workers.state import WorkerEnd
from tradewind.supervisor import frames
from tradewind.supervisor.supervisor import Supervisor
from tradewind.supervisor.worker import work

LINES = 3


def log_of(name):
    return "".join(f"{name} line {line}\n" for line in range(LINES)).encode()


class Pod:
    """It is also its supervisor's `Starter`."""

    def __init__(self, story, name, revision):
        self._story, self._dice, self.name, self.revision, self.born = story, story.dice, name, revision, time.time()
        self.is_deleted = self.is_running = self.is_doomed = False
        self.end, self.silent_until = None, 0
        self._is_of_another_version = self._dice.random() < 0.05
        self.supervisor, self._sockets, self._processes = Supervisor(self, Path()), [], set()
        self._main = asyncio.ensure_future(self._live())

    def delete(self):
        self.is_deleted = True
        if self.is_running:
            self.supervisor.drain()
        else:
            self.kill(WorkerEnd("it was deleted"))
        self._story.nodes.changed(self)

    def kill(self, end):
        if not self.end:
            self.end = end
            if not end.was_empty:
                self._story.lost.update(self.supervisor.attempts)
            self.supervisor.exiting.set()
            self.reset_connections()
            for task in (self._main, *self._processes):
                task.cancel()
            self._story.nodes.changed(self)

    def reset_connections(self):
        for socket in self._sockets:
            socket.abort()
        self._sockets.clear()

    async def run(self, attempt):
        if self.end or attempt.stopped.is_set():
            return {"stopped": True}
        self._story.expect(not self._is_of_another_version, f"{self.name} is of another version, and got a task")
        self._processes.add(process := asyncio.current_task())
        try:
            with self._story.executing(attempt.name):
                attempt.begin()
                pause = self._dice.choice([0, 0, 0.01, 0.1, 2])
                for line in log_of(attempt.name).splitlines(keepends=True):
                    attempt.write(line)
                    with suppress(TimeoutError):
                        await asyncio.wait_for(attempt.stopped.wait(), pause)
        finally:
            self._processes.discard(process)
        return {"code": 0, "stopped": attempt.stopped.is_set(), "written": attempt.name}

    async def _live(self):
        await asyncio.sleep(self._dice.uniform(0.5, 3))
        self.is_running = True
        self._story.nodes.changed(self)
        await work(self.supervisor, self._connect)
        self.kill(WorkerEnd("it exited", was_empty=not self.supervisor.attempts))

    def _is_heard(self):
        return time.monotonic() >= self.silent_until

    async def _connect(self):
        await asyncio.sleep(0.003)
        if not (self._story.leaders and self._is_heard()):
            raise ConnectionRefusedError
        leader, socket = self._dice.choice(self._story.leaders), Socket(self._dice, self._is_heard)
        self._sockets.append(socket)

        async def greet():
            try:
                with suppress(*frames.BROKEN):
                    hello, _ = await frames.receive(socket.peer.reader)
                    hello["protocol"] -= self._is_of_another_version
                    await asyncio.sleep(self._dice.choice([0.01, 0.01, 1]))  # the token's review
                    await leader.pools.connected(NAMESPACE, self.name, hello, socket.peer.reader, socket.peer)
            finally:
                socket.peer.abort()

        leader.spawn(greet())
        return socket.reader, socket, ""


class Nodes:
    """As `Hosts`, with a watch that lags."""

    def __init__(self, story):
        self._story, self.pods = story, {}

    def revision(self, pool):
        return pool.pod.image

    async def create(self, namespace, name, pool):
        self.pods[name] = Pod(self._story, name, self.revision(pool))
        self.changed(self.pods[name])

    async def delete(self, namespace, name, *, kill):
        if pod := self.pods.get(name):
            pod.delete()
            if kill:
                self._story.expect(pod.is_doomed or not pod.supervisor.attempts, f"{name} is killed for no reason")
                asyncio.get_running_loop().call_later(1, pod.kill, WorkerEnd("it was killed"))

    def changed(self, pod):
        if pod.end and pod.is_deleted:
            self.pods.pop(pod.name, None)
        for leader in self._story.leaders:
            leader.spawn(self._tell_later(leader, pod))

    async def list_for(self, leader):
        await asyncio.sleep(self._story.dice.choice([0.05, 2]))
        for pod in list(self.pods.values()):
            self._tell(leader, pod)
        for worker in list(leader.pools.workers.values()):
            if worker.name not in self.pods:
                leader.pools.ended(worker, WorkerEnd("its Pod was removed"))
        leader.pools.listed("*")

    async def _tell_later(self, leader, pod):
        await asyncio.sleep(self._story.dice.choice([0.05, 0.05, 2]))
        if pod.name in self.pods or (NAMESPACE, pod.name) in leader.pools.workers:
            self._tell(leader, pod)

    def _tell(self, leader, pod):
        worker = leader.pools.seen(NAMESPACE, pod.name, self._story.pool.name, pod.revision, pod.born)
        worker.link.draining |= pod.is_deleted
        if pod.end:
            leader.pools.ended(worker, pod.end)
        elif pod.is_running:
            worker.running_since = worker.running_since or time.monotonic()
