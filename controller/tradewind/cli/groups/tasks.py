"""`tradewind tasks`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from tradewind.cli import offline
from tradewind.cli.failures import BadInput
from tradewind.cli.framing import group
from tradewind.cli.groups import clearing, graphs, logs
from tradewind.cli.groups.rows import show
from tradewind.cli.options import DagId, MapIndex, Output, Run, TaskId
from tradewind.cli.output import Format, emit, tell
from tradewind.cli.remote.api import path, task_path
from tradewind.cli.target import connect, namespace_in_files


class Mark(StrEnum):
    SUCCESS = "success"
    FAILED = "failed"
    SKIPPED = "skipped"


def list_tasks(
    ctx: typer.Context,
    dag_id: DagId,
    tree: Annotated[bool, typer.Option("--tree", "-t", help="Indent each task under those that it follows.")] = False,
    output: Annotated[Format | None, typer.Option("--output", "-o", help="Print each task's settings too.")] = None,
) -> None:
    """List the ids of a DAG's tasks."""
    if tree and output:
        raise BadInput("--tree has a form of its own; leave out -o")
    tasks = sorted(connect(ctx).items(path("dags", dag_id, "tasks")), key=lambda task: task["task_id"])
    if output:
        show(tasks, "task_id operator_name upstream_task_ids? trigger_rule retries pool group?", output)
    else:
        print("\n".join(graphs.tree(tasks) if tree else (task["task_id"] for task in tasks)))


def states_for_dag_run(ctx: typer.Context, dag_id: DagId, run: Run, output: Output = Format.TABLE) -> None:
    """List the state of each task in a run."""
    tasks = connect(ctx).items(path("dags", dag_id, "runs", run, "tasks"))
    show(
        (task | {"execution_date": task["logical_date"]} for task in tasks),
        "dag_id execution_date task_id state start_date end_date map_index? reason? results?",
        output,
        "the run has no tasks: it has not started, or retention has taken them",
    )


def render(
    ctx: typer.Context,
    dag_id: DagId,
    task_id: TaskId,
    run: Annotated[str, typer.Argument(help="A logical date or, without -f, a run's id.")],
    files: Annotated[list[Path] | None, offline.FILES] = None,
    map_index: MapIndex = None,
    output: Output = Format.TABLE,
) -> None:
    """Print a task's fields with their templates rendered and secrets masked."""
    if not files:
        emit(connect(ctx).get(task_path(dag_id, run, task_id, "rendered"), map_index=map_index), output)
    elif map_index in (None, -1):
        offline.render(files, dag_id, task_id, run, output, namespace_in_files(ctx))
    else:
        raise BadInput("--map-index needs a run that has fanned out; leave out -f")


def mark(
    ctx: typer.Context,
    dag_id: DagId,
    task_id: TaskId,
    run: Run,
    state: Annotated[Mark, typer.Argument(case_sensitive=False)],
    map_index: MapIndex = None,
) -> None:
    """Set a task's state, and stop it if it is running. Marking emits no dataset event."""
    connect(ctx).post(task_path(dag_id, run, task_id, "mark"), state=state, map_index=map_index)
    tell(f"marked {task_id} {state}")


def approve(
    ctx: typer.Context,
    dag_id: DagId,
    task_id: TaskId,
    run: Run,
    reject: Annotated[bool, typer.Option("--reject", help="Refuse it instead.")] = False,
    note: Annotated[str, typer.Option(help="Kept with the decision.")] = "",
    map_index: MapIndex = None,
) -> None:
    """Answer a task that waits for approval."""
    connect(ctx).post(task_path(dag_id, run, task_id, "approval"), approved=not reject, note=note, map_index=map_index)
    tell(f"{'rejected' if reject else 'approved'} {task_id}")


app = group(
    "Look at tasks, and change their states.",
    {
        "list": list_tasks,
        "states-for-dag-run": states_for_dag_run,
        "logs": logs.logs,
        "render": render,
        "clear": clearing.clear,
        "mark": mark,
        "approve": approve,
    },
)
