"""What the engine promises a runner, with the real `WorkerPools` behind it: commit first, and then act."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, replace

from tradewind.definition.bodies.base import Script
from tradewind.engine.runner import Ended, Launch, OpenAttempt, Started, Termination
from tradewind.engine.workers.pools import WorkerPools
from tradewind.store.database import StoreError
from tradewind.templating.outputs import Text

NAMESPACE = "team"


@dataclass
class Row:
    task: int
    worker: str = ""
    created: bool = False
    stopped: bool = False
    ended: Ended | None = None
    log_is_complete: bool = False


class Leader:
    def __init__(self, story, epoch):
        self._story, self._dice = story, story.dice
        self.pools, self.is_deposed = WorkerPools(story.nodes, self, None, epoch), False
        self._rows = {name: replace(row) for name, row in story.rows.items() if not (row.ended and row.log_is_complete)}
        self._changed, self._effects, self._work = set(), [], asyncio.Event()
        self._tasks = set()
        for name, row in self._rows.items():
            if row.worker:
                cursor = str(len(story.logs[name]))
                self.pools.adopt(OpenAttempt(name, NAMESPACE, row.created, bool(row.ended), cursor, (), row.worker))
                if row.ended or row.stopped:
                    (self.pools.release if row.ended else self.pools.stop)(name)
            elif not row.ended:
                self._launch_after_commit(name)
        self.pools.pool_changed(NAMESPACE, story.pool.name)
        self.spawn(self.pools.serve())
        self.spawn(self._turn())

    def spawn(self, work):
        self._tasks.add(task := asyncio.ensure_future(work))
        task.add_done_callback(self._tasks.discard)

    def die(self):
        self.is_deposed = True
        for task in self._tasks:
            task.cancel()

    def stop_one(self):
        if running := [name for name, row in self._rows.items() if not row.ended and row.worker]:
            self.change(name := self._dice.choice(running), stopped=True)
            self._effects.append(lambda: self.pools.stop(name))

    def change(self, name, **values):
        vars(self._rows[name]).update(values)
        self._changed.add(name)
        self._work.set()

    # As an `Observer`.

    def report(self, report):
        if isinstance(report, Started):
            self.change(report.name, created=True)
        elif isinstance(report, Ended) and not self._rows[report.name].ended:
            self.change(report.name, ended=report)
            self._effects.append(lambda: self.pools.release(report.name))

    def worker_pool(self, namespace, name):
        return self._story.pool

    def report_pool(self, namespace, name, report):
        pass

    async def place(self, name, worker):
        self.change(name, worker=worker)
        await self.committed()

    async def committed(self):
        done = asyncio.Event()
        self._effects.append(done.set)
        self._work.set()
        await done.wait()

    def open_log(self, name):
        return _Log(self, self._story, name)

    async def round_trip(self):
        await asyncio.sleep(self._dice.choice([0.001, 0.003, 0.003, 0.2]))
        if self.is_deposed:
            raise StoreError("another replica leads")

    async def _turn(self):
        story = self._story
        with suppress(StoreError):
            while True:
                self._work.clear()
                self._begin_attempts()
                rows = {name: replace(self._rows[name]) for name in sorted(self._changed)}
                effects, self._effects, self._changed = self._effects, [], set()
                await self.round_trip()
                story.commit(rows)
                story.after_commit(any(row.worker and not row.created and not row.ended for row in rows.values()))
                await asyncio.sleep(0)
                for effect in effects:
                    effect()
                if any(row.ended for row in rows.values()):
                    self._work.set()
                await self._work.wait()

    def _begin_attempts(self):
        story, spec = self._story, self._story.pool.spec
        for task in story.unstarted(spec.max * spec.slots):
            name = f"t{task}-{story.tries[task]}"
            self._rows[name] = Row(task)
            self._launch_after_commit(name)

    def _launch_after_commit(self, name):
        pool = self._story.pool
        launch = Launch(name, NAMESPACE, "d", "r", "t", 1, Script(Text("")), {}, pool.pod, True, (), pool)
        self.change(name, worker=self.pools.reserve(name, NAMESPACE, pool.name, "") or "")
        self._effects.append(lambda: self.pools.launch(launch))


class _Log:
    def __init__(self, leader, story, name):
        self._leader, self._story, self._name = leader, story, name
        self._unstored, self._cursor, self._listener = b"", None, lambda cursor: None

    async def room(self):
        pass

    def on_stored(self, listener):
        self._listener = listener

    def write(self, data, cursor):
        if not self._unstored:
            self._leader.spawn(self._store())
        self._unstored, self._cursor = self._unstored + data, cursor

    def mark_gap(self, cause):
        if not self._leader.is_deposed:
            self._story.gaps.add(self._name)

    async def close(self):
        await self._store()
        self._leader.change(self._name, log_is_complete=True)

    async def _store(self):
        await asyncio.sleep(0.2)
        with suppress(StoreError):
            await self._leader.round_trip()
            if self._unstored:
                self._story.logs[self._name] += self._unstored
                self._unstored = b""
                self._listener(self._cursor)


def succeeded(row):
    return bool(row.ended) and row.ended.termination is Termination.EXITED and row.ended.exit_code == 0
