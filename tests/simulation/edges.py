"""Commits, Pods and the recipients of notifications: unreliable, and watched for what the engine asks of them."""

import json
from contextlib import asynccontextmanager, suppress
from functools import partial

from tests.engine.scripted import ScriptedRunner
from tests.simulation.faults import Crash
from tradewind.engine.runner import Ended
from tradewind.notify.outbox import Undeliverable
from tradewind.notify.webhook import json_payload
from tradewind.store.database import Database

_MISHAPS = ["evict", "sleep 2; evict", "sleep 2; evict", "pend no room", "quota exceeded", "refuse bad image"]


def watch_commits(simulation, database):
    def committed():
        simulation.counts["commits"] += 1
        simulation.judge.committed(simulation.stored.look())
        simulation.faults.point("after a commit")

    @asynccontextmanager
    async def transaction():
        await simulation.meanwhile()
        async with Database.transaction(database) as connection:
            yield connection
            simulation.faults.point("before a commit")
        committed()

    async def write_at_once(upserts):
        await simulation.meanwhile()
        simulation.faults.point("before a commit")
        await Database._write_at_once(database, upserts)
        committed()

    database.transaction, database._write_at_once = transaction, write_at_once


class Pods(ScriptedRunner):
    def __init__(self, simulation):
        super().__init__(lambda: simulation.now)
        self._simulation = simulation

    def named(self, name):
        return next((pod for pod in self.pods if pod.launch.name == name), None)

    def running(self):
        return [pod for pod in self.pods if not pod.released and (pod.end is None or pod.end.at > self._now())]

    async def recover(self, observer, attempts):
        names = {attempt.name for attempt in attempts}
        for pod in self.pods:
            pod.released |= pod.launch.name not in names  # as the real runner removes a stray
        return await super().recover(_Watch(self._simulation, observer), attempts)

    def reserve(self, name, namespace, pool, operator):
        return name  # a worker of its own

    def launch(self, launch):
        faults = self._simulation.faults
        faults.point("before a launch")
        self._simulation.judge.launching(launch)
        if faults.strikes(0.1, "Pods disrupted"):
            self.mishaps.append(self._simulation.dice.choice(_MISHAPS))
        super().launch(launch)
        self._simulation.counts["Pods"] += 1
        faults.point("after a launch")

    def stop(self, name):
        self._simulation.faults.point("before a stop")
        self._simulation.judge.stopping(name)
        super().stop(name)
        self._simulation.faults.point("after a stop")

    def release(self, name):
        self._simulation.faults.point("before a release")
        self._simulation.judge.releasing(name)
        super().release(name)
        self._simulation.faults.point("after a release")

    def lose_engine(self):
        for pod in self.pods:  # the real runner removes a Pod only once its log is stored
            if pod.log and not pod.log.stored.is_set():
                pod.released = False
            pod.log = None
        super().lose_engine()


class _Watch:
    def __init__(self, simulation, observer):
        self._simulation, self._observer = simulation, observer
        self.open_log = observer.open_log

    def report(self, report):
        label = f"{type(report).__name__} {report.name}"
        for delay in self._simulation.faults.deliveries("Pod events", needed=isinstance(report, Ended)):
            self._simulation.agenda.add(delay, label, partial(self._observer.report, report))


class Recipient:
    def __init__(self, simulation):
        self._simulation = simulation
        self.received = set()

    async def send(self, notification):
        faults = self._simulation.faults
        with suppress(Crash):  # the outbox would contain it, and the leader dies at the end of this step anyway
            faults.point("before a notification")
            self._simulation.judge.sending(notification, json.dumps(json_payload(notification)))
            if faults.strikes(0.15, "notifications refused"):
                raise Undeliverable("not now", outage=self._simulation.dice.random() < 0.5)
            self.received.add(notification.id)
            self._simulation.counts["notifications"] += 1
            faults.point("after a notification")
