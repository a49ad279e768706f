"""Operations on Variables, Connections and Pools. No value reaches the audit log or an error."""

import asyncio
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, Literal, TypeVar

from tradewind.definition.model import DEFAULT_POOL
from tradewind.definition.parse import parse_spec
from tradewind.definition.problems import Invalid
from tradewind.engine import stored_values
from tradewind.engine.decide import pools
from tradewind.engine.refusals import Conflict, NotFound, Refused
from tradewind.engine.session import Session, query
from tradewind.engine.state.world import World
from tradewind.engine.stored_values import Spec
from tradewind.resources.connection import ConnectionSpec
from tradewind.resources.fields import MAX_TEXT_LENGTH
from tradewind.resources.pool import UNLIMITED, PoolSpec
from tradewind.resources.variable import VariableSpec
from tradewind.scheduling.errors import shown
from tradewind.templating.inputs import ConnectionValue, Value
from tradewind.vault.entries import is_json_object
from tradewind.vault.keyring import BadKey, KeyRing
from tradewind.vault.vault import Described

T = TypeVar("T")
OnExisting = Literal["overwrite", "skip", "fail"]

STORE = "store"
BUILT_IN = "built-in"
_KEYS_IN_AN_AUDIT_LINE = 100
_PASSWORD_IN_A_HOST = re.compile(r"(?:^|//)[^/:]*:(?!//)[^@]*[^@:]@")  # but not `jdbc:oracle:thin:@db`


@dataclass(frozen=True, slots=True)
class NewVariable:
    key: str
    value: str = field(repr=False)
    description: str | None = None
    sensitive: bool | None = None


@dataclass(frozen=True, slots=True)
class VariableInfo:
    key: str
    description: str | None
    sensitive: bool
    source: str
    problem: str | None
    value: str | None = field(repr=False)


@dataclass(frozen=True, slots=True, kw_only=True)
class ConnectionInfo(ConnectionValue):
    source: str
    problem: str | None


@dataclass(frozen=True, slots=True)
class NewPool:
    name: str
    slots: int
    description: str | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class PoolInfo(NewPool):
    source: str
    occupied: int
    waiting: int


@dataclass(frozen=True, slots=True)
class Kind(Generic[T]):
    """`VARIABLES` or `CONNECTIONS`."""

    name: str
    info: Callable[[Described, bool], T]  # with its secrets, or without


async def list_values(session: Session, kind: Kind[T], *, reveal: bool = False) -> list[T]:
    async with session.reading() as world:
        found = world.vault.describe_all(kind.name, session.namespace)
    if reveal:
        await session.change(f"export {kind.name.lower()}s", None, {}, lambda world: None)
    return [kind.info(each, reveal) for each in found]


async def get_value(session: Session, kind: Kind[T], key: str, *, reveal: bool = False) -> T:
    async with session.reading() as world:
        found = world.vault.describe(kind.name, session.namespace, key)
    if found is None:
        raise _missing(kind.name, session.namespace, key)
    if reveal and found.health.problem:
        raise Conflict(f"the {kind.name} {key} cannot be read: {found.health.problem}")
    if reveal and found.health.sensitive:
        await session.change(f"reveal {kind.name.lower()}", None, {"key": key}, lambda world: None)
    return kind.info(found, reveal)


async def set_variables(session: Session, items: Sequence[NewVariable], *, on_existing: OnExisting) -> list[str]:
    def fields(item: NewVariable, seal: Callable[[str, str], str]) -> dict[str, Any]:
        sealed = seal("value", item.value)
        return {"key": item.key, "description": item.description, "sensitive": item.sensitive, "encryptedValue": sealed}

    return await _set(session, "Variable", [(item.key, item) for item in items], fields, on_existing)


async def set_connections(session: Session, items: Sequence[ConnectionValue], *, on_existing: OnExisting) -> list[str]:
    def fields(item: ConnectionValue, seal: Callable[[str, str], str]) -> dict[str, Any]:
        if item.host and _PASSWORD_IN_A_HOST.search(item.host):
            raise Refused("the host holds a password, and a host is not kept secret; give it in the password field")
        extra = None if item.extra is None else seal("extra", item.extra)
        if item.extra and not is_json_object(item.extra):
            raise Refused('the extra is not a JSON object; write it like {"region": "eu"}')
        return {
            "connId": item.conn_id,
            "type": item.conn_type,
            **{name: getattr(item, name) for name in ("description", "host", "port", "schema", "login")},
            "encryptedPassword": None if item.password is None else seal("password", item.password),
            "encryptedExtra": extra,
        }

    return await _set(session, "Connection", [(item.conn_id, item) for item in items], fields, on_existing)


@query
def list_pools(session: Session, world: World) -> list[PoolInfo]:
    names = {DEFAULT_POOL, *(name for namespace, name in world.pools if namespace == session.namespace)}
    return [_pool_info(world, session.namespace, name) for name in sorted(names)]


@query
def get_pool(session: Session, world: World, name: str) -> PoolInfo:
    return _pool_info(world, session.namespace, name)


async def set_pools(session: Session, items: Sequence[NewPool], *, on_existing: OnExisting) -> list[str]:
    def fields(item: NewPool, seal: object) -> dict[str, Any]:
        return {"pool": item.name, "slots": item.slots, "description": item.description}

    return await _set(session, "Pool", [(item.name, item) for item in items], fields, on_existing)


async def delete(session: Session, kind: str, key: str) -> None:
    async def handler(world: World) -> None:
        exists, resource = stored_values.source_of(world, kind, session.namespace, key)
        if resource:
            raise _owned(kind, key, resource)
        if not exists and (kind, key) == ("Pool", DEFAULT_POOL):
            raise Conflict(f"{DEFAULT_POOL} is built in and cannot be deleted; set its slots instead")
        if not exists:
            raise _missing(kind, session.namespace, key)
        await stored_values.remove(world, kind, session.namespace, key)

    await session.change(f"delete {kind.lower()}", None, {"key": key}, handler)


async def encrypt(session: Session, text: str) -> str:
    return _seal(session.keyring, session.namespace, "value", text)


async def _set(
    session: Session,
    kind: str,
    items: Sequence[tuple[str, T]],
    fields: Callable[[T, Callable[[str, str], str]], dict[str, Any]],
    on_existing: OnExisting,
) -> list[str]:
    namespace, keyring = session.namespace, session.keyring
    detail: dict[str, Any] = {}

    def prepare() -> dict[str, Spec]:
        specs: dict[str, Spec] = {}
        for key, item in items:
            try:
                if key in specs:
                    raise Refused("it is given twice; keep one")
                specs[key] = parse_spec(kind, fields(item, lambda name, text: _seal(keyring, namespace, name, text)))
            except (Refused, Invalid) as error:
                raise Refused(f"the {kind} {shown(key)}: {str(error).removeprefix('spec.')}") from None
        return specs

    def handler(world: World) -> list[str]:
        keys = [key for key in specs if _may_write(world, kind, namespace, key, on_existing)]
        for key in keys:
            stored_values.put(world, kind, namespace, key, _over(specs[key], _stored(world, kind, namespace, key)))
        detail.update(keys=keys[:_KEYS_IN_AN_AUDIT_LINE], count=len(keys))
        return keys

    specs = await asyncio.to_thread(prepare)
    return await session.change(f"set {kind.lower()}s", None, detail, handler)


def _stored(world: World, kind: str, namespace: str, key: str) -> Spec | None:
    if kind == "Pool":
        return world.pools.get((namespace, key), {}).get(None)
    return world.vault.stored_spec(kind, namespace, key)


def _over(new: Spec, old: Spec | None) -> Spec:
    """A description and a sensitivity stay unless they are given. An empty description is none."""
    description = old.description if old and new.description is None else new.description
    kept: dict[str, Any] = {"description": description or None}
    if isinstance(new, VariableSpec) and new.sensitive is None:
        kept["sensitive"] = old.sensitive if isinstance(old, VariableSpec) else True
    return new.model_copy(update=kept)


def _may_write(world: World, kind: str, namespace: str, key: str, on_existing: OnExisting) -> bool:
    exists, resource = stored_values.source_of(world, kind, namespace, key)
    if exists and on_existing == "skip":
        return False
    if resource:
        raise _owned(kind, key, resource)
    if exists and on_existing == "fail":
        raise Conflict(f"the {kind} {key} exists already, so nothing was written; delete it, or overwrite it")
    return True


def _seal(keyring: KeyRing, namespace: str, name: str, text: str) -> str:
    try:
        if len(text.encode()) > MAX_TEXT_LENGTH:
            raise Refused(f"the {name} is larger than the limit of 1 MiB; shorten it")
        return keyring.encrypt(namespace, text)
    except UnicodeEncodeError:
        raise Refused(f"the {name} is not valid Unicode; encode binary data as base64") from None
    except BadKey as error:
        raise Refused(f"the {name} cannot be encrypted: {error}") from None


def _owned(kind: str, key: str, resource: str) -> Conflict:
    return Conflict(f"{key} belongs to the {kind} resource {resource}; change or delete that resource instead")


def _missing(kind: str, namespace: str, key: str) -> NotFound:
    listing = f"`tradewind {kind.lower()}s list` lists them"
    return NotFound(f"there is no {kind} {shown(key)} in the namespace {namespace}; {listing}")


def _variable_info(found: Described, reveal: bool) -> VariableInfo:
    health = found.health
    value = found.value.value if isinstance(found.value, Value) and (reveal or not health.sensitive) else None
    source = found.resource or STORE
    return VariableInfo(health.key, found.spec.description, health.sensitive, source, health.problem, value)


def _connection_info(found: Described, reveal: bool) -> ConnectionInfo:
    spec, value = found.spec, found.value
    assert isinstance(spec, ConnectionSpec)
    secrets = (value.password, value.extra) if reveal and isinstance(value, ConnectionValue) else (None, None)
    plain = (found.health.key, spec.type, spec.host, spec.port, spec.schema_, spec.login)
    return ConnectionInfo(
        *plain, *secrets, spec.description, source=found.resource or STORE, problem=found.health.problem
    )


def _pool_info(world: World, namespace: str, name: str) -> PoolInfo:
    pool = pools.in_force(world, namespace, name)
    if pool is None and name != DEFAULT_POOL:
        raise _missing("Pool", namespace, name)
    source, spec = pool or (BUILT_IN, PoolSpec(slots=UNLIMITED, description="For tasks that name no pool."))
    limit = pools.limit_of(namespace, name)
    occupied, waiting = world.slots.used(limit), world.slots.waiting(limit)
    return PoolInfo(name, spec.slots, spec.description, source=source or STORE, occupied=occupied, waiting=waiting)


VARIABLES, CONNECTIONS = Kind("Variable", _variable_info), Kind("Connection", _connection_info)
