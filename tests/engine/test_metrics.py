"""What a scrape says, of the real engine."""

import asyncio

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.engine.harness import HOME, ONE_STORE, START, at
from tests.servers.devcluster import ROOT
from tradewind.engine.queries.census import MOST_NAMED
from tradewind.engine.resource import Key
from tradewind.kube.status_writer import is_invalid
from tradewind.monitoring.metrics import Metrics
from tradewind.store.database import StoreError

pytestmark = ONE_STORE


class Replica:
    def __init__(self, tw):
        self._tw, self._metrics, self._leading = tw, Metrics(), False

    def lead(self):
        self._tw.engine.on_measure, self._leading = self._metrics.activity.record, True
        return self

    async def text(self):
        invalid = [Key(*key) for key, status in self._tw.statuses.items() if is_invalid(status)]
        return (await self._metrics.scrape(self._tw.engine if self._leading else None, [HOME], invalid)).decode()

    async def values(self, name, *labels):
        """By the values of these labels, joined with a slash."""
        families = text_string_to_metric_families(await self.text())
        samples = [each for family in families for each in family.samples if each.name == f"tradewind_{name}"]
        return {"/".join(each.labels[label] for label in labels): each.value for each in samples}

    async def nonzero(self, name, *labels):
        return {key: value for key, value in (await self.values(name, *labels)).items() if value}

    async def value(self, name):
        return (await self.values(name)).get("")


@pytest.fixture
def leader(tw):
    return Replica(tw).lead()


async def test_runs_tasks_and_pools_are_counted_by_state(tw, leader):
    tw.apply("Pool", "db", "{slots: 2}")
    tw.dag("resting", "{paused: true, tasks: [{id: a, empty: {}}]}")
    spec = """
        maxActiveRuns: 1
        tasks:
          - {id: each, bash: sleep 100, pool: db, expand: {n: [1, 2, 3]}}
          - {id: lost, bash: echo, pool: absent}
          - {id: again, bash: exit 1, retries: 1, retryDelay: 30s}
          - {id: after, bash: echo, dependsOn: [again]}
          - {id: pause, wait: {duration: 1d}}
    """
    await tw.run(spec, "10s")
    tw.trigger("d")
    await tw.run_for(0)
    assert await leader.values("dags", "namespace", "state") == {"team/active": 1, "team/paused": 1}
    assert await leader.values("defined_tasks", "form") == {"free": 4, "operator": 0, "built_in": 2}
    assert await leader.values("runs", "state") == {"queued": 1, "running": 1}
    assert await leader.nonzero("tasks", "state") == {"running": 2, "scheduled": 2, "up_for_retry": 1, "deferred": 1}
    pools = [await leader.values(f"pool_{name}", "pool") for name in ("slots", "slots_used", "tasks_waiting")]
    assert pools == [{"db": 2, "absent": 0}, {"db": 2, "absent": 0}, {"db": 1, "absent": 1}]
    assert (await leader.value("parallelism_used"), await leader.value("parallelism")) == (2, 512)

    await tw.run_for("5m")
    assert await leader.nonzero("tasks_finished_total", "state") == {"success": 3, "failed": 1, "upstream_failed": 1}
    assert await leader.nonzero("task_retries_total", "cause") == {"failure": 1}
    assert [await leader.value(f"task_duration_seconds_{part}") for part in ("count", "sum")] == [5, 300]


async def test_misses_timeouts_and_failures_are_counted_and_dated(tw, leader):
    tw.runner.mishaps.append("evict")
    tasks = "[{id: a, bash: sleep 99, executionTimeout: 20s}, {id: b, bash: sleep 99, sla: 30s}]"
    await tw.run(f"{{dagrunTimeout: 1m, tasks: {tasks}}}")
    assert await leader.values("timeouts_total", "of") == {"run": 1, "task": 1}
    assert await leader.nonzero("task_retries_total", "cause") == {"disruption": 1}
    assert await leader.nonzero("tasks_finished_total", "state") == {"failed": 1, "skipped": 1}
    assert await leader.nonzero("runs_finished_total", "state") == {"failed": 1}
    assert (await leader.value("sla_misses_total"), await leader.value("run_duration_seconds_sum")) == (1, 60)
    times = await leader.values("dag_trouble_timestamp_seconds", "dag_id", "trouble")
    since_start = {name: time - START.timestamp() for name, time in times.items()}
    assert since_start == {"d/sla_missed": 30, "d/timed_out": 60, "d/run_failed": 60}
    await tw.run_for("1d")
    assert not await leader.values("dag_trouble_timestamp_seconds", "dag_id")


async def test_a_new_leader_gives_the_same_gauges_and_counts_nothing_twice(tw, leader):
    tw.dag("hourly", "{schedule: '@hourly', tasks: [{id: a, bash: echo, sla: 1m}]}")
    await tw.run("{tasks: [{id: a, bash: exit 1}, {id: b, bash: sleep 9999, sla: 1s}]}", "59m")
    standby, gauges = Replica(tw), {"runs": ["state"], "tasks": ["state"], "dag_trouble_timestamp_seconds": ["dag_id"]}
    before = [await leader.values(name, *labels) for name, labels in gauges.items()]
    assert all(before)
    assert not any([await standby.values(name, *labels) for name, labels in gauges.items()])
    assert [await standby.value(name) for name in ("leader", "sla_misses_total")] == [0, 0]

    await tw.kill()
    await tw.start()
    standby.lead()
    await tw.run_for(0)
    assert [await standby.values(name, *labels) for name, labels in gauges.items()] == before
    assert [await standby.value(name) for name in ("leader", "sla_misses_total")] == [1, 0]
    assert not await standby.nonzero("tasks_finished_total", "state")


async def test_a_task_that_cannot_start_shows_since_when(tw, leader):
    await tw.run("{tasks: [{id: a, bash: sleep 5}, {id: b, bash: quota full, dependsOn: [a]}]}", "4s")
    assert await leader.value("task_oldest_queued_timestamp_seconds") is None
    await tw.run_for("8m")
    assert await leader.value("task_oldest_queued_timestamp_seconds") == at(seconds=5).timestamp()


async def test_a_tick_during_an_outage_shows_as_lag(tw):
    tw.dag("d", "{schedule: '@hourly', tasks: [{id: a, bash: echo, sla: 1m}]}")
    await tw.run_for("30m")
    await tw.kill()
    tw.now = at(minutes=110)
    await tw.start()
    leader = Replica(tw).lead()
    await tw.run_for(0)
    assert [await leader.value(f"scheduling_lag_seconds_{part}") for part in ("count", "sum")] == [1, 50 * 60]
    # When it was found, not when it was due, or an alert on recent misses would not see it.
    assert await leader.values("dag_trouble_timestamp_seconds", "trouble") == {"sla_missed": tw.now.timestamp()}


async def test_what_is_not_committed_is_not_counted(tw, leader):
    await tw.run("{tasks: [{id: a, bash: sleep 60}]}", "1s")
    with tw.sql.begin() as connection:
        connection.exec_driver_sql("ALTER TABLE attempt RENAME TO away")
    with pytest.raises(StoreError):
        await tw.run_for("2m")
    assert not await leader.nonzero("tasks_finished_total", "state")


async def test_datasets_and_the_outbox_show_no_address(tw, leader, smtp):
    tw.apply("Dataset", "sales", "{uri: 'postgres://user:canary@db/sales', freshness: 1h}")
    tw.apply("Dataset", "never", "{freshness: 1m}")
    tw.dag("consumer", "{datasets: {all: [sales, never]}, tasks: [{id: a, empty: {}}]}")
    smtp.stop()
    tasks = "[{id: a, bash: sleep 5, outlets: [sales]}, {id: b, bash: sleep 7; exit 1, email: canary@example.com}]"
    await tw.run(f"{{tasks: {tasks}}}", "61s")
    assert await leader.values("dataset_stale", "dataset") == {"sales": 0, "never": 1}
    assert await leader.values("dataset_last_event_timestamp_seconds", "dataset") == {
        "sales": at(seconds=5).timestamp()
    }
    assert (await leader.value("dataset_events_total"), await leader.value("dataset_events_pending")) == (1, 1)
    assert await leader.nonzero("notifications_pending", "channel") == {"email": 1}
    assert await leader.value("notification_oldest_timestamp_seconds") == at(seconds=7).timestamp()
    assert "canary" not in await leader.text()

    smtp.start()
    await tw.run_for("1m")
    assert await leader.nonzero("notifications_total", "channel", "outcome") == {"email/delivered": 1}
    assert not await leader.nonzero("notifications_pending", "channel")


async def test_a_notification_that_is_given_up_is_a_trouble(tw, leader):
    await tw.run("{onSuccess: [{email: '{{ var.value.absent }}'}], tasks: [{id: a, empty: {}}]}", 0)
    await tw.restart(down_for="4d")
    assert list(await leader.values("dag_trouble_timestamp_seconds", "trouble")) == ["undeliverable"]


async def test_a_failed_run_is_not_an_invalid_resource(tw, leader):
    tw.apply("DAG", "bad", "{tasks: []}")
    tw.apply("DAG", "twin", "{dagId: other, tasks: [{id: a, empty: {}}]}")
    tw.apply("DAG", "other", "{tasks: [{id: a, empty: {}}]}")
    tw.apply("Variable", "v", "{valueFrom: {secretKeyRef: {name: absent, key: k}}}")
    await tw.run("{tasks: [{id: a, bash: exit 1}]}")
    assert await leader.values("invalid_resources", "kind") == {"DAG": 2, "Variable": 1}


async def test_series_stop_growing_with_the_dags_and_a_scrape_outlasts_their_deletion(tw, leader):
    async def add(numbers):
        for number in numbers:
            tw.dag(f"d{number}", {"tasks": [{"id": "a", "bash": "exit 1"}]})
            tw.apply("Pool", f"p{number}", {"slots": 1})
            tw.apply("Dataset", f"s{number}", {"freshness": 1})
            tw.trigger(f"d{number}")
        await tw.run_for("1m")
        return (await leader.text()).count("\ntradewind_")

    assert await add(range(MOST_NAMED)) == await add(range(MOST_NAMED, MOST_NAMED + 20))
    assert f"d{MOST_NAMED}" in await leader.values("dag_trouble_timestamp_seconds", "dag_id")

    scrape = asyncio.create_task(leader.text())
    for number in range(20):
        tw.delete("DAG", f"d{number}")
        tw.delete("Dataset", f"s{number}")
        await tw.engine.turn()
    assert "tradewind_leader 1" in await scrape


async def test_every_metric_is_documented(leader):
    names = [line.split()[2] for line in (await leader.text()).splitlines() if line.startswith("# TYPE tradewind_")]
    page = (ROOT / "docs/monitoring.md").read_text()
    assert len(names) > 20
    assert [name for name in names if f"`{name.removeprefix('tradewind_')}`" not in page] == []
