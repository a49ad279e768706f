"""The real engine and store, led through one seeded story with faults, and judged after every step."""

import logging
import random
from collections import Counter
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import partial
from types import SimpleNamespace
from unittest import mock
from uuid import uuid4

from tests.engine.harness import HOME, Install, seconds
from tests.simulation import cast, ending, succession
from tests.simulation.agenda import Agenda
from tests.simulation.edges import Pods, Recipient, watch_commits
from tests.simulation.faults import RELIST, Crash, Faults
from tests.simulation.feed import Feed
from tests.simulation.judge import Judge
from tests.simulation.stored import Stored
from tests.simulation.story import Story
from tradewind.engine.faults import Restart
from tradewind.engine.resource import Key
from tradewind.notify.notice import Channel, Delivery
from tradewind.store.changes import Changes
from tradewind.store.queries import resources_in_use
from tradewind.store.schema import create_disposable


@dataclass(frozen=True)
class Scale:
    dags: int
    tasks: int
    moves: int


SCALES = {"tiny": Scale(2, 2, 2), "small": Scale(3, 4, 20), "large": Scale(4, 5, 60)}


@dataclass(frozen=True)
class Plan:
    seed: int
    size: str = "small"
    crash_at: int | None = None  # the one point to crash at; 0 for none, and None for many at random

    @property
    def scale(self):
        return SCALES[self.size]

    @property
    def restores(self):
        return self.crash_at is None and self.seed % 4 == 3

    @property
    def has_bugs(self):
        return self.crash_at is None and self.seed % 8 in (5, 6)

    @property
    def outlives_retention(self):
        return self.crash_at is None and self.seed % 4 == 0


class Broken(AssertionError):
    """A promise, with how to replay its breach."""


class Simulation(Install):
    def __init__(self, url, plan):
        super().__init__(url, parallelism=cast.PARALLELISM)
        self.plan, self.counts, self.trace = plan, Counter(), []
        self.dice = random.Random(f"faults {plan.seed}")
        crash_rate = self.dice.choice([0.003, 0.01, 0.03]) if plan.crash_at is None else 0
        self.faults = Faults(self.dice, self.counts, crash_rate=crash_rate, crash_at=plan.crash_at, unreliable=True)
        self.faults.bug_rate = 0.003 if plan.has_bugs else 0
        self.agenda = Agenda(lambda: self.now, self.faults)
        self.runner, self.recipient, self.stored = Pods(self), Recipient(self), Stored(self.sql)
        self.story = Story(self, random.Random(f"story {plan.seed}"))
        self.judge = Judge(self)
        self.unfenced = self.database
        self.feed, self._in_turn = Feed(self), False

    async def play(self):
        """Raises `Broken`."""
        with self._surroundings():
            try:
                await create_disposable(self.database)
                await self._play()
            except Exception as error:
                raise Broken(self._account(error)) from error
            finally:
                self.stored.close()
                await self.close()
        self.counts.update(stories=1, runs=len(self.stored.run))
        return self

    def note(self, text):
        self.trace.append(f"{seconds(self.now):9.2f}  {text}")

    def apply(self, kind, name, spec, namespace=HOME):
        key = Key(kind, namespace, name)
        uid = self.resources[key].uid if key in self.resources else str(uuid4())
        with self._unheard():
            problems = super().apply(kind, name, spec, namespace)
        self.resources[key] = replace(self.resources[key], uid=uid)
        if self.engine:
            self.feed.changed(key)
        return problems

    def delete(self, kind, name, namespace=HOME):
        key = Key(kind, namespace, name)
        self.feed.deleted(key, self.statuses.get(key, {}))
        self.judge.forget(key)
        with self._unheard():
            super().delete(kind, name, namespace)

    async def lead(self):
        """Start a leader, and another for as long as each dies at its start."""
        while self.engine is None:
            self.now += timedelta(milliseconds=1)  # run ids hold the time, and no takeover is instant
            self.database = await succession.database_of_next_leader(self)
            watch_commits(self, self.database)
            with suppress(Crash):
                await self._start_from_a_cache()
                if not self.judge.only_forgetting:
                    self.forgo_retention()
                self.counts["stalls of a DAG"] += len(self.engine.world.stalled)
                self.engine.inbox.call = partial(self.agenda.ask, self.engine.inbox.call)
            await self._bury_if_dead()

    async def kill(self):
        await self.agenda.clear()
        self.feed, self.faults.died_at = Feed(self), None
        await super().kill()

    async def _start_again(self):
        self._note_restart()

    @contextmanager
    def _discarding(self):
        try:
            yield
        except Restart:
            self._note_restart()

    def _note_restart(self):
        self.faults.died_at = self.faults.died_at or "by its own choice"
        self.counts["restarts"] += 1

    async def pass_time(self, until=None):
        """With no limit, until there is nothing left to do."""
        while True:
            await self.lead()
            self._plan_background_work()
            if await self._step():
                continue
            times = filter(None, (self.engine.next_due, self.runner.next_due, self.agenda.next_due, until))
            if (until and self.now >= until) or (due := min(times, default=None)) is None:
                return
            self.now = due

    async def _play(self):
        self.story.set_up()
        upheavals = succession.Upheavals(self)
        for _ in range(self.plan.scale.moves):
            await self.lead()
            if pause := self.story.move():
                await self.pass_time(self.now + pause)
            else:  # the next move comes in the midst of things
                for _ in range(self.dice.randrange(4)):
                    await self.lead()
                    await self._step()
            await upheavals.maybe()
        await self.pass_time(self.now + timedelta(seconds=30))
        self.faults.calm()
        for _ in range(3):  # a DAG that has come back may turn out to be paused, and a crash may lose a command
            await self.lead()
            self.story.put_things_right()
            await self.pass_time()
        ending.check(self)
        await succession.check_that_a_restart_changes_nothing(self)
        if self.plan.outlives_retention:
            await succession.check_that_retention_lets_nothing_run_again(self)

    async def _step(self):
        """Do one of the things that are due, if any is."""
        due = self.agenda.due()
        turn_is_due = self.engine.next_due is not None and self.engine.next_due <= self.now
        if not due and not turn_is_due:
            return False
        self.counts["steps"] += 1
        assert self.counts["steps"] < 1000 + 200 * self.plan.scale.moves, "liveness: the install never comes to rest"
        with suppress(Crash), self._discarding():
            if item := self.dice.choice(due + [None] * turn_is_due):
                self.note(item.label)
                await self.agenda.run(item)
            else:
                self.note("turn")
                await self._turn()
        await self.agenda.note_answers()
        self.judge.raise_any_breach()
        await self._bury_if_dead()
        if self.faults.strikes(0.003, "stalls"):
            self.now += timedelta(seconds=self.dice.choice([0.5, 3, 12]))
        return True

    async def _turn(self):
        self._in_turn = True
        try:
            for work in await self.engine.turn():
                self.agenda.spawn(work.__name__, work)
        finally:
            self._in_turn = False

    async def meanwhile(self):
        """Other work goes on while a turn waits for its commit, when the engine's memory is ahead of the store."""
        in_turn, self._in_turn = self._in_turn, False
        while in_turn and (due := self.agenda.due()) and self.dice.random() < 0.5:
            item = self.dice.choice(due)
            self.note(f"meanwhile: {item.label}")
            await self.agenda.run(item)
        self._in_turn = in_turn

    async def _start_from_a_cache(self):
        """A standby's may lack the newest resources. Like the controller, it reads those that the store has in use."""
        in_use = {Key(*each[:3]) for each in await resources_in_use(self.database)}
        everything, since = self.resources, self.now - timedelta(seconds=RELIST)
        new = (key for key, each in everything.items() if each.created_at > since and not each.mirror)
        lagging = (key for key in new if key.kind in ("DAG", "DAGRun", "Backfill"))
        unseen = [
            key for key in lagging if self.faults.strikes(0.3, "resources missing from a cache") and key not in in_use
        ]
        self.resources = {key: resource for key, resource in everything.items() if key not in unseen}
        try:
            await self.start()
        finally:
            self.resources = everything
        for key in unseen:
            self.feed.changed(key)

    async def _bury_if_dead(self):
        if self.faults.died_at:
            self.note(f"crash {self.faults.died_at}")
            await self.kill()
            self.now += timedelta(seconds=self.dice.choice([0, 0, 0.5, 4, 4, 15, 100]))

    def _plan_background_work(self):
        agenda, engine = self.agenda, self.engine
        if (due := self.runner.next_due) and due <= self.now:
            agenda.add_once(timedelta(), "Pods go on", self.runner.play)
        if any(writer.closing or writer.size for writer in engine.logs._unstored):
            agenda.add_once(timedelta(seconds=0.2), "logs are stored", engine.logs.flush)
        if any(each.state is Delivery.PENDING for each in self.stored.notification.values()):
            agenda.add_once(timedelta(seconds=1), "the outbox tries", engine.outbox.deliver_due)

    def _write_statuses(self, changed):
        self.feed.show_soon(changed)

    @contextmanager
    def _unheard(self):
        engine, self.engine = self.engine, None
        yield
        self.engine = engine

    def _surroundings(self):
        stack, senders = ExitStack(), dict.fromkeys([Channel.EMAIL, Channel.WEBHOOK], self.recipient)
        stack.enter_context(mock.patch("tradewind.engine.engine.make_senders", return_value=senders))
        stack.enter_context(mock.patch.object(Changes, "save", self._save_or_fail(Changes.save)))
        # Ids decide the order in which rows are read back.
        stack.enter_context(mock.patch("uuid.os", SimpleNamespace(urandom=random.Random(self.plan.seed).randbytes)))
        logging.getLogger("tradewind").addHandler(self.judge.log_handler)
        stack.callback(logging.getLogger("tradewind").removeHandler, self.judge.log_handler)
        return stack

    def _save_or_fail(self, save):
        def saving(changes, record):
            save(changes, record)
            if self._in_turn:
                self.faults.maybe_bug()

        return saving

    def _account(self, error):
        plan = self.plan
        replay = f"python -m tests.simulation --seed {plan.seed} --size {plan.size}"
        replay += "" if plan.crash_at is None else f" --crash-at {plan.crash_at}"
        replay += " --postgres" if self.database.is_postgres else ""
        return "\n".join([str(error) or repr(error), f"Replay it with: {replay}", *self.trace[-15:]])
