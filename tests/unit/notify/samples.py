"""Notices and notifications for the tests to vary."""

import itertools
from datetime import UTC, datetime

from tradewind.notify.notice import Channel, Destination, Notice, Notification, Occasion
from tradewind.templating.inputs import Facts, RunFacts, TaskFacts

NOW = datetime(2024, 5, 2, 7, 0, 30, tzinfo=UTC)
DAY = datetime(2024, 5, 1, 7, tzinfo=UTC)
_numbers = itertools.count(1)


def facts(run_id="manual__1", task=True):
    run = RunFacts("sales", run_id, "manual", DAY, DAY, NOW)
    return Facts(run, TaskFacts("load", try_number=2, retries=2) if task else None)


def notice(**changes):
    usual = {
        "occasion": Occasion.TASK_FAILED,
        "at": NOW,
        "namespace": "team",
        "reason": "exited with code 1",
        "facts": facts(),
        "about": ("DAGRun", "sales-1"),
        "attempt": "attempt-1",
    }
    return Notice(**usual | changes)


def notification(destination, **changes):
    return Notification(
        id=f"n-{next(_numbers)}",
        namespace="team",
        dag_id="sales",
        notice=notice(**changes),
        destination=destination,
        next_try_at=NOW,
    )


def mail(*to, **changes):
    return notification(Destination(Channel.EMAIL, to=to or ("data@example.com",)), **changes)


def webhook(url, *, format="json", headers=None, **changes):
    return notification(Destination(Channel.WEBHOOK, url=url, format=format, headers=headers or {}), **changes)
