"""What tasks leave behind: their files, and their state."""

from collections.abc import AsyncIterator
from http import HTTPStatus
from typing import Annotated

from fastapi import Path, Query, Request, Response

from tradewind.api.access import Right
from tradewind.api.caller import Caller, admit, find_run, find_task, guarded_router, may
from tradewind.api.paging import Paging, Serial, whole
from tradewind.api.schemas.base import MapIndex, Page
from tradewind.api.schemas.files import File, SavedState
from tradewind.engine.operations import states
from tradewind.engine.refusals import Refused
from tradewind.store import files
from tradewind.store.blobs import DIRECT_PIECE

router = guarded_router("Files and state")


@router.get("/dags/{dag_id}/runs/{run}/tasks/{task_id}/files")
async def list_files(
    caller: Annotated[Caller, may("get dagruns/files")],
    dag_id: str,
    run: str,
    task_id: str,
    paging: Paging,
    map_index: MapIndex | None = None,
) -> Page[File]:
    """Its outputs, and then the tables, arrays, bytes, files and large JSON in its results."""
    record, session, found = await find_run(caller, dag_id, run), caller.session, []
    task, (last,), place = await find_task(caller, record, task_id, map_index), paging.after(Serial) or (0,), 0
    async for file in files.of_task(session.blobs, session.keyring, record, task):
        if (place := place + 1) > last:
            found.append((place, file))
        if len(found) == paging.to_fetch:
            break
    return paging.page(found, lambda each: each[:1], lambda each: File.model_validate(each[1]))


@router.get("/dags/{dag_id}/blobs/{digest}", response_class=Response)
async def read_blob(
    caller: Annotated[Caller, may("get dagruns/files")],
    request: Request,
    dag_id: str,
    digest: Annotated[str, Path(pattern="^[0-9a-f]{64}$")],
    offset: Annotated[int, Query(ge=0)] = 0,
) -> Response:
    """The bytes from `offset` to the next multiple of 8 MiB, or to the blob's end."""
    chunks = await blob_range(caller, request, dag_id, digest, offset, DIRECT_PIECE - offset % DIRECT_PIECE)
    return Response(b"".join([chunk async for chunk in chunks]), media_type="application/octet-stream")


@router.get("/dags/{dag_id}/state")
async def list_states(
    caller: Annotated[Caller, may("get dagruns/rendered")], dag_id: str, task_id: str | None = None
) -> Page[SavedState]:
    """As the next run would find it."""
    return whole(
        map(SavedState.model_validate, await states.show(caller.session, await caller.dag_id(dag_id), task_id))
    )


@router.delete("/dags/{dag_id}/state", status_code=HTTPStatus.NO_CONTENT)
async def reset_state(
    caller: Annotated[Caller, may("update dagruns/tasks")], dag_id: str, task_id: str | None = None
) -> None:
    await states.reset(caller.session, await caller.dag_id(dag_id), task_id)


async def blob_range(
    caller: Caller, request: Request, dag_id: str, digest: str, offset: int, most: int
) -> AsyncIterator[bytes]:
    session, dag_id = caller.session, await caller.dag_id(dag_id)
    blob = await session.blobs.find(caller.namespace, dag_id, digest)
    if offset > blob.record.size:
        raise Refused(f"offset: is past the blob's {blob.record.size:,} bytes")
    if blob.manifest.secrets:
        await admit(request, caller.namespace, [Right("get", "variables/value")])
        await session.change("reveal file", dag_id, {"blob": digest, "offset": offset}, lambda world: None)
    return session.blobs.read(blob, offset, min(most, blob.record.size - offset))
