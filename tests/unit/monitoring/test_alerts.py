"""The alert rules, under promtool. Series are sampled each minute from time 0; `a` and `b` are two replicas."""

import re
import shutil
import subprocess

import pytest
import yaml

from tests.servers.devcluster import ROOT
from tests.tiers import Tier

RULES = ROOT / "helm/tradewind/files/alerts.yaml"
ALERTS = [rule["alert"] for group in yaml.safe_load(RULES.read_text())["groups"] for rule in group["rules"]]


def trouble(kind):
    """It first appears at minute 10, with no earlier sample. At 20 its leader dies, and the next is slow to start."""
    labels = f'namespace="n", dag_id="d", trouble="{kind}"'
    return {
        f'dag_trouble_timestamp_seconds{{instance="a", {labels}}}': "_x10 600x9 stale",
        f'dag_trouble_timestamp_seconds{{instance="b", {labels}}}': "_x25 600x99",
    }


def handed_over(series, value):
    """True for 40 minutes, with a sample missing as the leader changes."""
    name, _, labels = series.partition("{")
    return {
        f'{name}{{instance="a", {labels}': f"{value}x4 stale",
        f'{name}{{instance="b", {labels}': f"_x6 {value}x33 stale",
    }


AT_ONCE_FOR_AN_HOUR = {9: False, 10: True, 22: True, 69: True, 71: False}
LAG = 'scheduling_lag_seconds_bucket{namespace="n", le="%s"}'
POOL = '{namespace="n", pool="p"}'
# An alert, its input, and whether it fires at each of some minutes.
CASES = [
    (
        "NoLeader",
        {'leader{instance="a"}': "1x4 stale", 'leader{instance="b"}': "0x5 1x3 0x9 stale"},
        {5: False, 7: False, 11: False, 12: True, 30: True},
    ),
    (
        "LeaderUnstable",  # one replica, which restarts
        {
            'leader{instance="a"}': "1x39 0 1 0 1 0 1 0 1x40",
            'leader_since_timestamp_seconds{instance="a"}': "1x9 600x29 0 2460 0 2580 0 2700 0 2820x40",
        },
        {39: False, 46: False, 47: True, 80: False},
    ),
    (
        "TasksNotStarting",
        {'task_oldest_queued_timestamp_seconds{namespace="n"}': "0x5 stale _x13 1200x9 stale"},
        {6: False, 7: False, 8: False, 27: False, 28: True, 33: False},
    ),
    ("ErrorsLogged", {'log_messages_total{level="error"}': "0x29 1x30"}, {29: False, 30: True, 46: False}),
    (
        "ErrorsLogged",
        {'log_messages_total{instance="a", level="error"}': "1x30", 'process_start_time_seconds{instance="a"}': "0x30"},
        {0: True, 16: False},
    ),
    (
        "DatabaseNearlyFull",  # from minute 10 it is past 7.5 of 10 GiB, and at 20 the leader changes
        {
            'database_size_bytes{instance="a"}': "8.0e9x9 8.1e9x9 stale",
            'database_capacity_bytes{instance="a"}': f"{10 * 2**30}x19 stale",
            'database_size_bytes{instance="b"}': "_x21 8.1e9x19",
            'database_capacity_bytes{instance="b"}': f"_x21 {10 * 2**30}x9 {20 * 2**30}x9",
        },
        {9: False, 14: False, 15: True, 20: True, 22: True, 35: False},
    ),
    ("DatabaseNearlyFull", {'database_size_bytes{instance="a"}': "1e12x30"}, {30: False}),
    (
        "SchedulingLate",
        {LAG % "1.0": "0+1x20 20x20", LAG % "30.0": "0+1x20 20x20", LAG % "60.0": "0+1x41", LAG % "+Inf": "0+1x41"},
        {20: False, 30: True},
    ),
    (
        "ParallelismExhausted",
        {'parallelism{instance="a"}': "4x99", 'parallelism_used{instance="a"}': "3x39 4x39 3x19"},
        {39: False, 69: False, 70: True, 83: False},
    ),
    ("WorkersCannotStart", handed_over(f"worker_pool_failing{POOL}", 1), {9: False, 10: True, 39: True, 45: False}),
    ("HistoryGap", {'dags_with_history_gap{namespace="n"}': "0 1x5 0x9"}, {0: False, 1: True, 10: False}),
    (
        "NotificationsStuck",
        handed_over('notification_oldest_timestamp_seconds{namespace="n", channel="email"}', 0),
        {15: False, 16: True, 43: False},
    ),
    ("SLAMissed", trouble("sla_missed"), AT_ONCE_FOR_AN_HOUR),
    ("SLAMissed", trouble("run_failed"), {10: False}),
    ("RunFailed", trouble("run_failed"), AT_ONCE_FOR_AN_HOUR),
    ("TimedOut", trouble("timed_out"), AT_ONCE_FOR_AN_HOUR),
    ("NotificationLost", trouble("undeliverable"), AT_ONCE_FOR_AN_HOUR),
    (
        "NotificationLost",
        {'notifications_total{namespace="n", channel="webhook", outcome="failed"}': "0x9 1x99"},
        {9: False, 10: True, 71: False},
    ),
    ("DatasetStale", handed_over('dataset_stale{namespace="n", dataset="s"}', 1), {0: True, 5: True, 43: False}),
    ("DatasetStale", {'dataset_stale{namespace="n", dataset="s"}': "0x9"}, {9: False}),
    (
        "InvalidResources",
        handed_over('invalid_resources{namespace="n", kind="DAG"}', 1),
        {9: False, 10: True, 43: False},
    ),
    (
        "PoolHasNoSlots",
        {f"pool_tasks_waiting{POOL}": "3x60", f"pool_slots{POOL}": "0x19 2x40"},
        {14: False, 15: True, 20: False, 60: False},
    ),
]


def promtool_case(alert, series, firing):
    def in_full(name):
        return (name if name.startswith("process_") else f"tradewind_{name}").replace("{", '{job="tradewind", ')

    count = f'count(ALERTS{{alertname="Tradewind{alert}", alertstate="firing", job="tradewind"}})'
    return {
        "name": alert,
        "interval": "1m",
        "input_series": [{"series": in_full(name), "values": values} for name, values in series.items()],
        "promql_expr_test": [
            {"expr": count, "eval_time": f"{minute}m", "exp_samples": [{"labels": "{}", "value": 1}] * fires}
            for minute, fires in firing.items()
        ],
    }


@pytest.fixture(scope="module")
def promtool():
    program = shutil.which("promtool") or Tier.PROMETHEUS.skip()
    return lambda *arguments: subprocess.run([program, *arguments], capture_output=True, text=True)


def test_each_alert_fires_when_it_should_and_only_then(promtool, tmp_path):
    assert {f"Tradewind{alert}" for alert, _, firing in CASES if True in firing.values()} == set(ALERTS)
    tests = {"rule_files": [str(RULES)], "tests": [promtool_case(*case) for case in CASES]}
    (tmp_path / "tests.yaml").write_text(yaml.safe_dump(tests))
    for arguments in (("check", "rules", "--lint-fatal", RULES), ("test", "rules", tmp_path / "tests.yaml")):
        done = promtool(*arguments)
        assert done.returncode == 0, done.stdout + done.stderr


def test_the_docs_say_what_to_do_for_each_alert():
    assert re.findall(r"^\| `(Tradewind\w+)`", (ROOT / "docs/monitoring.md").read_text(), re.M) == ALERTS
