import json
import logging
from dataclasses import replace

import aiohttp
import pytest

from tradewind.engine.measures import Measure
from tradewind.monitoring.logs import JsonFormatter
from tradewind.monitoring.metrics import Metrics
from tradewind.monitoring.probes import Health, serving

STANDBY = Health(listed=True, lease_seconds=4, database_answered=0.2)
LEADER = replace(STANDBY, took_the_lease=9999, last_turn=9)


@pytest.mark.parametrize(
    ("health", "live", "ready"),
    [
        (STANDBY, "200 standby", "200 standby"),
        (LEADER, "200 leader", "200 leader"),
        (replace(STANDBY, listed=False, database_answered=None), "200 standby", "503 listing resources"),
        (replace(STANDBY, database_answered=3600), "200 standby", "503 waiting for the database"),
        (replace(STANDBY, took_the_lease=60), "200 leader", "503 taking over"),
        (
            replace(STANDBY, took_the_lease=601),
            "503 it holds the lease and has not begun to schedule",
            "503 taking over",
        ),
        (replace(LEADER, last_turn=121), "503 the engine's loop is stuck", "200 leader"),
    ],
)
async def test_liveness_fails_only_where_a_restart_helps(health, live, ready):
    async with serving("127.0.0.1", 0, lambda: health, None) as server, aiohttp.ClientSession() as session:
        for path, expected in (("healthz", live), ("readyz", ready)):
            async with session.get(f"http://127.0.0.1:{server.addresses[0][1]}/{path}") as response:
                assert f"{response.status} {await response.text()}" == f"{expected}\n"


def test_a_message_is_one_line_of_json_whatever_it_holds(caplog):
    try:
        raise ValueError("two\nlines")
    except ValueError:
        extra = {"fields": {"dag_id": "d"}, "k8s_ref": object()}
        logging.getLogger("tradewind.x").exception('said "%s"', "매출\n\udc80", extra=extra)
    (line,) = JsonFormatter().format(caplog.records[0]).encode().splitlines()
    entry = json.loads(line)
    assert entry.pop("time").endswith("+00:00")
    assert entry.pop("exception").endswith("ValueError: two\nlines")
    assert entry == {"level": "error", "logger": "tradewind.x", "message": 'said "매출\n\udc80"', "dag_id": "d"}


async def test_warnings_and_errors_are_counted():
    metrics, logger = Metrics(), logging.Logger("alone")
    logger.addHandler(metrics.log_counter)
    for level in (logging.INFO, logging.WARNING, logging.ERROR, logging.CRITICAL):
        logger.log(level, "something")
    lines = (await metrics.scrape(None, [], [])).decode().splitlines()
    assert [line for line in lines if line.startswith("tradewind_log_")] == [
        'tradewind_log_messages_total{level="warning"} 1.0',
        'tradewind_log_messages_total{level="error"} 2.0',
    ]


async def test_a_namespace_has_series_from_before_its_first_run_until_it_is_gone():
    metrics = Metrics()
    assert b'tradewind_sla_misses_total{namespace="brief"} 0.0' in await metrics.scrape(None, ["brief"], [])
    metrics.activity.record([(Measure.TASK_FINISHED, ("briefer", "failed"), 1), (Measure.RUN_SECONDS, ("brief",), 1)])
    assert b"brief" not in await metrics.scrape(None, ["lasting"], [])
