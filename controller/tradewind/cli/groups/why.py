"""`tradewind why`."""

import os
from typing import Annotated

import typer

from tradewind.cli.options import DagId, Output
from tradewind.cli.output import STATE_COLOURS, Format, emit, harmless
from tradewind.cli.remote.api import path
from tradewind.cli.target import connect


def why(
    ctx: typer.Context,
    dag_id: DagId,
    run: Annotated[str | None, typer.Argument(help="A run's id or logical date.")] = None,
    task_id: Annotated[str | None, typer.Argument(help="A task's id.")] = None,
    output: Output = Format.TABLE,
) -> None:
    """Say why a DAG, a run or a task is not moving, and what to do."""
    causes = connect(ctx).items(path("dags", dag_id, "why"), run_id=run, task_id=task_id)
    if output.is_structured:
        emit(causes, output)
        return
    colour = None if output is Format.TABLE and not os.environ.get("NO_COLOR") else False  # None: on a terminal
    for each in causes:
        subject, state = typer.style(harmless(each["subject"]), bold=True), each["state"]
        standing = f" ({typer.style(harmless(state), STATE_COLOURS.get(state, 'yellow'))})" if state else ""
        typer.echo(f"{subject}{standing}: {_sentence(each['cause'])}", color=colour)
        if each["advice"]:
            print(f"  What to do: {_sentence(each['advice'])}")


def _sentence(text: str) -> str:
    return harmless(text) + ("" if text.endswith((".", "?")) else ".")
