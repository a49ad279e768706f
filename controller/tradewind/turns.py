"""A limit on concurrent work that all namespaces share."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from weakref import WeakValueDictionary


class Turns:
    """Work queues for the whole only once its DAG and its namespace have room, so no backlog is ahead of another's."""

    def __init__(self, *, in_all: int, per_namespace: int, per_dag: int) -> None:
        self._limits = (per_dag, per_namespace, in_all)
        self._queues: WeakValueDictionary[tuple[str, ...], asyncio.Semaphore] = WeakValueDictionary()

    @asynccontextmanager
    async def take(self, namespace: str, dag_id: str) -> AsyncIterator[None]:
        """A DAG's turns come in the order in which it asked for them."""
        async with AsyncExitStack() as held:
            for key, limit in zip(((namespace, dag_id), (namespace,), ()), self._limits, strict=True):
                await held.enter_async_context(self._queues.setdefault(key, asyncio.Semaphore(limit)))
            yield
