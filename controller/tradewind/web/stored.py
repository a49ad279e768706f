"""What the pages of Variables, Connections and Pools share: the list, the form, deleting one, and uploading a file."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Any

from starlette.datastructures import UploadFile
from starlette.responses import Response

from tradewind.api.paging import Pager
from tradewind.api.schemas.base import Body
from tradewind.api.schemas.values import Batch
from tradewind.engine.refusals import Refused
from tradewind.engine.session import Session
from tradewind.formats.documents import Document, Malformed, by_name
from tradewind.web import forms
from tradewind.web.context import NO_DAG, Endpoint, PageContext, Pages
from tradewind.web.rendering import aside
from tradewind.wording import counted

_ROWS = 100


@dataclass(frozen=True, slots=True, kw_only=True)
class Kind:
    name: str
    key: str  # the field that names one
    model: type[Body]
    batch: type[Batch[Any]]
    everything: Callable[[Session], Awaitable[Sequence[Any]]]  # the operation behind `listing`
    read: Callable[[Document, forms.Fields], list[dict[str, Any]]]
    example: str  # of a file
    filled_in: Callable[[Any], dict[str, Any]]  # the form's fields for one that exists, or for None
    listing: Endpoint
    getting: Endpoint
    setting: Endpoint
    deleting: Endpoint
    revealing: Endpoint | None = None
    changes_with_runs: bool = False

    @property
    def path(self) -> str:
        return f"{self.name.lower()}s"

    async def form(
        self, ctx: PageContext, fields: Mapping[str, Any] | None = None, submission: forms.Submission | None = None
    ) -> Response:
        """For the one that the address names, or for a new one."""
        await ctx.admitted(self.listing)
        key, submission = ctx.query.get("key"), submission or forms.Submission()
        known = await ctx.call(self.getting, key) if key else None
        reveal = {"reveal": self.revealing} if self.revealing else {}
        may = await ctx.may(set=self.setting, delete=self.deleting, **reveal)
        shown = {"known": known, "fields": fields or self.filled_in(known), "problem": submission.problem}
        return await ctx.render(self.name.lower(), submission.status, kind=self, may=may, **shown)

    async def revealed(self, ctx: PageContext) -> Any:
        """The one that the address names, with its secrets. This is audited."""
        assert self.revealing is not None
        return (await ctx.call(self.revealing, Pager(1, None), ctx.query.get("key", ""))).items[0]

    async def reveal(self, ctx: PageContext) -> Response:
        return await self.form(ctx, (await self.revealed(ctx)).model_dump(by_alias=True))

    async def save(self, ctx: PageContext, item: dict[str, Any], *, is_new: bool) -> Response:
        item = item | {"description": item["description"] or ""}  # the form shows it, so an empty one was removed
        batch = self.batch(items=[forms.body(self.model, **item)], on_existing="fail" if is_new else "overwrite")
        await ctx.call(self.setting, batch)
        return ctx.done(ctx.to.page(self.path), f"Saved the {self.name} {item[self.key]}.")


def declare(pages: Pages, kind: Kind) -> None:

    @pages.get(f"/{kind.path}")
    async def listing(ctx: PageContext) -> Response:
        search, key = ctx.query.get("q", "").strip().casefold(), attrgetter(kind.key)
        every = await kind.everything((await ctx.admitted(kind.listing)).session)
        found = sorted((each for each in every if search in key(each).casefold()), key=key)
        may = await ctx.may(set=kind.setting, delete=kind.deleting)
        ctx.follow(None if kind.changes_with_runs else NO_DAG)
        return await ctx.render(kind.path, kind=kind, found=found, part=ctx.part(_ROWS), may=may)

    pages.get(f"/{kind.path}/edit")(kind.form)
    if kind.revealing:
        pages.post(f"/{kind.path}/reveal")(kind.reveal)

    @pages.get(f"/{kind.path}/delete")
    async def ask_to_delete(ctx: PageContext) -> Response:
        await ctx.admitted(kind.deleting)
        return await ctx.render("delete", kind=kind, key=ctx.query.get("key", ""))

    @pages.post(f"/{kind.path}/delete")
    async def delete(ctx: PageContext) -> Response:
        await ctx.call(kind.deleting, key := ctx.query.get("key", ""))
        return ctx.done(ctx.to.page(kind.path), f"Deleted the {kind.name} {key}.")

    @pages.get(f"/{kind.path}/upload")
    async def ask_for_file(ctx: PageContext) -> Response:
        await ctx.admitted(kind.setting)
        fields = {"on_existing": "fail"}
        return await ctx.render("upload", kind=kind, fields=fields, problem=None)

    @pages.post(f"/{kind.path}/upload")
    async def upload(ctx: PageContext) -> Response:
        await ctx.admitted(kind.setting)
        fields, items = await ctx.form(), list[dict[str, Any]]()
        with forms.attempt() as submission:
            try:
                items = await aside(kind.read, await _uploaded(ctx), fields)
            except Malformed as error:
                raise Refused(str(error)) from None
            batch = await aside(forms.body, kind.batch, items=items, on_existing=fields.get("on_existing"))
            written = await ctx.call(kind.setting, batch)
            message = f"Imported {len(written.keys):,} of {counted(len(items), kind.name)}."
            return ctx.done(ctx.to.page(kind.path), message)
        problem = by_name(submission.problem or "", [item[kind.key] for item in items])
        return await ctx.render("upload", submission.status, kind=kind, fields=fields, problem=problem)


async def _uploaded(ctx: PageContext) -> Document:
    file = (await ctx.request.form()).get("file")
    if not isinstance(file, UploadFile) or not file.filename:
        raise Refused("choose a file")
    try:
        return Document(file.filename, await file.read())
    finally:
        await file.close()
