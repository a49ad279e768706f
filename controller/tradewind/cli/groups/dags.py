"""`tradewind dags`."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

from tradewind.cli import offline
from tradewind.cli.failures import FAILED, BadInput
from tradewind.cli.framing import group
from tradewind.cli.groups import backfills, graphs, runs
from tradewind.cli.groups.rows import row, show
from tradewind.cli.options import DagId, OptionalDagId, Output, Yes, matching_dags
from tradewind.cli.output import Format, confirm, emit, tell
from tradewind.cli.remote.api import Json, path
from tradewind.cli.target import command_line, connect, namespace_in_files
from tradewind.wording import counted

_COLUMNS = "dag_id owners? is_paused schedule_interval? dataset_expression? next_dagrun_create_after? last_run_state?"


def list_dags(
    ctx: typer.Context,
    columns: Annotated[str | None, typer.Option(help="Fields of `-o json` to print, with commas.")] = None,
    output: Output = Format.TABLE,
) -> None:
    """List the DAGs."""
    api = connect(ctx)
    dags = [_with_fileloc(dag) for dag in api.items("dags")]
    errors = api.items("import-errors", limit=1)
    if columns and dags:
        names = [name.strip() for name in columns.split(",")]
        if unknown := [name for name in names if name not in dags[0]]:
            raise BadInput(f"--columns: there is no column {unknown[0]!r}; choose from {', '.join(dags[0])}")
        show(({name: dag[name] for name in names} for dag in dags), " ".join(names), output)
    else:
        show(dags, _COLUMNS, output, f"there is no DAG in {api.where}")
    if errors:
        tell(f"warning: not everything could be loaded; see {command_line(ctx, 'dags', 'list-import-errors')}")


def details(ctx: typer.Context, dag_id: DagId, output: Output = Format.TABLE) -> None:
    """Print a DAG's settings and state."""
    dag = row(_with_fileloc(connect(ctx).get(path("dags", dag_id))))
    if output.is_structured:
        emit([dag], output)
    else:
        emit([{"property_name": name, "property_value": value} for name, value in dag.items()], output)


def list_import_errors(ctx: typer.Context, output: Output = Format.TABLE) -> None:
    """List the resources and files that cannot be used. Exits 1 if there are any."""
    errors = [
        {"filepath": each["source"], "dag_id": each["dag_id"], "error": each["error"]}
        for each in connect(ctx).items("import-errors")
    ]
    show(errors, "filepath error", output, "everything is loaded")
    if errors:
        raise typer.Exit(FAILED)


def next_runs(
    ctx: typer.Context,
    dag_id: OptionalDagId = None,
    files: Annotated[list[Path] | None, offline.FILES] = None,
    now: Annotated[str | None, typer.Option(help="With -f: the time at which the DAG is applied.")] = None,
    count: Annotated[int, typer.Option("--count", "-n", min=1, max=10_000, help="How many runs to print.")] = 5,
    output: Output = Format.TABLE,
) -> None:
    """Print a DAG's next scheduled runs; with -f, those that it would have with no history."""
    if files:
        offline.next_runs(files, dag_id, now, count, output, namespace_in_files(ctx))
    elif dag_id is None:
        raise BadInput("name a DAG, or give its file with -f")
    elif now is not None:
        raise BadInput("--now works only with -f; the server goes by its own clock")
    else:
        coming = connect(ctx).get(path("dags", dag_id, "next-runs"), count=count)["items"]
        emit([row(each) for each in coming], output, if_empty="the DAG has no schedule, or it has ended")


def _pausing(paused: bool) -> Callable[..., None]:
    verb = "pause" if paused else "unpause"

    def command(
        ctx: typer.Context,
        dag_id: DagId,
        is_regex: Annotated[
            bool, typer.Option("--treat-dag-id-as-regex", help="Take every DAG whose id holds a match.")
        ] = False,
        yes: Yes = False,
        output: Output = Format.TABLE,
    ) -> None:
        api = connect(ctx)
        ids = [dag_id]
        if is_regex:
            ids = [dag["dag_id"] for dag in matching_dags(api, dag_id) if dag["is_paused"] != paused]
            if ids and not yes:
                warning = f"This will {verb} {counted(len(ids), 'DAG')} in {api.where}:"
                confirm(warning, [{"dag_id": each} for each in ids])
        changed = []
        try:
            for each in ids:
                changed.append(api.put(path("dags", each, "paused"), paused=paused))
        finally:
            if changed or not ids:
                emit(changed, output, if_empty=f"every DAG that matches is {verb}d already")

    command.__doc__ = "Start no scheduled or dataset runs." if paused else "Schedule a paused DAG again."
    return command


def delete(ctx: typer.Context, dag_id: DagId, yes: Yes = False) -> None:
    """Delete a DAG's history: its runs, with their tasks and logs. Its resource stays."""
    api = connect(ctx)
    if not yes:
        warning = f"This deletes every run of {dag_id} in {api.where}, with its tasks and logs, for good."
        latest = [{name: run[name] for name in ("run_id", "state")} for run in api.items("runs", 10, dag_id=dag_id)]
        confirm(f"{warning} The latest are:" if latest else warning, latest)
    tell(f"deleted {counted(api.delete(path('dags', dag_id))['deleted_runs'], 'run')} of {dag_id}")


def _with_fileloc(dag: Json) -> Json:
    """The resource stands where Airflow has the file."""
    return {"dag_id": dag["dag_id"], "fileloc": dag["resource"] and f"DAG/{dag['resource']}"} | dag


app = group(
    "Look at DAGs, and run them.",
    {
        "list": list_dags,
        "details": details,
        "show": graphs.show_dag,
        "dependencies": graphs.dependencies,
        "next-runs": next_runs,
        "list-import-errors": list_import_errors,
        "list-runs": runs.list_runs,
        "trigger": runs.trigger,
        "stop": runs.stop,
        "backfill": backfills.backfill,
        "list-backfills": backfills.list_backfills,
        "pause": _pausing(True),
        "unpause": _pausing(False),
        "delete": delete,
    },
)
