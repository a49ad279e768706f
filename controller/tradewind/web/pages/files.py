"""A task's files: their sizes, a table's first rows, and downloads."""

import csv
import io
from collections.abc import AsyncIterator
from contextlib import suppress
from itertools import islice
from urllib.parse import quote

from starlette.responses import Response, StreamingResponse

from tradewind.api.routes import files
from tradewind.api.schemas.files import File
from tradewind.sdk.blobs import BLOB_LIMIT
from tradewind.web.context import DAG, TASK, PageContext, Pages
from tradewind.web.pages.tasks import shown_task

_FILES, _PREVIEWS = 100, 3
_HEAD_BYTES, _HEAD_LINES, _HEAD_COLUMNS = 2**16, 11, 30
_DELIMITERS = {"csv": ",", "tsv": "\t"}

pages = Pages()


@pages.get(f"{TASK}/files")
async def show(ctx: PageContext, dag_id: str, run_id: str, task_id: str) -> Response:
    run, task = await shown_task(ctx, dag_id, run_id, task_id)
    ctx.follow(run.record.dag_id)
    page = await ctx.call(files.list_files, dag_id, run_id, task_id, ctx.pager(_FILES), ctx.number("map_index"))
    texts = (it for it in page.items if it.path.rpartition(".")[2] in _DELIMITERS and not it.is_sensitive)
    heads = {file.path: await _head_of_text(ctx, dag_id, file) for file in list(islice(texts, _PREVIEWS))}
    heads |= {file.path: file.head for file in page.items if file.head}
    return await ctx.render("files", run=run, task=task, page=page, heads=heads)


@pages.get(f"{DAG}/blobs/{{digest}}/download")
async def download(ctx: PageContext, dag_id: str, digest: str) -> Response:
    caller, size = await ctx.admitted(files.read_blob), ctx.number("size", BLOB_LIMIT) or 0
    chunks = await files.blob_range(caller, ctx.request, dag_id, digest, ctx.number("offset", BLOB_LIMIT) or 0, size)
    first = await anext(chunks, b"")  # so that a bucket that is down gets a page that says so

    async def whole() -> AsyncIterator[bytes]:
        yield first
        async for chunk in chunks:
            yield chunk

    name = quote(ctx.query.get("name", "file").rpartition("/")[2], safe="")
    headers = {
        "Content-Disposition": f"attachment; filename*=UTF-8''{name}",
        "Content-Length": str(size),
        "Content-Encoding": "identity",  # compressing it would hold up the loop
    }
    return StreamingResponse(whole(), headers=headers, media_type="application/octet-stream")


async def _head_of_text(ctx: PageContext, dag_id: str, file: File) -> list[list[str]]:
    caller = await ctx.admitted(files.read_blob)
    chunks = await files.blob_range(caller, ctx.request, dag_id, file.blob, file.offset, min(file.size, _HEAD_BYTES))
    text = b"".join([chunk async for chunk in chunks]).decode("utf-8-sig", errors="replace")
    with suppress(csv.Error):
        lines = list(
            islice(csv.reader(io.StringIO(text, newline=""), delimiter=_DELIMITERS[file.path[-3:]]), _HEAD_LINES + 1)
        )
        whole = lines[:-1] if file.size > _HEAD_BYTES else lines
        return [line[:_HEAD_COLUMNS] for line in whole[:_HEAD_LINES]]
    return []
