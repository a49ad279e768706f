"""`tradewind dags backfill` and `list-backfills`."""

import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Annotated

import typer

from tradewind.cli.failures import BadInput, Failure
from tradewind.cli.options import (
    Conf,
    DagFilter,
    DagId,
    End,
    Limit,
    Output,
    Start,
    TaskRegex,
    Yes,
    conf_of,
    date_range,
    matching_dags,
)
from tradewind.cli.output import Format, confirm, eprint, moment, show
from tradewind.cli.remote.api import Api, Json, path
from tradewind.cli.target import command_line, connect
from tradewind.wording import counted

POLL_SECONDS = 0.5

_COLUMNS = "id dag_id state start_date end_date total succeeded failed left_alone reason?"


def backfill(
    ctx: typer.Context,
    dag_id: DagId,
    start: Start = None,
    end: End = None,
    task_regex: TaskRegex = None,
    ignore_dependencies: Annotated[
        bool, typer.Option("--ignore-dependencies", "-i", help="With -t, add no upstream tasks.")
    ] = False,
    reset: Annotated[bool, typer.Option("--reset-dagruns", help="Clear existing runs, and run them again.")] = False,
    rerun_failed: Annotated[bool, typer.Option("--rerun-failed-tasks", help="Run failed tasks again.")] = False,
    backwards: Annotated[bool, typer.Option("--run-backwards", "-B", help="Begin with the latest interval.")] = False,
    mark_success: Annotated[bool, typer.Option("--mark-success", "-m", help="Mark tasks, and run none.")] = False,
    conf: Conf = None,
    max_active_runs: Annotated[int | None, typer.Option(min=1, help="Runs at one time. Default: 4.")] = None,
    emit_events: Annotated[bool, typer.Option(help="Let the tasks update their outlets.")] = True,
    dry_run: Annotated[bool, typer.Option("--dry-run", "-n", help="List the intervals, and run nothing.")] = False,
    wait: Annotated[bool, typer.Option(help="Show progress until the end.")] = True,
    is_regex: Annotated[
        bool, typer.Option("--treat-dag-id-as-regex", "--treat-dag-as-regex", help="Every DAG whose id holds a match.")
    ] = False,
    # Both ask for what a backfill does anyway.
    ignore_first: Annotated[bool, typer.Option("--ignore-first-depends-on-past", "-I", hidden=True)] = False,
    continue_on_failures: Annotated[bool, typer.Option("--continue-on-failures", hidden=True)] = False,
    yes: Yes = False,
    output: Output = Format.TABLE,
) -> None:
    """Run a DAG for the intervals between two dates. Exits 1 if runs fail. Ctrl-C leaves it running."""
    first, last = date_range(start, end)
    if not (first or last):
        raise BadInput("a backfill needs dates; give --start-date, --end-date or both")
    if ignore_dependencies and not task_regex:
        raise BadInput("--ignore-dependencies has no effect without --task-regex; name tasks with -t, or leave it out")
    if rerun_failed and mark_success:
        raise BadInput("--rerun-failed-tasks has no effect with --mark-success, which runs no task; keep one")
    spec: Json = {
        "start_date": first or last,
        "end_date": last or first,
        "task_regex": task_regex,
        "ignore_dependencies": ignore_dependencies,
        "reset_dagruns": reset,
        "rerun_failed_tasks": rerun_failed,
        "run_backwards": backwards,
        "mark_success": mark_success,
        "conf": conf_of(conf),
        "max_active_runs": max_active_runs,
        "emit_events": emit_events,
    }
    api = connect(ctx)
    ids = [dag["dag_id"] for dag in matching_dags(api, dag_id)] if is_regex else [dag_id]
    plans = {each: api.post("backfills/plan", dag_id=each, **spec)["items"] for each in ids}
    for each, plan in plans.items():
        eprint(f"{each}: {_summary(plan)}")
    if dry_run:
        planned = [{"dag_id": each} | run for each, plan in plans.items() for run in plan]
        show(planned, "dag_id logical_date data_interval_start data_interval_end action", output)
        return
    if reset and not yes:
        _confirm_reset(api, plans, spec)
    backfills = [api.post("backfills", dag_id=each, **spec) for each, plan in plans.items() if plan]
    if wait:
        backfills = _follow(ctx, api, backfills)
    else:
        _print_how_to_return(ctx, backfills)
    show(map(_with_dates, backfills), _COLUMNS, output)
    if wait and (unsuccessful := [each for each in backfills if each["state"] != "success"]):
        raise Failure("\n".join(_shortfall(ctx, each) for each in unsuccessful))


def list_backfills(
    ctx: typer.Context, dag_id: DagFilter = None, limit: Limit = None, output: Output = Format.TABLE
) -> None:
    """List backfills with their progress, newest first."""
    backfills = connect(ctx).items("backfills", limit, dag_id=dag_id)
    show(map(_with_dates, backfills), _COLUMNS, output, "there is no backfill")


def _summary(plan: list[Json]) -> str:
    if not plan:
        return "no interval starts between these dates, so nothing runs; a date with no time is midnight UTC"
    first = moment(min(each["data_interval_start"] for each in plan))
    last = moment(max(each["data_interval_end"] for each in plan))
    actions = ", ".join(f"{action}: {count:,}" for action, count in Counter(each["action"] for each in plan).items())
    return f"{counted(len(plan), 'interval')}, from {first} to {last} ({actions})"


def _confirm_reset(api: Api, plans: dict[str, list[Json]], spec: Json) -> None:
    existing = []
    for dag_id, plan in plans.items():
        dates = {each["logical_date"] for each in plan}
        runs = api.items("runs", dag_id=dag_id, start_date=spec["start_date"], end_date=spec["end_date"])
        existing += [run for run in runs if run["logical_date"] in dates]
    if existing:
        warning = f"This clears {counted(len(existing), 'run')} in {api.where}, to run again:"
        confirm(warning, [{name: run[name] for name in ("dag_id", "run_id", "state")} for run in existing])


def _follow(ctx: typer.Context, api: Api, started: list[Json]) -> list[Json]:
    latest = {each["id"]: each for each in started}
    try:
        with _progress() as report:
            while running := [each for each in latest.values() if each["state"] == "running"]:
                for each in running:
                    report(each)
                time.sleep(POLL_SECONDS)
                latest |= {each["id"]: api.poll(path("backfills", each["id"])) for each in running}
    except (KeyboardInterrupt, Failure):
        _print_how_to_return(ctx, list(latest.values()))
        raise
    return list(latest.values())


@contextmanager
def _progress() -> Iterator[Callable[[Json], None]]:
    """Bars on a terminal, and elsewhere a line for each change."""
    if not sys.stderr.isatty():
        printed: dict[str, str] = {}

        def report_line(backfill: Json) -> None:
            line = f"{backfill['dag_id']}: {_done(backfill)} of {backfill['total']} done, {backfill['failed']} failed"
            if backfill["total"] is not None and printed.get(backfill["id"]) != line:
                eprint(line)
                printed[backfill["id"]] = line

        yield report_line
        return

    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TaskID, TextColumn, TimeElapsedColumn

    name, failures = TextColumn("{task.description}", markup=False), TextColumn("{task.fields[failed]}", style="red")
    columns = (name, BarColumn(), MofNCompleteColumn(), TimeElapsedColumn(), failures)
    bar_of: dict[str, TaskID] = {}

    def report_bar(backfill: Json) -> None:
        if backfill["id"] not in bar_of:
            bar_of[backfill["id"]] = bars.add_task(backfill["dag_id"], total=None, failed="")
        failed = f"{backfill['failed']} failed" if backfill["failed"] else ""
        bars.update(bar_of[backfill["id"]], total=backfill["total"], completed=_done(backfill), failed=failed)

    with Progress(*columns, console=Console(stderr=True), transient=True) as bars:
        yield report_bar


def _done(backfill: Json) -> int:
    return int(backfill["succeeded"] + backfill["failed"] + backfill["left_alone"])


def _print_how_to_return(ctx: typer.Context, backfills: list[Json]) -> None:
    for each in backfills:
        if each["state"] == "running":
            watch = command_line(ctx, "dags", "list-backfills", "-d", each["dag_id"])
            stop = command_line(ctx, "dags", "stop", each["dag_id"], "--backfill", each["id"])
            eprint(f"the backfill goes on in the server; watch it with {watch}, or stop it with {stop}")


def _shortfall(ctx: typer.Context, backfill: Json) -> str:
    dag_id = backfill["dag_id"]
    if backfill["state"] == "stopped":
        return f"the backfill of {dag_id} was stopped"
    cause = backfill["reason"] or f"{counted(backfill['failed'], 'run')} failed"
    failed_runs = command_line(ctx, "dags", "list-runs", "-d", dag_id, "--state", "failed")
    return f"the backfill of {dag_id} failed: {cause}; see {failed_runs}"


def _with_dates(backfill: Json) -> Json:
    return backfill | {"start_date": backfill["spec"]["startDate"], "end_date": backfill["spec"]["endDate"]}
