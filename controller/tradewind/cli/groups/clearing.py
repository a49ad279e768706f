"""`tradewind tasks clear`."""

from typing import Annotated

import typer

from tradewind.cli.failures import BadInput
from tradewind.cli.groups.rows import show
from tradewind.cli.options import DagId, End, Output, Start, TaskRegex, Yes, date_range, matching_dags
from tradewind.cli.output import Format, confirm, tell
from tradewind.cli.remote.api import Api, Json, path
from tradewind.cli.target import connect
from tradewind.wording import counted


def clear(
    ctx: typer.Context,
    dag_id: DagId,
    start: Start = None,
    end: End = None,
    run_id: Annotated[str | None, typer.Option(help="Only this run.")] = None,
    task_regex: TaskRegex = None,
    upstream: Annotated[bool, typer.Option("--upstream", "-u", help="With -t, the tasks before them too.")] = False,
    downstream: Annotated[bool, typer.Option("--downstream", "-d", help="With -t, the tasks after them too.")] = False,
    only_failed: Annotated[bool, typer.Option("--only-failed", "-f", help="Only failed tasks.")] = False,
    only_running: Annotated[bool, typer.Option("--only-running", "-r", help="Only running tasks.")] = False,
    is_regex: Annotated[bool, typer.Option("--dag-regex", "-R", help="Every DAG whose id holds a match.")] = False,
    keep_version: Annotated[bool, typer.Option("--keep-version", help="Rerun the DAG as it was then.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="List the tasks, and clear none.")] = False,
    yes: Yes = False,
    output: Output = Format.TABLE,
) -> None:
    """Run tasks of existing runs again. Earlier tries and their logs stay."""
    if only_failed and only_running:
        raise BadInput("no task is both failed and running; keep one of --only-failed and --only-running")
    if (upstream or downstream) and not task_regex:
        raise BadInput("--upstream and --downstream have no effect without --task-regex; name tasks with -t")
    if run_id and (start or end):
        raise BadInput("--start-date and --end-date have no effect with --run-id; keep the dates or the run")
    first, last = date_range(start, end)
    clearing: Json = {
        "start_date": first,
        "end_date": last,
        "run_id": run_id,
        "task_regex": task_regex,
        "upstream": upstream,
        "downstream": downstream,
        "only_failed": only_failed,
        "only_running": only_running,
        "keep_version": keep_version,
    }
    api = connect(ctx)
    ids = [dag["dag_id"] for dag in matching_dags(api, dag_id)] if is_regex else [dag_id]
    if first or last:
        span = f"{first.isoformat() if first else 'the first'} to {last.isoformat() if last else 'the latest'}"
        tell(f"looking at the runs with logical dates from {span}")
    tasks = _clear(api, ids, clearing, dry_run=dry_run or not yes)
    if tasks and not (dry_run or yes):
        shown = [{name: task[name] for name in ("dag_id", "run_id", "task_id", "state")} for task in tasks]
        confirm(f"This clears {_extent(tasks)} in {api.where}, to run again:", shown)
        tasks = _clear(api, list(dict.fromkeys(task["dag_id"] for task in tasks)), clearing, dry_run=False)
    show(tasks, "dag_id run_id task_id map_index? state", output)
    tell(f"{'would clear' if dry_run else 'cleared'} {_extent(tasks)}" if tasks else "no task matches")


def _clear(api: Api, dag_ids: list[str], clearing: Json, *, dry_run: bool) -> list[Json]:
    return [
        {"dag_id": dag_id} | task
        for dag_id in dag_ids
        for task in api.post(path("dags", dag_id, "clear"), dry_run=dry_run, **clearing)["items"]
    ]


def _extent(tasks: list[Json]) -> str:
    runs = {(task["dag_id"], task["run_id"]) for task in tasks}
    return f"{counted(len(tasks), 'task')} of {counted(len(runs), 'run')}"
