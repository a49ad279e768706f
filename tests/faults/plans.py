"""The long forms, in Pods and on workers, for `make faults`, and the short one, for the cluster tier."""

from functools import partial

from tests.faults import control_faults as control
from tests.faults import task_faults as task
from tests.faults import worker_faults as worker
from tests.faults.load import Sizes
from tests.faults.trial import Plan

LONG = Plan(
    lanes=[
        {
            control.kill_leader: 8,
            control.kill_leader_while_standby_lags: 2,
            control.freeze_leader: 6,
            control.cut_leader_off: 3,
            control.upgrade: 3,
            control.restart_postgres: 2,
            control.kill_postgres: 2,
            control.cut_postgres_off: 1,
            control.restart_api_server: 2,
            control.silence_watches: 2,
        },
        {task.evict_pod: 35, task.force_delete_pod: 35},
        {control.throttle: 5, task.fill_quota: 4, task.stop_smtp: 5},
    ],
    tasks=2000,
    seconds=3600,
    sizes=Sizes(runs_at_once=4, tick_seconds=15, backfill_days=60),
)

WORKERS = Plan(
    lanes=[
        {
            control.kill_leader: 6,
            control.freeze_leader: 2,
            control.cut_leader_off: 1,
            control.upgrade: 1,
            control.restart_postgres: 1,
            control.kill_postgres: 1,
        },
        {
            worker.kill_worker: 5,
            worker.evict_worker: 5,
            worker.freeze_worker: 2,
            worker.freeze_worker_for_good: 1,
            worker.cut_worker_off: 3,
            worker.exhaust_memory: 2,
        },
    ],
    tasks=20_000,
    seconds=1800,
    sizes=Sizes(runs_at_once=4, tick_seconds=15, backfill_days=20, on_workers=True, brief_tasks=200),
)

SHORT = Plan(
    lanes=[
        {
            control.kill_leader_while_standby_lags: 1,
            partial(control.freeze_leader, longest=2): 1,
            control.restart_postgres: 1,
            control.restart_api_server: 1,
        },
        {task.evict_pod: 2, task.force_delete_pod: 2},
        {partial(control.throttle, longest=2): 1, partial(task.stop_smtp, longest=2): 1},
    ],
    tasks=30,
    seconds=600,
    sizes=Sizes(runs_at_once=1, tick_seconds=12, backfill_days=3),
)
