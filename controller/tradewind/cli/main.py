"""The `tradewind` command."""

import sys
from typing import Annotated

import typer

from tradewind.cli import controller, install, offline, run
from tradewind.cli.output import BAD_INPUT

app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(version("tradewind"))
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Airflow's scheduling model as a Kubernetes operator."""


def _group(name: str, help: str, *, hidden: bool = False) -> typer.Typer:
    group = typer.Typer(no_args_is_help=True, help=help)
    app.add_typer(group, name=name, hidden=hidden)
    return group


app.command()(run.run)
app.command()(offline.validate)
app.command()(controller.controller)
_group("dags", "Look at DAGs.").command()(offline.next_runs)
tasks = _group("tasks", "Look at tasks.")
tasks.command()(offline.render)
tasks.command()(controller.logs)
_group("variables", "Work with Variables.").command()(controller.encrypt)
chart_steps = _group("install", "Steps that the Helm chart runs.", hidden=True)
chart_steps.command()(install.ensure_password)
chart_steps.command()(install.release_pods)


def main() -> None:
    try:
        app()
    except Exception as error:
        from tradewind.cli.errors import explain

        if (message := explain(error)) is None:
            raise
        print(message, file=sys.stderr)
        sys.exit(BAD_INPUT)
