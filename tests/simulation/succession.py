"""Changes of leader that are not crashes: a takeover from one that lives on, a restore, and a return after long."""

from dataclasses import replace
from datetime import timedelta

from sqlalchemy import func, update

from tests.simulation.faults import RELIST
from tradewind.engine.decide.resources import dags
from tradewind.store.database import Database, Deposed, leader
from tradewind.store.lease import Lease


async def database_of_next_leader(tw):
    """On Postgres the last leader's lease runs out, and the next really takes it."""
    if not tw.unfenced.is_postgres:
        return Database(tw.unfenced._engine)
    tw.counts["leases"] += 1
    if tw.counts["leases"] > 1:
        with tw.sql.begin() as connection:
            connection.execute(update(leader).values(expires_at=func.clock_timestamp()))
    return tw.unfenced.fenced(await Lease(tw.unfenced, f"leader-{tw.counts['leases']}", 3600).acquire())


class Upheavals:
    def __init__(self, tw):
        self._tw = tw
        self._backup = {}

    async def maybe(self):
        tw = self._tw
        await tw.lead()
        if tw.plan.crash_at is None and tw.database.is_postgres and tw.dice.random() < 0.2:
            await self._depose()
        if tw.plan.restores and tw.dice.random() < 0.2:
            self._backup = tw.stored.back_up()
        elif tw.plan.restores and tw.dice.random() < 0.1:
            await self._restore()

    async def _depose(self):
        """The leader freezes, another takes over, and the first wakes up with all that it had in mind."""
        tw = self._tw
        tw.note("the leader freezes")
        frozen, tw.engine = tw.engine, None
        await tw.kill()
        await tw.pass_time(tw.now + timedelta(seconds=tw.dice.choice([0, 5, 20])))
        tw.note("the old leader wakes")
        del frozen.world.database.transaction, frozen.world.database._write_at_once  # it is past crashing
        frozen.inbox.post(lambda world: [dags.pause(world, dag, True) for dag in world.dags.values()])
        for attempt in (frozen.logs.flush, frozen.turn, frozen.commit):
            try:
                for work in await attempt() or ():
                    work.close()
            except Deposed:
                tw.counts["writes of a deposed leader refused"] += 1
                if attempt == frozen.turn:
                    break
        await frozen.close()
        assert not any(tw.stored.look().values()), "one leader: a deposed leader has written"

    async def _restore(self):
        tw = self._tw
        # The gap is known only as far as status shows it, so only what it shows is held against the next leader.
        await tw.pass_time(tw.now + timedelta(seconds=RELIST))
        tw.note("the database is restored")
        await tw.kill()
        tw.judge.restoring()
        tw.stored.restore(self._backup)
        open_names = {attempt.name for attempt in tw.stored.attempt.values() if not attempt.ended_at}
        tw.runner.pods = [pod for pod in tw.runner.pods if pod.launch.name in open_names and not pod.released]
        tw.now += timedelta(seconds=1)
        tw.counts["restores"] += 1


async def check_that_a_restart_changes_nothing(tw):
    before = tw.stored.back_up(), dict(tw.statuses)
    tw.faults.spare()
    await tw.kill()
    await tw.pass_time()
    for name, rows in tw.stored.back_up().items():
        assert rows == before[0][name], f"at rest: a restart changed the table {name}"
    for key, status in before[1].items():
        after = tw.statuses[key]["conditions"]
        assert after == status["conditions"], f"at rest: a restart changed {status['conditions']} to {after}"


async def check_that_retention_lets_nothing_run_again(tw):
    """A year on, every DAG and DAGRun is deleted and applied again, as when a namespace is rebuilt from Git."""
    tw.judge.only_forgetting = True
    await tw.kill()
    tw.now += timedelta(days=365)
    await tw.pass_time(tw.now + timedelta(minutes=10))
    tw.counts["runs purged"] += sum(run.purged for run in tw.stored.run.values())
    await tw.kill()
    for key, resource in list(tw.resources.items()):
        if key.kind in ("DAG", "DAGRun") and not resource.mirror:
            tw.resources[key] = replace(resource, created_at=tw.now, generation=1)
            del tw.statuses[key]
    await tw.pass_time(tw.now + timedelta(minutes=1))
