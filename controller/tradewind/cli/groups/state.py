"""`tradewind state`."""

from typing import Annotated

import typer

from tradewind.cli.commands import group
from tradewind.cli.options import DagId, Output, Yes
from tradewind.cli.output import Format, confirm, eprint, show
from tradewind.cli.remote.api import path
from tradewind.cli.target import connect

AnyTask = Annotated[str | None, typer.Argument(help="A task's id. Default: every task.")]


def show_state(ctx: typer.Context, dag_id: DagId, task_id: AnyTask = None, output: Output = Format.TABLE) -> None:
    """Print the state that the next run would find."""
    found = connect(ctx).get(path("dags", dag_id, "state"), task_id=task_id)["items"]
    show(found, "task_id item state run_id", output, f"{task_id or dag_id} has no state")


def reset(ctx: typer.Context, dag_id: DagId, task_id: AnyTask = None, yes: Yes = False) -> None:
    """Forget the state, so that the next run starts with none."""
    api, subject = connect(ctx), f"the task {task_id} of {dag_id}" if task_id else f"every task of {dag_id}"
    api.get(path("dags", dag_id, "state"), task_id=task_id)  # so that a wrong name is refused before the question
    if not yes:
        confirm(f"The state of {subject}, in {api.where}, will be forgotten.")
    api.delete(path("dags", dag_id, "state"), task_id=task_id)
    eprint(f"{subject} now has no state")


app = group("Work with the state that tasks keep between runs.", {"show": show_state, "reset": reset})
