"""Variables, Connections and Pools. What is sensitive is shown only under `sensitive/`, which has its own rights."""

from http import HTTPStatus
from operator import attrgetter
from typing import Annotated, Any, TypeVar

from tradewind.api.caller import Caller, guarded_router, may
from tradewind.api.paging import Pager, Paging
from tradewind.api.schemas.base import Answer, Page
from tradewind.api.schemas.values import (
    Batch,
    Ciphertext,
    Connection,
    NewConnection,
    NewPool,
    NewVariable,
    Plaintext,
    Pool,
    Rotation,
    Variable,
    WorkerPool,
    Written,
)
from tradewind.engine.operations import rotation, values
from tradewind.engine.queries import dags as dag_queries
from tradewind.templating.inputs import ConnectionValue

A = TypeVar("A", bound=Answer)
router = guarded_router("Values")


@router.get("/variables")
async def list_variables(caller: Annotated[Caller, may("list variables")], paging: Paging) -> Page[Variable]:
    return await _page(caller, paging, values.VARIABLES, Variable, "key")


@router.get("/variables/{key:path}")
async def get_variable(caller: Annotated[Caller, may("get variables")], key: str) -> Variable:
    return Variable.model_validate(await values.get_value(caller.session, values.VARIABLES, key))


@router.get("/sensitive/variables")
async def reveal_variables(
    caller: Annotated[Caller, may("get variables/value")], paging: Paging, key: str | None = None
) -> Page[Variable]:
    return await _page(caller, paging, values.VARIABLES, Variable, "key", reveal=True, only=key)


@router.post("/variables")
async def set_variables(
    caller: Annotated[Caller, may("create variables", "update variables")], body: Batch[NewVariable]
) -> Written:
    items = [values.NewVariable(**item.model_dump()) for item in body.items]
    return Written(keys=await values.set_variables(caller.session, items, on_existing=body.on_existing))


@router.delete("/variables/{key:path}", status_code=HTTPStatus.NO_CONTENT)
async def delete_variable(caller: Annotated[Caller, may("delete variables")], key: str) -> None:
    await values.delete(caller.session, "Variable", key)


@router.get("/connections")
async def list_connections(caller: Annotated[Caller, may("list connections")], paging: Paging) -> Page[Connection]:
    return await _page(caller, paging, values.CONNECTIONS, Connection, "conn_id")


@router.get("/connections/{key:path}")
async def get_connection(caller: Annotated[Caller, may("get connections")], key: str) -> Connection:
    return Connection.model_validate(await values.get_value(caller.session, values.CONNECTIONS, key))


@router.get("/sensitive/connections")
async def reveal_connections(
    caller: Annotated[Caller, may("get connections/value")], paging: Paging, conn_id: str | None = None
) -> Page[Connection]:
    return await _page(caller, paging, values.CONNECTIONS, Connection, "conn_id", reveal=True, only=conn_id)


@router.post("/connections")
async def set_connections(
    caller: Annotated[Caller, may("create connections", "update connections")], body: Batch[NewConnection]
) -> Written:
    items = [ConnectionValue(**item.model_dump(by_alias=True)) for item in body.items]
    return Written(keys=await values.set_connections(caller.session, items, on_existing=body.on_existing))


@router.delete("/connections/{key:path}", status_code=HTTPStatus.NO_CONTENT)
async def delete_connection(caller: Annotated[Caller, may("delete connections")], key: str) -> None:
    await values.delete(caller.session, "Connection", key)


@router.get("/pools")
async def list_pools(caller: Annotated[Caller, may("list pools")], paging: Paging) -> Page[Pool]:
    return paging.by_name(await values.list_pools(caller.session), attrgetter("name"), Pool.model_validate)


@router.get("/pools/{key:path}")
async def get_pool(caller: Annotated[Caller, may("get pools")], key: str) -> Pool:
    return Pool.model_validate(await values.get_pool(caller.session, key))


@router.post("/pools")
async def set_pools(caller: Annotated[Caller, may("create pools", "update pools")], body: Batch[NewPool]) -> Written:
    items = [values.NewPool(**item.model_dump()) for item in body.items]
    return Written(keys=await values.set_pools(caller.session, items, on_existing=body.on_existing))


@router.delete("/pools/{key:path}", status_code=HTTPStatus.NO_CONTENT)
async def delete_pool(caller: Annotated[Caller, may("delete pools")], key: str) -> None:
    await values.delete(caller.session, "Pool", key)


@router.get("/worker-pools")
async def list_worker_pools(caller: Annotated[Caller, may("list workerpools")], paging: Paging) -> Page[WorkerPool]:
    found = await dag_queries.worker_pool_uses(caller.session)
    return paging.by_name(found, attrgetter("name"), WorkerPool.model_validate)


@router.post("/encrypt")
async def encrypt(caller: Annotated[Caller, may("create variables")], body: Plaintext) -> Ciphertext:
    """For a resource's `encryptedValue`, `encryptedPassword` or `encryptedExtra`, in this namespace only."""
    return Ciphertext(encrypted_value=await values.encrypt(caller.session, body.value))


@router.post("/rotate-fernet-key")
async def rotate_fernet_key(caller: Annotated[Caller, may("update variables", "update connections")]) -> Rotation:
    """Encrypt this namespace's stored values again, under the first key."""
    return Rotation.model_validate(await rotation.rotate_fernet_key(caller.session))


async def _page(
    caller: Caller,
    paging: Pager,
    kind: values.Kind[Any],
    answer: type[A],
    key: str,
    *,
    reveal: bool = False,
    only: str | None = None,
) -> Page[A]:
    if only is None:
        found = await values.list_values(caller.session, kind, reveal=reveal)
    else:
        found = [await values.get_value(caller.session, kind, only, reveal=reveal)]
    return paging.by_name(found, attrgetter(key), answer.model_validate)
