"""Datasets, their events, and the links that they and tasks make between DAGs."""

import asyncio
from collections.abc import Iterable, Sequence
from http import HTTPStatus
from typing import Annotated

from tradewind.api.caller import Caller, guarded_router, may
from tradewind.api.outline import Outline
from tradewind.api.paging import Paging, Serial
from tradewind.api.schemas.base import Page
from tradewind.api.schemas.dags import Dependency
from tradewind.api.schemas.datasets import Consumption, Dataset, DatasetEvent, DatasetLink, Emission
from tradewind.definition.dataset_catalog import sees
from tradewind.engine.operations import dags
from tradewind.engine.queries import dags as dag_queries
from tradewind.store.history import journals
from tradewind.store.records import DatasetEventRecord

router = guarded_router("Datasets")


@router.get("/datasets")
async def list_datasets(caller: Annotated[Caller, may("list datasets")], paging: Paging) -> Page[Dataset]:
    names = await asyncio.to_thread((await Outline.of(caller.session)).uris)
    uris = paging.by_name(names, str, str)
    found = await dag_queries.datasets(caller.session, {uri: names[uri] for uri in uris.items})
    return Page(items=list(map(Dataset.model_validate, found)), next_cursor=uris.next_cursor)


@router.get("/dataset-graph")
async def list_dataset_links(
    caller: Annotated[Caller, may("list datasets", "list dags")], paging: Paging
) -> Page[DatasetLink]:
    outline = await Outline.of(caller.session)
    return await asyncio.to_thread(paging.by_group, outline.dags, outline.dataset_links)


@router.get("/dependencies")
async def list_dependencies(caller: Annotated[Caller, may("list dags")], paging: Paging) -> Page[Dependency]:
    """Between the DAGs of this namespace."""
    outline = await Outline.of(caller.session)
    return await asyncio.to_thread(paging.by_group, outline.dags, outline.dependencies)


@router.get("/dataset-events")
async def list_dataset_events(
    caller: Annotated[Caller, may("get datasets/events")], paging: Paging, uri: str | None = None
) -> Page[DatasetEvent]:
    """Newest first. `uri` may be a Dataset's name; if that imports a shared dataset, its events are listed too."""
    here = caller.namespace
    sources: Iterable[tuple[str, str | None]] = [(here, None)]
    if uri is not None:
        own, origin = await dag_queries.resolve_dataset(caller.session, uri)
        sources = {(here, own), origin}
    found = []
    for source in sources:
        found += await journals.list_events(caller.database, *source, paging.after(Serial), paging.to_fetch)
    found.sort(key=lambda event: event.id, reverse=True)
    return paging.page(await _events(caller, found[: paging.to_fetch]), lambda event: (event.id,), lambda event: event)


@router.post("/dataset-events", status_code=HTTPStatus.CREATED)
async def emit(caller: Annotated[Caller, may("create datasets/events")], body: Emission) -> DatasetEvent:
    event = await dags.emit(caller.session, body.key, logical_date=body.logical_date, partition_key=body.partition_key)
    return (await _events(caller, [event]))[0]


async def _events(caller: Caller, records: Sequence[DatasetEventRecord]) -> list[DatasetEvent]:
    events = {
        record.id: DatasetEvent(
            id=record.id,
            namespace=record.namespace,
            dataset_uri=record.uri,
            timestamp=record.at,
            logical_date=record.logical_date,
            partition_key=record.partition_key,
            source_dag_id=record.dag_id or None,
            source_run_id=record.run_id or None,
            source_task_id=record.task_id or None,
            extra=record.extra or {},
            consumers=[],
        )
        for record in records
    }
    for entry, run_id in await journals.ledger_of(caller.database, list(events)):
        event = events[entry.event]
        if sees(caller.namespace, event.namespace, entry.namespace):
            outcome = {"fate": entry.fate.value, "run_id": run_id, "reason": entry.reason or None}
            consumer = {"namespace": entry.namespace, "dag_id": entry.dag_id}
            event.consumers.append(Consumption(**consumer, partition_key=entry.partition_key or None, **outcome))
    return list(events.values())
