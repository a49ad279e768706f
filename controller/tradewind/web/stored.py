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
from tradewind.engine.operations.session import Session
from tradewind.engine.refusals import Refused
from tradewind.formats.documents import Document, Malformed, by_name
from tradewind.web import forms
from tradewind.web.rendering import aside
from tradewind.web.routing import Pages
from tradewind.web.visit import NO_DAG, Endpoint, Visit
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
        self, visit: Visit, fields: Mapping[str, Any] | None = None, outcome: forms.Outcome | None = None
    ) -> Response:
        """For the one that the address names, or for a new one."""
        await visit.admitted(self.listing)
        key, outcome = visit.query.get("key"), outcome or forms.Outcome()
        known = await visit.call(self.getting, key) if key else None
        reveal = {"reveal": self.revealing} if self.revealing else {}
        may = await visit.may(set=self.setting, delete=self.deleting, **reveal)
        shown = {"known": known, "fields": fields or self.filled_in(known), "problem": outcome.problem}
        return await visit.render(self.name.lower(), outcome.status, kind=self, may=may, **shown)

    async def revealed(self, visit: Visit) -> Any:
        """The one that the address names, with its secrets. This is audited."""
        assert self.revealing is not None
        return (await visit.call(self.revealing, Pager(1, None), visit.query.get("key", ""))).items[0]

    async def save(self, visit: Visit, item: dict[str, Any], *, is_new: bool) -> Response:
        item = item | {"description": item["description"] or ""}  # the form shows it, so an empty one was removed
        batch = self.batch(items=[forms.body(self.model, **item)], on_existing="fail" if is_new else "overwrite")
        await visit.call(self.setting, batch)
        return visit.done(visit.to.page(self.path), f"Saved the {self.name} {item[self.key]}.")


def pages_of(kind: Kind) -> Pages:
    pages = Pages()

    @pages.get(f"/{kind.path}")
    async def listing(visit: Visit) -> Response:
        search, key = visit.query.get("q", "").strip().casefold(), attrgetter(kind.key)
        every = await kind.everything((await visit.admitted(kind.listing)).session)
        found = sorted((each for each in every if search in key(each).casefold()), key=key)
        may = await visit.may(set=kind.setting, delete=kind.deleting)
        visit.follow(None if kind.changes_with_runs else NO_DAG)
        return await visit.render(kind.path, kind=kind, found=found, part=visit.part(_ROWS), may=may)

    pages.get(f"/{kind.path}/edit")(kind.form)

    @pages.get(f"/{kind.path}/delete")
    async def ask_to_delete(visit: Visit) -> Response:
        await visit.admitted(kind.deleting)
        return await visit.render("delete", kind=kind, key=visit.query.get("key", ""))

    @pages.post(f"/{kind.path}/delete")
    async def delete(visit: Visit) -> Response:
        await visit.call(kind.deleting, key := visit.query.get("key", ""))
        return visit.done(visit.to.page(kind.path), f"Deleted the {kind.name} {key}.")

    @pages.get(f"/{kind.path}/upload")
    async def ask_for_file(visit: Visit) -> Response:
        await visit.admitted(kind.setting)
        fields = {"on_existing": "fail"}
        return await visit.render("upload", kind=kind, fields=fields, problem=None)

    @pages.post(f"/{kind.path}/upload")
    async def upload(visit: Visit) -> Response:
        await visit.admitted(kind.setting)
        fields, items = await visit.form(), list[dict[str, Any]]()
        with forms.attempt() as outcome:
            try:
                items = await aside(kind.read, await _uploaded(visit), fields)
            except Malformed as error:
                raise Refused(str(error)) from None
            batch = await aside(forms.body, kind.batch, items=items, on_existing=fields.get("on_existing"))
            written = await visit.call(kind.setting, batch)
            message = f"Imported {len(written.keys):,} of {counted(len(items), kind.name)}."
            return visit.done(visit.to.page(kind.path), message)
        problem = by_name(outcome.problem or "", [item[kind.key] for item in items])
        return await visit.render("upload", outcome.status, kind=kind, fields=fields, problem=problem)

    return pages


async def _uploaded(visit: Visit) -> Document:
    file = (await visit.request.form()).get("file")
    if not isinstance(file, UploadFile) or not file.filename:
        raise Refused("choose a file")
    try:
        return Document(file.filename, await file.read())
    finally:
        await file.close()
