"""Datasets with their events and their consumers' wants, and the dependencies between DAGs."""

from typing import Any

from starlette.responses import Response

from tradewind.api.caller import Caller
from tradewind.api.outline import Outline
from tradewind.api.routes import datasets
from tradewind.api.schemas.datasets import Emission
from tradewind.engine.queries import dags as dag_queries
from tradewind.engine.queries.dags import DagInfo, DatasetInfo
from tradewind.engine.refusals import NotFound
from tradewind.scheduling.errors import shown
from tradewind.scheduling.states import RunState
from tradewind.web import forms
from tradewind.web.context import PageContext, Pages
from tradewind.web.graphs.layout import draw
from tradewind.web.graphs.of_namespace import Network, Node, Wiring
from tradewind.web.graphs.picture import Box
from tradewind.web.rendering import aside
from tradewind.wording import counted

_ROWS, _EVENTS = 50, 30

pages = Pages()


@pages.get("/datasets")
async def listing(ctx: PageContext) -> Response:
    caller, part = await ctx.admitted(datasets.list_datasets, datasets.list_dataset_links), ctx.part(_ROWS)
    wiring, search = await _wiring(ctx, caller), ctx.query.get("q", "").strip().casefold()
    uris = await aside(
        lambda: [uri for uri, names in wiring.uris.items() if search in " ".join((uri, *names)).casefold()]
    )
    listed = await _datasets(caller, wiring, uris[part])
    ctx.follow()
    graph = await _graph(ctx, caller, wiring, await aside(lambda: wiring.datasets), None)
    return await ctx.render("datasets", datasets=listed.values(), part=part, total=len(uris), **graph)


@pages.get("/dataset")
async def show(ctx: PageContext) -> Response:
    caller, key = await ctx.admitted(datasets.list_datasets, datasets.list_dataset_links), ctx.query.get("uri", "")
    wiring = await _wiring(ctx, caller)
    uri, _ = await dag_queries.resolve_dataset(caller.session, key)
    if uri not in await aside(lambda: wiring.uris):
        raise NotFound(f"there is no dataset {shown(key)} in the namespace {ctx.namespace}")
    ctx.follow()
    return await ctx.render(
        "dataset",
        dataset=(await _datasets(caller, wiring, [uri]))[uri],
        page=await ctx.call(datasets.list_dataset_events, ctx.pager(_EVENTS), uri),
        may=await ctx.may(emit=datasets.emit),
        **await _graph(ctx, caller, wiring, await aside(lambda: wiring.datasets), ("dataset", uri)),
    )


@pages.post("/dataset/emit")
async def emit(ctx: PageContext) -> Response:
    event = await ctx.call(datasets.emit, forms.body(Emission, key=ctx.query.get("uri")))
    return ctx.done(ctx.to.dataset(event.dataset_uri), "Emitted an event.")


@pages.get("/dependencies")
async def dependencies(ctx: PageContext) -> Response:
    caller, dag_id = await ctx.admitted(datasets.list_dependencies), ctx.query.get("dag_id", "").strip()
    wiring = await _wiring(ctx, caller)
    links = await aside(
        lambda: [each for each in wiring.dependencies if dag_id in ("", each.upstream_dag_id, each.downstream_dag_id)]
    )
    ctx.follow()
    graph = await _graph(ctx, caller, wiring, await aside(lambda: wiring.dags), ("dag", dag_id) if dag_id else None)
    return await ctx.render("dependencies", links=links, part=ctx.part(_ROWS), **graph)


async def _wiring(ctx: PageContext, caller: Caller) -> Wiring:
    kept: dict[str, Wiring] = ctx.request.app.state.wiring
    revision, wiring = ctx.engine.change_feed.latest((ctx.namespace, None)), kept.get(ctx.namespace)
    if wiring is None or wiring.revision != revision:
        wiring = Wiring(revision, await Outline.of(caller.session))
        kept[ctx.namespace] = wiring
    return wiring


async def _datasets(caller: Caller, wiring: Wiring, uris: list[str]) -> dict[str, DatasetInfo]:
    names = await aside(lambda: wiring.uris) if uris else {}
    return {each.uri: each for each in await dag_queries.datasets(caller.session, {uri: names[uri] for uri in uris})}


async def _graph(
    ctx: PageContext, caller: Caller, wiring: Wiring, network: Network, focus: Node | None
) -> dict[str, Any]:
    nodes = await aside(network.around, focus)
    known = await _datasets(caller, wiring, [name for kind, name in nodes if kind == "dataset"])

    found = await dag_queries.dags(caller.session, [name for kind, name in nodes if kind == "dag"])
    dags = {dag.dag_id: dag for dag in found}

    def box(node: Node) -> Box:
        kind, name = node
        if kind == "dataset":
            at, state = known[name].last_event_at, "late" if known[name].stale else "dataset"
            note = ctx.clock.text(at) if at else "no event yet"
            return Box(name, note, ctx.to.dataset(name), kind, state, chosen=node == focus)
        if name not in dags:
            return Box(name, "no such DAG", None, kind, "invalid")
        return Box(name, _note(dags[name]), ctx.to.dag(name), kind, _state(dags[name]), chosen=node == focus)

    def arrow(tail: Node, head: Node) -> str:
        consumer = dags.get(head[1]) if tail[0] == "dataset" else None
        return "dashed" if consumer and tail[1] in consumer.missing.values() else ""

    drawing = await draw(ctx, await aside(network.picture, nodes, box, arrow))
    return {"drawing": drawing, "consumers": [dag for dag in dags.values() if dag.definition.datasets]}


def _note(dag: DagInfo) -> str:
    if dag.paused or dag.missing:
        return "paused" if dag.paused else f"waits for {counted(len(dag.missing), 'dataset')}"
    return dag.definition.schedule_text or "no schedule"


def _state(dag: DagInfo) -> RunState | None:
    return RunState.RUNNING if dag.active_runs else dag.last_run.state if dag.last_run else None
