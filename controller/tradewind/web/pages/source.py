"""A DAG's source, and its earlier versions."""

from starlette.responses import Response

from tradewind.api.routes import runs
from tradewind.engine.refusals import NotFound
from tradewind.store import queries
from tradewind.store.history import overviews
from tradewind.web.context import DAG, PageContext, Pages
from tradewind.web.rendering import aside
from tradewind.web.subjects import shown_dag
from tradewind.web.views.source import changes, coloured, spec_text

pages = Pages()


@pages.get(f"{DAG}/source")
async def show(ctx: PageContext, dag_id: str) -> Response:
    dag, database = await shown_dag(ctx, dag_id), (await ctx.admitted(runs.list_runs)).database
    uses = {use.version: use for use in await overviews.versions(database, ctx.namespace, dag.id)}
    versions = list(dict.fromkeys([dag.definition.version, *uses]))
    if (version := ctx.query.get("version") or versions[0]) not in versions:
        raise NotFound(f"none of the latest runs of {dag.id} has that version")
    before = next(iter(versions[versions.index(version) + 1 :]), None)
    comparing = before if ctx.query.get("changes") else None
    stored = await queries.dag_versions(database, {version, comparing or version})
    ctx.follow(dag.id)
    return await ctx.render(
        "source",
        dag=dag,
        versions=versions,
        uses=uses,
        version=version,
        before=before,
        text=None if comparing else await aside(lambda: coloured(spec_text(stored[version].source))),
        lines=await aside(changes, stored[comparing].source, stored[version].source) if comparing else None,
    )
