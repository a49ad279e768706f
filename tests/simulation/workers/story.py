"""One seeded story of a pool's workers and their leaders under faults, judged by what really ran."""

import asyncio
import io
import random
import time
from collections import Counter, defaultdict
from contextlib import contextmanager, redirect_stdout
from types import SimpleNamespace
from unittest import mock

from tests.simulation.workers.leader import NAMESPACE, Leader, succeeded
from tests.simulation.workers.nodes import Nodes, log_of
from tests.simulation.workers.virtual import EPOCH, VirtualLoop
from tradewind.definition.worker_pools import compile_worker_pool
from tradewind.engine.workers.state import WorkerEnd

_LONGEST_SECONDS = 6 * 3600


def play(seed, tasks=200):
    """Returns counts of what happened. Raises `AssertionError` if a promise is broken."""
    loop, ids = VirtualLoop(), SimpleNamespace(urandom=random.Random(seed).randbytes)
    with (
        mock.patch.multiple(time, monotonic=loop.time, time=lambda: EPOCH + loop.time()),
        mock.patch("uuid.os", ids),
        mock.patch("tradewind.supervisor.worker.random", random.Random(seed)),
        redirect_stdout(io.StringIO()),
        asyncio.Runner(loop_factory=lambda: loop) as runner,
    ):
        story = Story(seed, tasks)
        loop.set_exception_handler(lambda loop, context: story.expect(False, repr(context)))
        runner.run(story.play())
    assert not story.breaches, f"seed {seed}: {story.breaches[0]}"
    return story.counts


class Story:
    def __init__(self, seed, tasks):
        self.dice, self.counts, self.breaches = random.Random(seed), Counter(tasks=tasks), []
        self.nodes, self.leaders, self._epoch, self._is_calm = Nodes(self), [], 0, False
        self.rows, self.logs, self.gaps = {}, defaultdict(bytes), set()  # the store
        self.tries, self._due, self._open = Counter(), dict.fromkeys(range(tasks)), set()
        self._started, self._running, self.lost = set(), set(), set()  # what really happened
        self._edit()

    def expect(self, holds, breach):
        if not holds:
            self.breaches.append(f"at {time.monotonic():.3f} s, {breach}")

    def unstarted(self, slots):
        return list(self._due)[: max(0, slots - len(self._open))]

    def commit(self, rows):
        for name, row in rows.items():
            before, self.rows[name] = self.rows.get(name), row
            if not before:
                del self._due[row.task]
                self.tries[row.task] += 1
                self._open.add(name)
            if row.ended and name in self._open:
                self.expect(name not in self._running, f"{name} is stored as ended while it runs: {row}")
                self._open.remove(name)
                if not succeeded(row):
                    self._due[row.task] = None

    def after_commit(self, has_placed):
        if has_placed and not self._is_calm and self.dice.random() < 0.02:
            self.counts["leaders lost between a commit and its hand-over"] += 1
            self._kill_leader()

    @contextmanager
    def executing(self, name):
        row = self.rows.get(name)
        self.expect(name not in self._started, f"{name} starts twice")
        self.expect(row and row.worker and not row.ended, f"{name} starts, and the store has {row}")
        self._started.add(name)
        self._running.add(name)
        try:
            yield
        finally:
            self._running.remove(name)

    async def play(self):
        self._lead()
        while (self._due or self._open) and not self.breaches:
            self.expect(time.monotonic() < _LONGEST_SECONDS, f"{sorted(self._open)} never end")
            await asyncio.sleep(self.dice.expovariate(1 / 4))
            if time.monotonic() < 600:
                self._strike()
        self._is_calm = True
        await asyncio.sleep(400)
        self._judge()

    def _judge(self):
        self.expect(len(self.nodes.pods) == self.pool.spec.min, f"idle, the pool has {list(self.nodes.pods)}")
        for pod in self.nodes.pods.values():
            self.expect(not pod.supervisor.attempts, f"{pod.name} still holds {list(pod.supervisor.attempts)}")
        for name, row in self.rows.items():
            if name in self._started and row.ended:
                self.expect(row.ended.started_at, f"{name} ran, and is stored as never started: {row}")
            if name in self._started and name not in self.lost:
                self.expect(row.stopped or succeeded(row), f"the outcome of {name} is lost: {row}")
                is_whole = self.logs[name] == log_of(name) and name not in self.gaps
                self.expect(is_whole, f"the log of {name} is {self.logs[name]}, with a gap or not: {row}")
            self.expect(not succeeded(row) or row.ended.output.text == name, f"{name} has another's result")
        self.counts["attempts cut short by a fault"] += len(self.lost)

    def _strike(self):
        faults = [self._kill_leader, self._depose_leader, self._edit, self._stop_task]
        of_pods = [self._kill, self._run_out_of_memory, self._evict, self._freeze, self._cut_off, self._reset]
        pods = [pod for pod in self.nodes.pods.values() if not pod.end]
        fault = self.dice.choice(faults + of_pods * bool(pods))
        self.counts[fault.__name__.strip("_").replace("_", " ")] += 1
        fault(self.dice.choice(pods)) if fault in of_pods else fault()

    def _lead(self):
        self._epoch += 1
        self.leaders.append(leader := Leader(self, self._epoch))
        leader.spawn(self.nodes.list_for(leader))

    def _leader(self):
        return next((leader for leader in self.leaders if not leader.is_deposed), None)

    def _bury(self, leader):
        leader.die()
        self.leaders.remove(leader)

    def _kill_leader(self):
        if leader := self._leader():
            self._bury(leader)
            asyncio.get_running_loop().call_later(self.dice.choice([0.01, 4, 4, 30]), self._lead)

    def _depose_leader(self):
        """It goes on for a while beside its successor."""
        if leader := self._leader():
            leader.is_deposed = True
            asyncio.get_running_loop().call_later(self.dice.uniform(0, 5), self._bury, leader)
            self._lead()

    def _edit(self):
        choose = self.dice.choice
        spec = {"min": choose([0, 1]), "max": choose([1, 3, 3]), "slots": choose([1, 4, 4]), "idleTimeout": "20s"}
        self.pool = compile_worker_pool("pool", spec | {"image": choose("ab"), "maxTasks": choose([None, 3, 30])})
        if leader := self._leader():
            leader.pools.pool_changed(NAMESPACE, self.pool.name)

    def _stop_task(self):
        if leader := self._leader():
            leader.stop_one()

    def _kill(self, pod):
        pod.kill(WorkerEnd("it was killed"))

    def _run_out_of_memory(self, pod):
        pod.kill(WorkerEnd("it ran out of memory", out_of_memory=True))

    def _evict(self, pod):
        pod.delete()

    def _freeze(self, pod):
        """For good. To a controller, a frozen worker is one that is silent."""
        pod.silent_until, pod.is_doomed = float("inf"), True

    def _cut_off(self, pod):
        if time.monotonic() > pod.silent_until + 15:
            pod.silent_until = time.monotonic() + self.dice.choice([1, 5, 12])

    def _reset(self, pod):
        pod.reset_connections()
