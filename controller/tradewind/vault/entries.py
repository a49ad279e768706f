"""What a Variable or a Connection claims, depends on and resolves to."""

import json
from dataclasses import dataclass

from tradewind.resources.connection import ConnectionSpec, SecretSource
from tradewind.resources.fields import KeyRef
from tradewind.resources.variable import ValueSource, VariableSpec
from tradewind.templating.inputs import ConnectionValue, Value
from tradewind.templating.masking import secrets_in
from tradewind.vault.sources import Problem, Ref, Sources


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
