"""The current value of every Variable and Connection, in memory and by namespace."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, cast

from tradewind.resources.connection import ConnectionSpec
from tradewind.resources.variable import VariableSpec
from tradewind.templating.inputs import ConnectionValue, Lookups, Unreadable, Value
from tradewind.vault.entries import ConnectionEntry, VariableEntry
from tradewind.vault.keyring import KeyRing
from tradewind.vault.sources import Problem, Ref, Sources

__all__ = ["Health", "Ref", "Vault"]

_Claim = tuple[str, str, str]  # kind, namespace, key


@dataclass(frozen=True, slots=True)
class Health:
    key: str
    sensitive: bool
    problem: str | None
    reason: str


@dataclass(slots=True)
class _Held:
    entry: VariableEntry | ConnectionEntry
    created_at: datetime
    outcome: Value | ConnectionValue | Health = field(repr=False)  # its health, if it has no value


class Vault:
    def __init__(self, keyring: KeyRing) -> None:
        self._sources = Sources(keyring)
        self._held: dict[Ref, _Held] = {}
        self._claimants: dict[_Claim, set[Ref]] = {}
        self._readers: dict[Ref, set[Ref]] = {}  # of each Secret and ConfigMap, whether or not it exists

    def put(
        self,
        kind: str,
        namespace: str,
        name: str,
        value: VariableSpec | ConnectionSpec | Mapping[str, Any],
        *,
        created_at: datetime,
    ) -> set[Ref]:
        """Adds or replaces a resource, and returns the Variables and Connections whose health may have changed."""
        ref = (kind, namespace, name)
        entry: VariableEntry | ConnectionEntry
        if isinstance(value, VariableSpec):
            entry = VariableEntry(namespace, name, value)
        elif isinstance(value, ConnectionSpec):
            entry = ConnectionEntry(namespace, name, value)
        else:
            return self._resolve_readers(ref) if self._sources.put(ref, value) else set()
        former_rivals = self.remove(kind, namespace, name)
        self._held[ref] = _Held(entry, created_at, self._resolve(entry))
        for source in entry.reads:
            self._readers.setdefault(source, set()).add(ref)
        claimants = self._claimants.setdefault((kind, namespace, entry.key), set())
        claimants.add(ref)
        return former_rivals | claimants

    def remove(self, kind: str, namespace: str, name: str) -> set[Ref]:
        """Returns the remaining Variables and Connections whose health may have changed."""
        ref = (kind, namespace, name)
        held = self._held.pop(ref, None)
        if held is None:
            return self._resolve_readers(ref) if self._sources.remove(ref) else set()
        for source in held.entry.reads:
            _unlist(self._readers, source, ref)
        return _unlist(self._claimants, (kind, namespace, held.entry.key), ref).copy()

    def health(self, kind: str, namespace: str, name: str) -> Health:
        """Of a Variable or a Connection that has been put."""
        held = self._held[kind, namespace, name]
        entry = held.entry
        owner = self._owner((kind, namespace, entry.key))
        if owner is not None and owner is not held:
            problem = (
                f"spec.{entry.key_field}: {entry.key} belongs to the older {kind} {owner.entry.name}; "
                f"choose another {entry.key_field}, or delete that {kind}"
            )
            return Health(entry.key, entry.sensitive, problem, "KeyConflict")
        if isinstance(held.outcome, Health):
            return held.outcome
        return Health(entry.key, entry.sensitive, None, "Resolved")

    def variable(self, namespace: str, key: str) -> Value | None:
        return cast(Value | None, self._read(("Variable", namespace, key)))

    def connection(self, namespace: str, conn_id: str) -> ConnectionValue | None:
        return cast(ConnectionValue | None, self._read(("Connection", namespace, conn_id)))

    def config_map_text(self, namespace: str, name: str, key: str) -> str:
        return self._sources.read("bashFrom", ("ConfigMap", namespace, name), key)

    def lookups(self, namespace: str, result: Callable[[str], Value | None]) -> Lookups:
        return _NamespaceLookups(self, namespace, result)

    def _owner(self, claim: _Claim) -> _Held | None:
        claimants = (self._held[ref] for ref in self._claimants.get(claim, ()))
        # Creation times are in whole seconds. The name breaks a tie the same way after every restart.
        return min(claimants, key=lambda held: (held.created_at, held.entry.name), default=None)

    def _read(self, claim: _Claim) -> Value | ConnectionValue | None:
        owner = self._owner(claim)
        if owner is None:
            return None
        if isinstance(owner.outcome, Health):
            raise Unreadable(f"the {claim[0]} {owner.entry.name} cannot be read: {owner.outcome.problem}")
        return owner.outcome

    def _resolve(self, entry: VariableEntry | ConnectionEntry) -> Value | ConnectionValue | Health:
        try:
            return entry.resolve(self._sources)
        except Problem as problem:
            return Health(entry.key, entry.sensitive, str(problem), problem.reason)

    def _resolve_readers(self, source: Ref) -> set[Ref]:
        readers = set(self._readers.get(source, ()))
        for reader in readers:
            self._held[reader].outcome = self._resolve(self._held[reader].entry)
        return readers


def _unlist(index: dict[tuple[str, str, str], set[Ref]], key: _Claim | Ref, ref: Ref) -> set[Ref]:
    rest = index[key]
    rest.remove(ref)
    if not rest:
        del index[key]
    return rest


@dataclass(frozen=True, slots=True)
class _NamespaceLookups:
    _vault: Vault
    _namespace: str
    _result: Callable[[str], Value | None]

    def variable(self, key: str) -> Value | None:
        return self._vault.variable(self._namespace, key)

    def connection(self, conn_id: str) -> ConnectionValue | None:
        return self._vault.connection(self._namespace, conn_id)

    def result(self, task_id: str) -> Value | None:
        return self._result(task_id)
