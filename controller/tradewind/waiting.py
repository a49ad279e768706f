"""Waiting for an event, with a limit."""

import asyncio
from contextlib import suppress


async def wait_for(event: asyncio.Event, seconds: float | None) -> bool:
    """Return whether the event was set in time."""
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
    return event.is_set()


def first_of(error: BaseException) -> BaseException:
    """The exception that ended a task group, however deep the groups are nested."""
    return first_of(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error
