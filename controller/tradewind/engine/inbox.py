"""The only way into the engine's loop."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass
from typing import Any, Concatenate, ParamSpec, TypeVar

from tradewind.engine.state.world import World
from tradewind.store.database import StoreError
from tradewind.waiting import wait_for

P = ParamSpec("P")
T = TypeVar("T")

_BULK_PER_TURN = 20
_STOPPED = "the engine stopped before it could answer; look before you try again"


@dataclass(frozen=True, slots=True)
class Message:
    handle: Callable[[World], Any]
    reply: asyncio.Future[Any] | None = None


class Inbox:
    """Resources can arrive by the thousand, so they have a lane of their own, which never delays a task's end."""

    def __init__(self) -> None:
        self._direct: deque[Message] = deque()
        self._bulk: deque[Message] = deque()
        self._arrived = asyncio.Event()
        self._callers: set[asyncio.Future[Any]] = set()
        self.closed = False

    def __bool__(self) -> bool:
        return bool(self._direct or self._bulk)

    def post(self, handler: Callable[Concatenate[World, P], object], *args: P.args, **kwargs: P.kwargs) -> None:
        self._direct.append(Message(lambda world: handler(world, *args, **kwargs)))
        self._arrived.set()

    def post_bulk(self, handler: Callable[[World], Awaitable[None] | None]) -> None:
        """A handler may be a coroutine, to gather facts from the store first."""
        self._bulk.append(Message(handler))
        self._arrived.set()

    async def call(self, handler: Callable[Concatenate[World, P], T], *args: P.args, **kwargs: P.kwargs) -> T:
        """Return the handler's answer once all that it saw and did is committed."""
        if self.closed:
            raise StoreError(_STOPPED)
        reply: asyncio.Future[T] = asyncio.get_running_loop().create_future()
        self._callers.add(reply)
        reply.add_done_callback(self._callers.discard)
        self._direct.append(Message(lambda world: handler(world, *args, **kwargs), reply))
        self._arrived.set()
        return await reply

    async def committed(self) -> None:
        """Wait until all that has been posted or decided so far is in the store. Raises `StoreError`."""
        await self.call(lambda world: None)

    def close(self) -> None:
        """The engine has stopped, so whoever waits for it is let go."""
        self.closed = True
        for reply in self._callers:
            if not reply.done():
                reply.set_exception(StoreError(_STOPPED))

    def take(self) -> Iterator[Message]:
        for lane, most in ((self._direct, len(self._direct)), (self._bulk, _BULK_PER_TURN)):
            for _ in range(min(most, len(lane))):
                yield lane.popleft()

    async def wait(self, seconds: float | None) -> None:
        self._arrived.clear()
        await wait_for(self._arrived, seconds)
