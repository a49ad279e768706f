"""A task's result (XCom), on its way into the store and out again."""

import json
from typing import Any

import orjson

from tradewind.engine.runner import LAST_LINE_LIMIT, Output
from tradewind.engine.state.live import LiveRun, LiveTask
from tradewind.engine.state.world import World
from tradewind.store.records import ResultForm
from tradewind.templating.inputs import Unreadable, Value
from tradewind.templating.masking import MASK, mask


def keep(world: World, task: LiveTask, output: Output, secrets: tuple[str, ...]) -> None:
    record = task.record
    if output.too_large:
        record.result, record.result_form = None, ResultForm.TOO_LARGE
        return
    value = output.text.rstrip() if output.last_line else _json_or_text(output.text)
    record.result, record.result_form = json.dumps(value), ResultForm.JSON
    spellings = (output.text, json.dumps(value, ensure_ascii=False))
    if held := [secret for secret in secrets if any(secret in text for text in spellings)]:
        record.result = world.keyring.encrypt(task.run.record.namespace, json.dumps([value, held]))
        record.result_form = ResultForm.ENCRYPTED


def read(world: World, run: LiveRun, task_id: str) -> Value | None:
    task = run.find(task_id)
    # What it did counts, since its run may have taken another version after that.
    if task is None or task.record.result_form or not (task.record.width or task.spec.expand):
        return read_own(world, task) if task else None
    instances = (run.find(task_id, index) for index in range(task.record.width or 0))
    values = [(read_own(world, instance) if instance else None) or Value(None) for instance in instances]
    return Value([each.value for each in values], frozenset().union(*(each.secrets for each in values)), mapped=True)


def read_own(world: World, task: LiveTask) -> Value | None:
    record = task.record
    if record.result_form is ResultForm.TOO_LARGE:
        raise Unreadable(
            f"the result of {record.task_id} is its last line of output, which is past the limit of "
            f"{LAST_LINE_LIMIT} bytes; have it write something shorter to $TRADEWIND_OUTPUT"
        )
    if record.result is None:
        return None
    if record.result_form is ResultForm.ENCRYPTED:
        value, secrets = json.loads(world.keyring.decrypt(task.run.record.namespace, record.result))
        return Value(value, frozenset(secrets))
    return Value(json.loads(record.result))


def shown(world: World, task: LiveTask) -> Any:
    """The result with its secrets masked."""
    try:
        result = read_own(world, task)
    except Unreadable:
        return None
    if result is None or not result.secrets:
        return result and result.value
    return mask(result.value, tuple(result.secrets)) if isinstance(result.value, str) else MASK


def _json_or_text(text: str) -> Any:
    """What could not be passed on whole as JSON stays text: infinity, half a surrogate pair, too deep a nesting."""
    try:
        orjson.dumps(orjson.loads(text))
    except (orjson.JSONDecodeError, orjson.JSONEncodeError):
        return text.rstrip("\r\n")
    return json.loads(text)  # orjson would round a long integer
