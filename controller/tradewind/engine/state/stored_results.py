"""How a task's results, by key, lie in its row."""

import json
from collections.abc import Mapping

from tradewind.engine.runner import LAST_LINE_LIMIT
from tradewind.sdk.context import OWN_KEYS, RETURN_VALUE
from tradewind.store.records import ResultForm, TaskRecord
from tradewind.templating.inputs import Unreadable, Value
from tradewind.templating.masking import mask
from tradewind.vault.keyring import KeyRing


def load(keyring: KeyRing, namespace: str, record: TaskRecord) -> dict[str, Value]:
    """Raises `Unreadable`."""
    if record.result_form is ResultForm.TOO_LARGE:
        raise Unreadable(
            f"the result of {record.task_id} is its last line of output, which is past the limit of "
            f"{LAST_LINE_LIMIT} bytes; have it write something shorter to $TRADEWIND_OUTPUT"
        )
    if record.result is None:
        return {}
    if record.result_form is ResultForm.ENCRYPTED:
        sealed = json.loads(keyring.decrypt(namespace, record.result))
        return {key: Value(value, frozenset(secrets)) for key, (value, secrets) in sealed.items()}
    if record.result_form is ResultForm.KEYED:
        return {key: Value(value) for key, value in json.loads(record.result).items()}
    return {RETURN_VALUE: Value(json.loads(record.result))}


def dump(keyring: KeyRing, namespace: str, results: Mapping[str, Value]) -> tuple[str, ResultForm]:
    if any(result.secrets for result in results.values()):
        sealed = {key: (result.value, sorted(result.secrets)) for key, result in results.items()}
        return keyring.encrypt(namespace, json.dumps(sealed)), ResultForm.ENCRYPTED
    if results.keys() == {RETURN_VALUE}:
        return json.dumps(results[RETURN_VALUE].value), ResultForm.JSON
    return json.dumps({key: result.value for key, result in results.items()}), ResultForm.KEYED


def under_shown_keys(results: Mapping[str, Value]) -> dict[str, Value]:
    """For people: a key may hold a secret too, and the `airflow` runner's own results are left out."""
    return {
        key if key == RETURN_VALUE else mask(key, result.secrets): result
        for key, result in results.items()
        if not key.startswith(OWN_KEYS)
    }
