"""A task's results (XCom), on their way into the store and out again."""

import json
import math
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

import orjson

from tradewind.engine.refusals import Refused
from tradewind.engine.runner import Output
from tradewind.engine.state import stored_results
from tradewind.engine.state.live import LiveRun, LiveTask
from tradewind.engine.state.world import World
from tradewind.sdk.client import RESULT_LIMIT
from tradewind.sdk.context import LASTING, OWN_KEYS, RETURN_VALUE
from tradewind.store.records import ResultForm
from tradewind.templating.inputs import ANY_TASK, NoSuchTask, Unreadable, Value
from tradewind.templating.masking import MASK, found_in, mask, searchable

_MAX_KEYS = 256
_WITH_KEYS = (ResultForm.KEYED, ResultForm.ENCRYPTED)


def keep(world: World, task: LiveTask, output: Output, secrets: tuple[str, ...]) -> None:
    if output.too_large:
        task.record.result, task.record.result_form = None, ResultForm.TOO_LARGE
        return
    value = output.text.rstrip() if output.last_line else _json_or_text(output.text)
    _store(world, task, {RETURN_VALUE: _with_secrets(value, output.text, secrets)})


def push(world: World, task: LiveTask, key: str, text: str, secrets: tuple[str, ...]) -> None:
    """One that came through the task API, as JSON. Raises `Refused`."""
    written = text if key == RETURN_VALUE or key.startswith(OWN_KEYS) else f"{key}\n{text}"
    results = _load(world, task) | {key: _with_secrets(parse(text, "the result"), written, secrets)}
    keyed = [result.value for name, result in results.items() if name != RETURN_VALUE]
    if len(keyed) > _MAX_KEYS:
        raise Refused(f"the task is at the limit of {_MAX_KEYS} results with keys; put several in one map")
    if key != RETURN_VALUE and sum(len(_compact(value).encode()) for value in keyed) > RESULT_LIMIT:
        raise Refused("the task's results with keys are past the limit of 1 MiB; store the data and pass its address")
    _store(world, task, results)
    world.save_in(task.run, task.record)


def forget(world: World, task: LiveTask) -> None:
    """As a try or a poke begins."""
    lasting = None
    if task.record.result_form in _WITH_KEYS:
        with suppress(Unreadable):
            lasting = _load(world, task).get(LASTING)
    task.record.result = task.record.result_form = None
    if lasting:
        _store(world, task, {LASTING: lasting})


def parse(text: str, what: str) -> Any:
    """Raises `Refused`."""
    if len(text.encode(errors="replace")) > RESULT_LIMIT:
        raise Refused(f"{what} is past the limit of 1 MiB; store the data and pass its address")
    if not _can_be_passed_on(text):
        raise Refused(f"{what} is not JSON, or is nested too deeply")
    return json.loads(text)


def read(world: World, run: LiveRun, task_id: str) -> Value | None:
    """Raises `Unreadable`."""
    if task_id == ANY_TASK:
        return _latest_of_each_key(world, run)
    if task_id not in run.definition.tasks:
        raise NoSuchTask(task_id, run.definition.tasks)
    task = run.find(task_id)
    # What it did counts, since its run may have taken another version after that.
    if task is None or not (task.record.width or (task.spec.expand and not task.record.result_form)):
        return read_own(world, task) if task else None
    instances = (run.find(task_id, index) for index in range(task.record.width or 0))
    return Value.of_fan_out([_load(world, instance) if instance else {} for instance in instances])


def by_instance(
    world: World, tasks: Iterable[LiveTask], keys: Sequence[str]
) -> list[tuple[LiveTask, dict[str, Value]]]:
    """Each of their instances that has a result under one of the keys, with those results."""
    instances = (instance for task in tasks for instance in task.instances())
    loaded = ((it, _load(world, it)) for it in instances if RETURN_VALUE in keys or it.record.result_form in _WITH_KEYS)
    found = ((instance, {key: results[key] for key in keys if key in results}) for instance, results in loaded)
    return [(instance, results) for instance, results in found if results]


def read_own(world: World, task: LiveTask) -> Value | None:
    return Value.of_results(_load(world, task))


def shown(world: World, task: LiveTask) -> dict[str, Any]:
    """Its results by key, with their secrets masked."""
    try:
        results = _load(world, task)
    except Unreadable:
        return {}
    return {key: _masked(result) for key, result in stored_results.under_shown_keys(results).items()}


def _load(world: World, task: LiveTask) -> dict[str, Value]:
    return stored_results.load(world.keyring, task.run.record.namespace, task.record)


def _store(world: World, task: LiveTask, results: dict[str, Value]) -> None:
    task.record.result, task.record.result_form = stored_results.dump(world.keyring, task.run.record.namespace, results)


def _with_secrets(value: Any, text: str, secrets: Sequence[str]) -> Value:
    return Value(value, found_in(f"{text}\n{searchable(value)}", secrets) if secrets else frozenset())


def _masked(result: Value) -> Any:
    if not result.secrets:
        return result.value
    return mask(result.value, result.secrets) if isinstance(result.value, str) else MASK


def _latest_of_each_key(world: World, run: LiveRun) -> Value | None:
    tasks = [task for task in run.tasks.values() if task.record.result_form in _WITH_KEYS and not task.record.width]
    tasks.sort(key=lambda task: (task.record.ended_at or world.now, task.record.task_id, task.record.map_index))
    latest = {key: result for task in tasks for key, result in _load(world, task).items() if key != RETURN_VALUE}
    return Value.of_results(latest)


def _compact(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def _can_be_passed_on(text: str) -> bool:
    """Whole, as Python's JSON: no half of a surrogate pair, and not too deep a nesting."""
    try:
        orjson.dumps(json.loads(text, parse_int=_within_range, parse_float=_within_range))
    except (ValueError, RecursionError, orjson.JSONEncodeError):
        return False
    return True


def _within_range(number: str) -> float:
    """A commit's hash such as 12e4567 is no way to write infinity."""
    if math.isinf(value := float(number)):
        raise ValueError("the number is out of range")
    return value


def _json_or_text(text: str) -> Any:
    return json.loads(text) if _can_be_passed_on(text) else text.rstrip("\r\n")
