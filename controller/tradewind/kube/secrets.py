"""Secrets that an install makes once, at run time, and keeps: those of its database, and the Fernet key."""

import base64
import logging
from collections.abc import Callable, Iterable
from http import HTTPStatus

from tradewind.engine.resource import Resource
from tradewind.kube.client import ApiError, Json, Kube, collection_path
from tradewind.resources.connection import ConnectionSpec
from tradewind.resources.variable import VariableSpec
from tradewind.settings import ControllerSettings
from tradewind.store import queries
from tradewind.store.database import Database
from tradewind.vault.entries import ciphertexts
from tradewind.vault.keyring import KeyRing, generate_key


class MissingKeyError(Exception):
    """The Secret exists without the value, and is left alone since it may be someone else's."""


async def read_secret(kube: Kube, namespace: str, name: str, key: str) -> str | None:
    """The value, or None if there is no such Secret."""
    try:
        return _value(await kube.request("GET", f"{collection_path(namespace, 'secrets')}/{name}"), key)
    except ApiError as error:
        if error.status == HTTPStatus.NOT_FOUND:
            return None
        raise


async def ensure_secret(kube: Kube, namespace: str, name: str, key: str, make: Callable[[], dict[str, str]]) -> str:
    """The value, after making the Secret's data if there is none. Callers that race all get the winner's."""
    while (value := await read_secret(kube, namespace, name, key)) is None:
        # No owner and no labels: neither Helm nor a GitOps tool may take it for theirs and prune it.
        secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": make()}
        try:
            return _value(await kube.request("POST", collection_path(namespace, "secrets"), body=secret), key)
        except ApiError as error:
            if error.status != HTTPStatus.CONFLICT:
                raise
    return value


def _value(secret: Json, key: str) -> str:
    if encoded := secret.get("data", {}).get(key):
        return base64.b64decode(encoded).decode()
    metadata = secret["metadata"]
    raise MissingKeyError(
        f"the Secret {metadata['namespace']}/{metadata['name']} has no value for `{key}`: "
        "add it, or delete the Secret to have a new one made"
    )


log = logging.getLogger(__name__)

SECRET_KEY = "key"


async def _read_keys(kube: Kube, settings: ControllerSettings) -> str | None:
    if settings.fernet_key:
        return settings.fernet_key.get_secret_value()
    if settings.own_namespace:
        return await read_secret(kube, settings.own_namespace, settings.fernet_key_secret, SECRET_KEY)
    return None


async def load_keyring(
    kube: Kube, database: Database, settings: ControllerSettings, resources: Iterable[Resource]
) -> KeyRing:
    """Without the right key, all that needs none goes on, and the rest fails with a clear error and loses nothing."""
    keys, known = await _read_keys(kube, settings), await queries.key_fingerprints(database)
    if keys is None and settings.own_namespace:
        if known or any(map(_holds_ciphertext, resources)):
            log.error(
                "the Secret %s/%s is missing, and values may be encrypted with the key that it held; restore it, or "
                "create it with a new key under `%s` to give those values up, and restart the controller",
                *(settings.own_namespace, settings.fernet_key_secret, SECRET_KEY),
            )
        else:
            keys = await ensure_secret(
                kube,
                settings.own_namespace,
                settings.fernet_key_secret,
                SECRET_KEY,
                lambda: {SECRET_KEY: generate_key()},
            )
    keyring = KeyRing(keys)
    if keyring.fingerprints:
        if known and known.isdisjoint(keyring.fingerprints):
            log.error("the Fernet key is not one that this database has known; add the old key after it, with a comma")
        await queries.remember_key(database, keyring.fingerprints[0])
    return keyring


def _holds_ciphertext(resource: Resource) -> bool:
    return isinstance(resource.value, VariableSpec | ConnectionSpec) and bool(ciphertexts(resource.value))
