"""What a Variable or a Connection claims, depends on and resolves to."""

import base64
import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from tradewind.resources.connection import ConnectionSpec, SecretSource
from tradewind.resources.fields import KeyRef
from tradewind.resources.kinds import READABLE_LABEL
from tradewind.resources.variable import ValueSource, VariableSpec
from tradewind.templating.inputs import ConnectionValue, Unreadable, Value
from tradewind.templating.masking import secrets_in
from tradewind.vault.keyring import KeyRing

Ref = tuple[str, str, str]  # kind, namespace, name


class Problem(Unreadable):
    """Names the field at fault, and carries the reason for a condition."""

    def __init__(self, reason: str, field: str, message: str) -> None:
        super().__init__(f"{field}: {message}")
        self.reason = reason


class Sources:
    def __init__(self, keyring: KeyRing) -> None:
        self._keyring = keyring
        # Each key's text, and whether it is in base64.
        self._data: dict[Ref, dict[str, tuple[str, bool]]] = {}

    def put(self, ref: Ref, resource: Mapping[str, Any]) -> bool:
        """Says whether anything changed. Nothing is kept of a resource that is not labelled as readable."""
        labels = resource.get("metadata", {}).get("labels") or {}
        if labels.get(READABLE_LABEL) != "true":
            return self.remove(ref)
        # As in Kubernetes, a Secret's stringData wins over its data.
        encoded, plain = ("data", "stringData") if ref[0] == "Secret" else ("binaryData", "data")
        data = {key: (text, True) for key, text in (resource.get(encoded) or {}).items()}
        data |= {key: (text, False) for key, text in (resource.get(plain) or {}).items()}
        changed = self._data.get(ref) != data
        self._data[ref] = data
        return changed

    def remove(self, ref: Ref) -> bool:
        return self._data.pop(ref, None) is not None

    def read(self, field: str, ref: Ref, key: str) -> str:
        kind, namespace, name = ref
        if ref not in self._data:
            raise Problem(
                f"{kind}NotFound",
                field,
                f'the {kind} {name} is not in the namespace {namespace}, or is not labelled {READABLE_LABEL}: "true"; '
                "create it with that label",
            )
        if key not in self._data[ref]:
            raise Problem("KeyNotFound", field, f"the {kind} {name} has no key {key}; add it, or name a key it has")
        text, is_base64 = self._data[ref][key]
        try:
            if not isinstance(text, str):  # a local file, which no API server has checked
                raise ValueError
            return base64.b64decode(text).decode() if is_base64 else text
        except ValueError:
            expected = "UTF-8 text in base64" if is_base64 else "a quoted string"
            raise Problem("NotText", field, f"the key {key} of the {kind} {name} must hold {expected}") from None

    def decrypt(self, field: str, namespace: str, token: str) -> str:
        try:
            return self._keyring.decrypt(namespace, token)
        except Unreadable as error:
            raise Problem("Undecryptable", field, str(error)) from None


@dataclass(frozen=True, slots=True)
class VariableEntry:
    namespace: str
    name: str
    spec: VariableSpec

    key_field = "key"

    @property
    def key(self) -> str:
        return self.spec.key or self.name

    @property
    def sensitive(self) -> bool:
        if self.spec.sensitive is not None:
            return self.spec.sensitive
        return self.spec.encrypted_value is not None or any(kind == "Secret" for kind, _, _ in self.reads)

    @property
    def reads(self) -> set[Ref]:
        if self.spec.value_from is None:
            return set()
        _, kind, selector = _selected(self.spec.value_from)
        return {(kind, self.namespace, selector.name)}

    def resolve(self, sources: Sources) -> Value:
        if self.spec.value_from is not None:
            field, kind, selector = _selected(self.spec.value_from)
            text = sources.read(field, (kind, self.namespace, selector.name), selector.key)
        elif self.spec.encrypted_value is not None:
            text = sources.decrypt("spec.encryptedValue", self.namespace, self.spec.encrypted_value)
        else:
            text = self.spec.value or ""
        return Value(text, frozenset(secrets_in(text)) if self.sensitive else frozenset())


def _selected(source: ValueSource) -> tuple[str, str, KeyRef]:
    if source.secret_key_ref is not None:
        return "spec.valueFrom.secretKeyRef", "Secret", source.secret_key_ref
    assert source.config_map_key_ref is not None
    return "spec.valueFrom.configMapKeyRef", "ConfigMap", source.config_map_key_ref


@dataclass(frozen=True, slots=True)
class ConnectionEntry:
    namespace: str
    name: str
    spec: ConnectionSpec

    key_field = "connId"

    @property
    def key(self) -> str:
        return self.spec.conn_id or self.name

    @property
    def sensitive(self) -> bool:
        return bool(self.spec.encrypted_password or self.spec.encrypted_extra or self.reads)

    @property
    def reads(self) -> set[Ref]:
        sources = (self.spec.password_from, self.spec.extra_from)
        return {("Secret", self.namespace, source.secret_key_ref.name) for source in sources if source}

    def resolve(self, sources: Sources) -> ConnectionValue:
        spec = self.spec
        password = self._secret(sources, "password", spec.encrypted_password, spec.password_from)
        extra = self._secret(sources, "extra", spec.encrypted_extra, spec.extra_from)
        if extra and not is_json_object(extra):
            field = "spec.extraFrom" if spec.extra_from else "spec.encryptedExtra"
            raise Problem("ExtraNotJSON", field, 'the extra is not a JSON object; write it like {"region": "eu"}')
        return ConnectionValue(
            conn_id=self.key,
            conn_type=spec.type,
            host=spec.host,
            port=spec.port,
            schema=spec.schema_,
            login=spec.login,
            password=password,
            extra=extra,
            description=spec.description,
        )

    def _secret(self, sources: Sources, part: str, token: str | None, source: SecretSource | None) -> str | None:
        if source is not None:
            selector = source.secret_key_ref
            return sources.read(
                f"spec.{part}From.secretKeyRef", ("Secret", self.namespace, selector.name), selector.key
            )
        return None if token is None else sources.decrypt(f"spec.encrypted{part.title()}", self.namespace, token)


def ciphertexts(spec: VariableSpec | ConnectionSpec) -> dict[str, str]:
    """The spec's Fernet tokens, by field."""
    return {name: token for name, token in spec if name.startswith("encrypted_") and token}


def is_json_object(text: str) -> bool:
    try:
        return isinstance(json.loads(text), dict)
    except (ValueError, RecursionError):
        return False
