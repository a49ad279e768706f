"""Bundles of code, which are uploaded in pieces."""

from http import HTTPStatus
from typing import Annotated

from fastapi import Path, Request

from tradewind.api.caller import Caller, guarded_router, may
from tradewind.api.schemas.files import Bundle, BundleEnd, Upload
from tradewind.engine.operations import bundles

router = guarded_router("Code")
Uploader = Annotated[Caller, may("create dags/bundles")]
UploadId = Annotated[str, Path(pattern="^[0-9a-f]{32}$")]


@router.post("/bundles", status_code=HTTPStatus.CREATED)
async def begin_bundle(caller: Uploader) -> Upload:
    return Upload(upload=await bundles.begin(caller.session))


@router.put("/bundles/{upload}/{number}", status_code=HTTPStatus.NO_CONTENT)
async def put_bundle_piece(
    caller: Uploader, request: Request, upload: UploadId, number: Annotated[int, Path(ge=0)]
) -> None:
    """The body is the bundle's next MiB, or its rest."""
    await bundles.put(caller.session, upload, number, await request.body())


@router.post("/bundles/{upload}")
async def end_bundle(caller: Uploader, upload: UploadId, body: BundleEnd) -> Bundle:
    return Bundle(digest=await bundles.end(caller.session, upload, body.size))
