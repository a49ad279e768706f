"""Where a value's text comes from: a token, or a key of a Secret or a ConfigMap."""

import base64
from collections.abc import Mapping
from typing import Any

from tradewind.resources.kinds import READABLE_LABEL
from tradewind.templating.inputs import Unreadable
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
