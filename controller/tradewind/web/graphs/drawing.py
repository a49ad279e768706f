"""A picture with its layout, for a page. A page does not wait for a layout: it comes back for it."""

import asyncio
from dataclasses import dataclass

from tradewind.web.graphs.layout import Layout
from tradewind.web.graphs.picture import Picture
from tradewind.web.rendering import aside
from tradewind.web.visit import Visit

_REFRESH = "X-Tradewind-Refresh"  # sent by a page that is already on the screen


@dataclass(frozen=True, slots=True)
class Drawing:
    picture: Picture
    layout: Layout | None = None
    pending: bool = False


async def draw(visit: Visit, picture: Picture) -> Drawing:
    if not picture.boxes:
        return Drawing(picture)
    placing = visit.request.app.state.layouts.of(visit.namespace, await aside(picture.shape))
    if _REFRESH in visit.request.headers:
        await asyncio.wait([placing])
    if not placing.done() or placing.cancelled():
        visit.follow(stale_at=visit.clock.now)
        return Drawing(picture, pending=True)
    return Drawing(picture, placing.result())
