"""Runs some DAGs once, with child processes and a throw-away SQLite, and follows whatever they set off."""

import asyncio
import signal
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from tradewind.engine.engine import Engine, wall_clock
from tradewind.engine.one_off import OneOffRuns, Summary, Trigger
from tradewind.engine.status.transitions import Transition
from tradewind.local import admitted
from tradewind.local.files import Loaded
from tradewind.local.processes import Echo, ProcessRunner
from tradewind.settings import Settings
from tradewind.store.database import Database
from tradewind.store.schema import create_disposable
from tradewind.vault.keyring import KeyRing, generate_key


async def run_once(
    loaded: Loaded,
    triggers: Sequence[Trigger],
    on_transition: Callable[[Transition], None],
    echo: Echo,
    *,
    isolate: bool = False,
) -> Summary:
    """Raises `Invalid`, before anything runs, if a trigger is refused."""
    settings = Settings()
    keyring = KeyRing(settings.fernet_key.get_secret_value() if settings.fernet_key else generate_key())
    with TemporaryDirectory(prefix="tradewind-") as folder:
        database = Database.at(f"sqlite:///{folder}/store.db")
        try:
            await create_disposable(database)
            runner = ProcessRunner(Path(folder), lambda: engine, echo, isolates=isolate)
            engine: Engine = Engine(
                database,
                runner,
                settings,
                keyring,
                on_change=lambda _: None,
                follows_schedules=False,
                blob_folder=Path(folder, "blobs"),
            )
            await engine.start([it for it in admitted.resources(loaded, wall_clock()) if it.key.kind != "Backfill"])
            engine.follow(on_transition)
            runs = OneOffRuns(engine, triggers)
            interrupted_by = await _serve_until_done(engine, runs)
            return replace(await runs.summary(), interrupted_by=interrupted_by)
        finally:
            await database.close()


async def _serve_until_done(engine: Engine, runs: OneOffRuns) -> int | None:
    """Returns the signal that interrupted it, if one did."""
    signals = []

    def interrupt(number: int) -> None:
        signals.append(number)
        following.cancel()

    async with asyncio.TaskGroup() as group:
        serving, following = group.create_task(engine.serve()), group.create_task(runs.follow())
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            asyncio.get_running_loop().add_signal_handler(number, interrupt, number)
        await asyncio.wait([following])
        serving.cancel()
    return signals[-1] if signals else None
