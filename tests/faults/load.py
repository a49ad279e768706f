"""The work that goes on while faults strike, and what must therefore have run by the end."""

import itertools
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from tests.faults import witness
from tradewind.resources.kinds import API_VERSION, READABLE_LABEL

PARTS = 4
SECRET = "the-load's-own-secret"
_PIPELINE_TASKS = [("extract", -1), *(("part", index) for index in range(PARTS))]
_PIPELINE_TASKS += [(task, -1) for task in ("gather", "slow", "once", "flaky", "fails")]
_WORKERS = {"image": "python:3.12-slim", "max": 3, "slots": 12, "idleTimeout": "20s", "maxTasks": 2000}
MAILING_TASKS = ("flaky", "fails")
_FIRST_DAY = datetime(2024, 1, 1, tzinfo=UTC)


class Sizes(NamedTuple):
    runs_at_once: int
    tick_seconds: int
    backfill_days: int
    on_workers: bool = False
    brief_tasks: int = 0  # more in each requested run


class Load:
    """Runs that come from DAGRuns, from a schedule, from a Backfill and from dataset events."""

    def __init__(self, rig, sizes):
        self._rig, self._runs_at_once = rig, sizes.runs_at_once
        self._tick = timedelta(seconds=sizes.tick_seconds)
        self._days = [_FIRST_DAY + timedelta(days=day) for day in range(sizes.backfill_days)]
        self._first_tick = datetime.now(UTC).replace(microsecond=0)
        self._ticks = []
        self._numbers = itertools.count()
        self.requested = []
        self._on_workers, self._brief = sizes.on_workers, list(range(sizes.brief_tasks))
        self.pipeline_tasks = _PIPELINE_TASKS + [("brief", index) for index in self._brief]

    def start(self):
        secret = {"metadata": {"name": "load", "labels": {READABLE_LABEL: "true"}}, "stringData": {"value": SECRET}}
        self._rig.ensure(self._rig.tasks.path("secrets"), secret)
        self._create("Variable", "load-secret", valueFrom={"secretKeyRef": {"name": "load", "key": "value"}})
        self._create("Pool", "load", slots=3 * self._runs_at_once)
        if self._on_workers:
            self._create("WorkerPool", "load", resources={"limits": {"memory": "256Mi"}}, **_WORKERS)
            self._dag("hog", [{"id": "hog", "bash": "tail /dev/zero"}])
        events = "{{ triggering_dataset_events['load'] | map(attribute='source_run_id') | join(' ') }}"
        self._dag("consumer", [self._task("consume", given=events)], datasets={"any": ["load"]}, maxActiveRuns=1)
        self._rig.tasks.wait_for("dags", "consumer", lambda dag: dag["status"]["activeGeneration"])
        self._dag(
            "requested", self._pipeline(), maxActiveRuns=self._runs_at_once, maxActiveTasks=8 * self._runs_at_once
        )
        every = {"schedule": f"@every {self._tick.seconds}s", "startDate": self._first_tick.isoformat()}
        self._dag("ticks", [self._task("tick", outlets=["load"])], catchup=True, **every)
        self._dag("days", [self._task("day", "sleep 3")], schedule="@daily", startDate="2999-01-01")
        first, last = self._days[0].isoformat(), self._days[-1].isoformat()
        self._create("Backfill", "days", dagId="days", startDate=first, endDate=last, maxActiveRuns=1)

    def feed(self):
        """Keep a run waiting for its turn."""
        begun = {execution.run for execution in self._rig.witness.executions if execution.dag == "requested"}
        while len(self.requested) < len(begun) + 1:
            self.request_run()

    def request_run(self):
        name = f"load-{next(self._numbers)}"
        self._create("DAGRun", name, dagId="requested", runId=name)
        self.requested.append(name)
        return name

    def start_hog(self):
        name = f"hog-{next(self._numbers)}"
        self._create("DAGRun", name, dagId="hog", runId=name)
        return name

    def stop(self):
        # An interval's run comes at its end, so the one that has just begun gives the edit time to arrive.
        count = (datetime.now(UTC) - self._first_tick) // self._tick + 2
        self._ticks = [self._first_tick + number * self._tick for number in range(count)]
        self._rig.tasks.patch("dags", "ticks", {"spec": {"endDate": self._ticks[-1].isoformat()}})

    @property
    def owed(self):
        """Once stopped: each task that must have run, as its DAG, its run's name or date, its id and its index."""
        owed = [("requested", run, *task) for run in self.requested for task in self.pipeline_tasks]
        owed += [("ticks", tick.isoformat(), "tick", -1) for tick in self._ticks]
        return owed + [("days", day.isoformat(), "day", -1) for day in self._days]

    def _pipeline(self):
        extracted = {"dependsOn": ["extract"], "given": "{{ ti.xcom_pull('extract') }}"}
        parts = "{{ ti.xcom_pull('part') | join(' ') }}"
        mailing = {"email": ["{{ run_id }}.{{ task.task_id }}@example.com"]}
        return [
            self._task("extract", given="{{ var.value.get('load-secret') }}"),
            self._task("part", expand={"number": list(range(PARTS))}, pool="load", **extracted),
            self._task("gather", dependsOn=["part"], given=parts, outlets=["load"]),
            self._task("slow", "sleep 6"),
            self._task("once", "sleep 3", restartable=False),
            self._task("flaky", then="[ {{ ti.try_number }} = 2 ]", retries=1, retryDelay="1s", **mailing),
            self._task("fails", then="exit 3", **mailing),
            *[self._task("brief", expand={"number": self._brief})] * bool(self._brief),
        ]

    def _task(self, name, work=":", *, then=":", given="", **settings):
        env = {"WITNESS": self._rig.witness.url(""), "WHO": witness.WHO, "GIVEN": given}
        prelude = witness.ON_A_WORKER if self._on_workers else witness.IN_A_POD
        script = "\n".join((prelude, witness.BEGIN, f"{work} || exit", witness.END, then))
        return {"id": name, "bash": script, "env": env, "restartable": True} | settings

    def _dag(self, name, tasks, **spec):
        self._create("DAG", name, tasks=tasks, defaultArgs={"workerPool": "load"} if self._on_workers else {}, **spec)

    def _create(self, kind, name, **spec):
        body = {"apiVersion": API_VERSION, "kind": kind, "metadata": {"name": name}, "spec": spec}
        self._rig.ensure(self._rig.tasks.path(f"{kind.lower()}s"), body)
