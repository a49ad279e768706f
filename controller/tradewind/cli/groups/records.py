"""The lists of waits, SLA misses, notifications and of who did what."""

from typing import Annotated

import typer

from tradewind.cli.commands import group
from tradewind.cli.options import DagFilter, Limit, Output
from tradewind.cli.output import Format, show
from tradewind.cli.target import connect


def list_triggers(ctx: typer.Context, dag_id: DagFilter = None, output: Output = Format.TABLE) -> None:
    """List the tasks that wait with no Pod and no slot."""
    waits = [each for each in connect(ctx).items("triggers") if dag_id in (None, each["dag_id"])]
    show(waits, "dag_id run_id task_id map_index? state waiting_for since deadline?", output, "no task is waiting")


def list_sla_misses(
    ctx: typer.Context, dag_id: DagFilter = None, limit: Limit = None, output: Output = Format.TABLE
) -> None:
    """List missed SLAs, newest first."""
    misses = connect(ctx).items("sla-misses", limit, dag_id=dag_id)
    show(misses, "dag_id run_id task_id deadline missed_at", output, "no SLA was missed")


def list_notifications(
    ctx: typer.Context,
    state: Annotated[str | None, typer.Option(help="Only those in this state of delivery.")] = None,
    limit: Limit = None,
    output: Output = Format.TABLE,
) -> None:
    """List mails and webhooks with what became of them, newest first."""
    notifications = connect(ctx).items("notifications", limit, state=state)
    show(notifications, "at dag_id occasion channel state tries next_try_at? error?", output, "no notification matches")


def list_audit(
    ctx: typer.Context, dag_id: DagFilter = None, limit: Limit = None, output: Output = Format.TABLE
) -> None:
    """List who did what, newest first."""
    entries = connect(ctx).items("audit", limit, dag_id=dag_id)
    show(entries, "at user action dag_id detail", output, "the audit log is empty")


triggers = group("Look at waiting tasks.", {"list": list_triggers})
sla_misses = group("Look at missed SLAs.", {"list": list_sla_misses})
notifications = group("Look at mails and webhooks.", {"list": list_notifications})
audit = group("Look at the audit log.", {"list": list_audit})
