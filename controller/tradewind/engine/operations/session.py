"""One user's access to one namespace of the engine."""

from collections.abc import Awaitable, Callable
from inspect import isawaitable
from typing import Any, TypeVar, cast
from uuid import uuid4

from tradewind.engine.inbox import Inbox
from tradewind.engine.live import LiveDag
from tradewind.engine.refusals import NotFound
from tradewind.engine.resource import Key
from tradewind.engine.world import World
from tradewind.scheduling.errors import did_you_mean
from tradewind.store.database import Database
from tradewind.store.records import AuditRecord

T = TypeVar("T")


class Session:
    """The front end has already checked the user's rights."""

    def __init__(self, inbox: Inbox, database: Database, user: str, namespace: str) -> None:
        self._inbox, self.database, self.user, self.namespace = inbox, database, user, namespace

    async def look(self, handler: Callable[[World], Awaitable[T] | T]) -> T:
        """Run `handler` in a turn of the loop, which waits for it, and answer once that turn is committed."""
        return cast(T, await self._inbox.call(handler))

    async def change(
        self, action: str, dag_id: str | None, detail: dict[str, Any], handler: Callable[[World], Awaitable[T] | T]
    ) -> T:
        """The same, with a line in the audit log in the same commit. A handler must refuse before it changes anything."""

        async def audited(world: World) -> T:
            answer = handler(world)
            result: T = await answer if isawaitable(answer) else answer
            who = {"namespace": self.namespace, "user": self.user}
            world.changes.save(
                AuditRecord(id=str(uuid4()), at=world.now, action=action, dag_id=dag_id, detail=detail, **who)
            )
            return result

        return await self.look(audited)

    def dag(self, world: World, dag_id: str) -> LiveDag:
        """By its id, or else by its resource's name."""
        resource = world.resources.get(Key("DAG", self.namespace, dag_id))
        dag = world.dags.get((self.namespace, dag_id)) or (
            resource and world.dags.get((self.namespace, resource.dag_id))
        )
        if dag:
            return dag
        if (self.namespace, dag_id) in world.claims or resource:
            raise NotFound(f"the DAG {dag_id} is not valid; `tradewind dags list-import-errors` says why")
        hint = did_you_mean(dag_id, [known for place, known in world.dags if place == self.namespace])
        raise NotFound(f"there is no DAG {dag_id} in the namespace {self.namespace}" + (f"; {hint}" if hint else ""))
