"""Dataset resources, the events that tasks emit, and what the status says of both."""

from collections.abc import Iterable
from datetime import datetime, timedelta
from functools import partial
from typing import Any

from tradewind.definition.parse import parse_spec
from tradewind.engine.decide import consumers, freshness
from tradewind.engine.faults import contained
from tradewind.engine.resource import Key, Resource
from tradewind.engine.state.dataset_catalog import Name
from tradewind.engine.state.live import LiveDag, LiveTask
from tradewind.engine.state.measures import Measure
from tradewind.engine.state.world import World
from tradewind.scheduling.durations import format_duration
from tradewind.scheduling.partition_keys import Partition
from tradewind.scheduling.timetables import Interval
from tradewind.store.records import (
    DatasetEventRecord,
    DatasetRecord,
    DatasetSpecRecord,
    OutletEvent,
)

_LOOP_SEARCH_DELAY = timedelta(seconds=0.5)  # so that applying many DAGs costs few searches


def emit(world: World, task: LiveTask) -> None:
    """Called in the turn that marks the task successful, so the two are committed together."""
    run = task.run.record
    if run.emits_events:
        given = task.record.outlet_events or {}  # which may name more, through Airflow's dataset aliases
        for uri in dict.fromkeys((*(world.datasets.uri(run.namespace, key) for key in task.spec.outlets), *given)):
            source = (run.dag_id, run.run_id, task.spec.id)
            event = given.get(uri) or OutletEvent()
            for key in event.partition_keys or [run.partition_key]:
                partition = Partition(key, run.partition_date if key == run.partition_key else None) if key else None
                publish(
                    world, run.namespace, uri, source, run.logical_date, run.interval, event.extra or None, partition
                )


def publish(
    world: World,
    namespace: str,
    uri: str,
    source: tuple[str, str, str],
    logical_date: datetime,
    interval: Interval,
    extra: dict[str, Any] | None = None,
    partition: Partition | None = None,
) -> DatasetEventRecord:
    """`source` names the DAG, run and task."""
    world.last_event_id += 1
    event = world.latest_events[namespace, uri] = DatasetEventRecord(
        id=world.last_event_id,
        namespace=namespace,
        uri=uri,
        at=world.now,
        dag_id=source[0],
        run_id=source[1],
        task_id=source[2],
        logical_date=logical_date,
        interval_start=interval.start,
        interval_end=interval.end,
        extra=extra,
    )
    if partition:
        event.partition_key, event.partition_date = partition
    world.changes.save(event)
    world.measure(Measure.DATASET_EVENT, namespace)
    world.changes.save(DatasetRecord(namespace=namespace, uri=uri, last_event=event.id))
    for consumer, key in world.datasets.consumers(namespace, uri):
        consumers.deliver(world, world.dags[consumer], key, event)
    for name in world.datasets.spellings(namespace, uri):
        if name in world.datasets.declared:
            freshness.watch(world, name)
    return event


def put(world: World, key: Key, resource: Resource | None) -> None:
    """An invalid edit leaves the last valid spec in force."""
    name = (key.namespace, key.name)
    spec = (resource.value or world.datasets.declared.get(name)) if resource else None
    if resource is None or resource.value:
        _store_spec(world, name, resource)
    affected = [name, *world.datasets.importers(*name)]
    for each in affected:
        _note_users(world, *each)
    world.datasets.put_dataset(*name, spec)
    for each in affected:
        _note_users(world, *each)
        freshness.watch(world, each)
    _seek_loops(world)


def put_dag(world: World, dag: LiveDag) -> None:
    was_linked = world.datasets.is_linked(dag.ident)
    for key in world.datasets.put_dag(*dag.ident, dag.definition if dag.record.resource else None):
        _note_users(world, dag.record.namespace, key)
    if was_linked or world.datasets.is_linked(dag.ident):
        _seek_loops(world)


def restore(world: World, records: Iterable[DatasetSpecRecord]) -> None:
    for record in records:
        world.dataset_specs[record.namespace, record.name] = record
        with contained(f"the Dataset {record.namespace}/{record.name}"):
            world.datasets.put_dataset(record.namespace, record.name, parse_spec("Dataset", record.spec))


def keep_only(world: World, resources: Iterable[Resource]) -> None:
    """Forget the Datasets that were deleted while there was no leader, even if another has taken the name."""
    present = {(resource.key, resource.created_at) for resource in resources}
    for name, record in list(world.dataset_specs.items()):
        if ((key := Key("Dataset", *name)), record.created_at) not in present and name[
            0
        ] not in world.unread_namespaces:
            put(world, key, None)


def _store_spec(world: World, name: Name, resource: Resource | None) -> None:
    record = world.dataset_specs.get(name)
    if resource is None:
        if record:
            world.changes.delete(world.dataset_specs.pop(name))
        return
    spec = resource.value.model_dump(by_alias=True, exclude_unset=True, exclude={"freshness"})
    if resource.value.freshness:
        spec["freshness"] = format_duration(resource.value.freshness)
    if record is None:
        record = DatasetSpecRecord(namespace=name[0], name=name[1], created_at=resource.created_at, spec=spec)
    elif record.spec == spec:
        return
    record.spec, world.dataset_specs[name] = spec, record
    world.changes.save(record)


def _note_users(world: World, namespace: str, key: str) -> None:
    """Who produces or consumes a dataset has changed."""
    for origin in {world.datasets.origin(namespace, key), (namespace, world.datasets.uri(namespace, key))}:
        if ("users", origin) not in world.timers:
            world.timers.set(("users", origin), world.now, partial(_show_users, world, origin))


def _seek_loops(world: World) -> None:
    if "loops" not in world.timers:
        world.timers.set("loops", world.now + _LOOP_SEARCH_DELAY, partial(_find_loops, world))


def _show_users(world: World, origin: Name) -> None:
    for name in world.datasets.spellings(*origin):
        if name in world.datasets.declared:
            world.show(Key("Dataset", *name))
    for consumer, _ in world.datasets.consumers(*origin):
        world.show_dag(world.dags[consumer])


def _find_loops(world: World) -> None:
    before = world.loops
    with contained("the search for loops"):
        world.loops = {member: loop for loop in world.datasets.loops() for member in loop}
    for member in before.keys() | world.loops.keys():
        if before.get(member) != world.loops.get(member) and member in world.dags:
            world.show_dag(world.dags[member])
