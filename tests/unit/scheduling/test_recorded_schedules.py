from datetime import UTC, datetime

import pytest

from tests.airflow_answers import cases
from tradewind.scheduling.schedule import Schedule
from tradewind.scheduling.timetables import Interval, parse_timetable

CLOCK_CHANGES = cases("clock_changes")
SCHEDULES = cases("schedules") + [case for case in CLOCK_CHANGES if case["kind"] == "schedule"]
MANUAL = cases("manual_intervals") + [case for case in CLOCK_CHANGES if case["kind"] == "manual"]


def utc(text):
    return text and datetime.fromisoformat(text).astimezone(UTC)


def interval(record):
    return record and Interval(utc(record["interval_start"]), utc(record["interval_end"]))


def timetable(case):
    text = {"delta_interval": f"@every {case['schedule']}", "none": None}.get(case["timetable"], case["schedule"])
    return parse_timetable(text, "trigger" if case["timetable"] == "cron_trigger" else "interval", case["timezone"])


@pytest.mark.parametrize("case", SCHEDULES, ids=lambda case: case["id"])
def test_scheduled_runs_are_airflows(case):
    schedule = Schedule(timetable(case), utc(case["start"]), utc(case["end"]), case["catchup"], None)
    now, last = utc(case["now"]), interval(case.get("previous_run"))
    runs = []
    while len(runs) < 12 and (last := schedule.next_run(last=last, applied_at=now, now=now).interval):
        runs.append(last)
    assert runs == [interval(run) for run in case["runs"]]
    assert runs == [Interval(utc(run["logical_date"]), utc(run["run_after"])) for run in case["runs"]]
    assert runs == [schedule.interval_for(run.start) for run in runs]


@pytest.mark.parametrize("case", MANUAL, ids=lambda case: case["id"])
def test_manual_intervals_are_airflows(case):
    assert Schedule(timetable(case)).manual_interval(utc(case["triggered_at"])) == interval(case)
