"""Variables, Connections and Pools that were set through the API. One counts only while no resource has its key."""

import logging

from tradewind.definition.parse import parse_spec
from tradewind.definition.problems import Invalid
from tradewind.engine.decide import pools
from tradewind.engine.state.world import World
from tradewind.resources.connection import ConnectionSpec
from tradewind.resources.pool import PoolSpec
from tradewind.resources.variable import VariableSpec
from tradewind.store.records import ValueRecord
from tradewind.store.values import stored_values

log = logging.getLogger(__name__)

Spec = VariableSpec | ConnectionSpec | PoolSpec


async def restore(world: World) -> None:
    for record in await stored_values(world.database):
        place = (record.kind, record.namespace, record.key)
        try:
            _apply(world, *place, parse_spec(record.kind, record.spec))
        except Invalid as error:  # as with an invalid resource, nothing may quietly take its place
            log.error("cannot read the stored %s %s/%s: %s", *place, error)
            if record.kind == "Pool":
                _apply(world, *place, PoolSpec(slots=0))
            else:
                world.vault.put_stored_invalid(
                    *place, f"its stored form is refused ({error.problems[0]}); set it again"
                )


def put(world: World, kind: str, namespace: str, key: str, spec: Spec) -> None:
    """The spec's secrets are encrypted already."""
    fields = spec.model_dump(by_alias=True, exclude_none=True)
    world.changes.save(ValueRecord(kind=kind, namespace=namespace, key=key, spec=fields, updated_at=world.now))
    _apply(world, kind, namespace, key, spec)


async def remove(world: World, kind: str, namespace: str, key: str) -> None:
    await world.flush()  # a commit deletes before it writes, so a value set in this turn would come back
    world.changes.delete(ValueRecord(kind=kind, namespace=namespace, key=key, spec={}, updated_at=world.now))
    _apply(world, kind, namespace, key, None)


def source_of(world: World, kind: str, namespace: str, key: str) -> tuple[bool, str | None]:
    """Whether the key exists, and the resource that owns it."""
    if kind == "Pool":
        pool = pools.in_force(world, namespace, key)
        return pool is not None, pool[0] if pool else None
    found = world.vault.describe(kind, namespace, key)
    return found is not None, found.resource if found else None


def _apply(world: World, kind: str, namespace: str, key: str, spec: Spec | None) -> None:
    if isinstance(spec, VariableSpec | ConnectionSpec):
        world.vault.put_stored(kind, namespace, key, spec)
    elif kind == "Pool":
        pools.put(world, namespace, key, None, spec)
    else:
        world.vault.remove_stored(kind, namespace, key)
