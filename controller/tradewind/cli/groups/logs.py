"""`tradewind tasks logs`."""

import sys
import time
from typing import Annotated

import typer

from tradewind.cli.failures import Failure
from tradewind.cli.options import DagId, MapIndex, Run, TaskId
from tradewind.cli.output import tell
from tradewind.cli.remote.api import Json, task_path
from tradewind.cli.target import connect

POLL_SECONDS = 0.5


def logs(
    ctx: typer.Context,
    dag_id: DagId,
    task_id: TaskId,
    run: Run,
    try_number: Annotated[int | None, typer.Option(min=1, help="Default: the latest.")] = None,
    map_index: MapIndex = None,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Go on until the task ends.")] = False,
) -> None:
    """Print a task's log, which outlives its Pod."""
    api, log = connect(ctx), task_path(dag_id, run, task_id, "log")
    query: Json = {"try_number": try_number, "map_index": map_index}
    page, announced = api.get(log, **query), None
    while True:
        if page["attempt"] is not None and (heading := _heading(page)) != announced:
            tell(announced := heading)
        sys.stdout.write(page["text"])
        sys.stdout.flush()
        if not page["more"]:
            if page["finished"] or not follow:
                break
            time.sleep(POLL_SECONDS)
        page = api.poll(log, **query, attempt=page["next_attempt"], position=page["next_position"])
    if announced is None:
        advice = "" if page["finished"] else "; wait for it with -f, or ask `tradewind why`"
        raise Failure(f"{task_id} has no log: it has not run, and its state is {page['task_state'] or 'none'}{advice}")


def _heading(page: Json) -> str:
    reason = f": {page['reason']}" if page["reason"] else ""
    return f"try {page['try_number']}, {page['pod']}, {page['state']}{reason}"
