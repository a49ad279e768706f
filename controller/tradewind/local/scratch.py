"""The new folder that a script with `scratchDir` runs in."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from tempfile import TemporaryDirectory

from tradewind.engine.runner import Launch


@asynccontextmanager
async def working_folder(launch: Launch) -> AsyncIterator[str | None]:
    """None is the current one. A new one is not under `.tradewind/`, where `git` would find the user's repository."""
    if not (launch.script and launch.pod.scratch_dir):
        yield None
        return
    folder = TemporaryDirectory(prefix="tradewind-task-", ignore_cleanup_errors=True)
    try:
        yield folder.name
    finally:
        await asyncio.to_thread(folder.cleanup)
