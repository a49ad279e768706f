"""The commands that need the controller's settings: the controller itself, and two that use its store and key."""

import sys
from typing import Annotated

import typer

from tradewind.cli.output import fail

Namespace = Annotated[str, typer.Option("--namespace", "-n", help="The namespace.")]


def controller() -> None:
    """Run the operator. Reads KUBECONFIG or in-cluster credentials, TRADEWIND_DATABASE_URL and other TRADEWIND_*."""
    import logging

    import uvloop

    from tradewind.kube.controller import run
    from tradewind.settings import ControllerSettings

    settings = ControllerSettings()
    logging.basicConfig(level=logging.WARNING, format="%(asctime)s %(levelname)s %(name)s: %(message)s")
    logging.getLogger("tradewind").setLevel(settings.log_level)  # libraries log whole objects at their lower levels
    uvloop.run(run(settings))


def logs(
    dag: Annotated[str, typer.Argument(help="A DAG's id.")],
    task: Annotated[str, typer.Argument(help="A task's id.")],
    run_id: Annotated[str, typer.Argument(help="A run's id.")],
    try_number: Annotated[int | None, typer.Option(help="Default: the latest.")] = None,
    namespace: Namespace = "default",
) -> None:
    """Print a task's log from the database. Run it in the controller's Pod, or with TRADEWIND_DATABASE_URL."""
    import asyncio

    from tradewind.settings import ControllerSettings
    from tradewind.store import logs, queries
    from tradewind.store.database import Database

    async def show() -> None:
        database = Database.of(ControllerSettings())
        try:
            attempts = await queries.attempts_of(database, namespace, dag, run_id, task)
            if not attempts:
                fail([f"{task} has had no attempt in the run {run_id} of {namespace}/{dag}; check the names"])
            latest = attempts[-1].try_number
            chosen = [attempt for attempt in attempts if attempt.try_number == (try_number or latest)]
            for attempt in chosen or fail([f"--try-number: {task} has had tries 1 to {latest}"]):
                outcome = f"{attempt.state}: {attempt.reason}".removesuffix(": ")
                print(f"try {attempt.try_number}, Pod {attempt.name}, {outcome}", file=sys.stderr)
                sys.stdout.buffer.write(await logs.read(database, attempt.name, attempt.log_size))
                sys.stdout.flush()
        finally:
            await database.close()

    asyncio.run(show())


def encrypt(
    value: Annotated[str | None, typer.Argument(help="Default: standard input, less one final line end.")] = None,
    namespace: Namespace = "default",
) -> None:
    """Print a value encrypted for one namespace. Run it in the controller's Pod, or with TRADEWIND_FERNET_KEY."""
    import asyncio

    from tradewind.kube.fernet_key import find_keys
    from tradewind.vault.keyring import KeyRing

    text = sys.stdin.read().removesuffix("\n") if value is None else value
    print(KeyRing(asyncio.run(find_keys())).encrypt(namespace, text))
