"""What a running task may ask of the engine. Each call is refused unless its attempt is open at that moment."""

import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar

from tradewind.engine.act.launcher import Launcher
from tradewind.engine.decide import results
from tradewind.engine.decide.runs import attempts, completions
from tradewind.engine.inbox import Inbox
from tradewind.engine.refusals import Conflict, NotAllowed, Refused
from tradewind.engine.runner import Completion
from tradewind.engine.state.live import LiveAttempt, LiveTask
from tradewind.engine.state.world import World
from tradewind.store import results as stored_results
from tradewind.store.records import TaskRecord
from tradewind.templating.inputs import Unreadable, loading
from tradewind.templating.limits import UNLIMITED, Budget
from tradewind.templating.masking import PLAIN_SETTINGS, secrets_in
from tradewind.templating.outputs import TemplateError
from tradewind.templating.stored import NotAvailable, Stored
from tradewind.templating.taint import Taint

T = TypeVar("T")

_NO_RESULT = object()


class TaskSession:
    """The front end has checked that the caller is the attempt of this name."""

    def __init__(self, world: World, inbox: Inbox, launcher: Launcher, namespace: str, name: str) -> None:
        self._world, self._inbox, self._launcher = world, inbox, launcher
        self._namespace, self._name = namespace, name

    def attempt(self) -> LiveAttempt:
        attempt = self._world.attempts.get(self._name)
        if (
            attempt is None
            or attempt.record.ended_at
            or attempt.task.run.record.namespace != self._namespace
            or not attempt.task.spec.body.uses_sdk
        ):
            raise NotAllowed("the token does not belong to a running attempt of a Python task")
        if attempt.secrets_lost:
            raise Conflict("the key that encrypted the attempt's secrets is gone")
        return attempt

    async def assignment(self) -> str:
        """Made at the launch, or now if that was another leader's doing or has been fetched already."""
        attempt = self.attempt()
        assignment, attempt.assignment = attempt.assignment, None
        self._inbox.post(_note_start, attempt)
        try:
            return assignment or await self._launcher.assignment_again(attempt)
        except TemplateError as error:
            raise Refused(f"cannot render {error}") from None
        except Unreadable as error:
            raise Refused(str(error)) from None

    async def variable(self, key: str) -> str | None:
        def read(world: World, attempt: LiveAttempt) -> str | None:
            if (found := world.vault.variable(self._namespace, key)) is None:
                return None
            self._launcher.hide(attempt, found.secrets)
            return str(found.value)

        return await self._call(read)

    async def connection(self, conn_id: str) -> dict[str, Any] | None:
        def read(world: World, attempt: LiveAttempt) -> dict[str, Any] | None:
            if (declared := attempt.record.connections) is not None and conn_id not in declared:
                allowed = f"only {', '.join(declared)}" if declared else "none"
                raise NotAllowed(f"the operator may not use the Connection {conn_id}; it declares {allowed}")
            if (found := world.vault.connection(self._namespace, conn_id)) is None:
                return None
            extra = json.loads(found.extra or "{}")
            in_extra = secrets_in(str(found.extra) if extra else "", but_under=PLAIN_SETTINGS)
            self._launcher.hide(attempt, secrets_in(found.password or "") | in_extra)
            parts = {name: getattr(found, name) for name in ("conn_id", "host", "port", "schema", "login", "password")}
            return parts | {"type": found.conn_type, "extra": extra}

        return await self._call(read)

    async def push(self, key: str, value: str) -> None:
        def write(world: World, attempt: LiveAttempt) -> None:
            if attempt.record.abandoned:
                raise Conflict("the task has been cleared, marked or stopped, so its results are not kept")
            results.push(world, attempt.task, key, value, attempt.secrets)

        await self._call(write)

    async def pull(
        self, task_ids: str | list[str] | None, key: str, map_indexes: int | list[int] | None, *, default: bool
    ) -> dict[str, Any]:
        """With no `value` where the caller's `default` applies. A large result comes as its `Large`."""
        world, taint, otherwise = self._world, Taint(), _NO_RESULT if default else None
        lookups = world.vault.lookups(self._namespace, partial(results.pull, world, self.attempt().task.run))
        read = Stored(lookups, taint, Budget(UNLIMITED), None, loads_large=False).xcom_pull
        with _as_refusals():
            value = await loading(lookups, lambda: read(task_ids, key=key, map_indexes=map_indexes, default=otherwise))
        await self._hide(taint.secrets)
        return {} if value is _NO_RESULT else {"value": value}

    async def results(
        self, task_ids: list[str] | None, keys: list[str], map_indexes: list[int] | None = None
    ) -> list[dict[str, Any]]:
        """As they are stored, for a caller with its own rules of `xcom_pull`. With no `task_ids`, the latest last."""
        instances = (each for task in _tasks(self.attempt(), task_ids) for each in task.instances(map_indexes))
        with _as_refusals():
            found = results.by_instance(self._world, instances, keys)
        if task_ids is None:
            found.sort(key=lambda each: each[0].record.ended_at or self._world.now)
        await self._hide({secret for _, values in found for each in values.values() for secret in each.secrets})
        return [
            _name(task.record) | {"values": {key: it.value for key, it in values.items()}} for task, values in found
        ]

    async def large_results(self, ids: list[str]) -> dict[str, str]:
        """The JSON of as many as one answer holds. The call that gave their ids has had their secrets masked."""
        world, run = self._world, self.attempt().record.run
        batch = await stored_results.first_batch(world.database, run, ids)
        with _as_refusals():
            return await stored_results.texts(world.database, world.keyring, self._namespace, run, batch)

    def states(self, task_ids: list[str] | None) -> list[dict[str, Any]]:
        """Of the run's tasks. One that is missing has no state yet."""
        described = []
        for task in _tasks(self.attempt(), task_ids):
            made = {instance.record.map_index: instance.record for instance in task.instances()}
            for index in range(task.record.width) if task.record.width else made:
                record = made.get(index) or TaskRecord(run=task.record.run, task_id=task.spec.id, map_index=index)
                progress = {name: getattr(record, name) for name in ("state", "try_number", "started_at", "ended_at")}
                described.append(_name(record) | progress)
        return described

    async def mask(self, secret: str) -> None:
        await self._hide(secrets_in(secret))

    async def finish(self, completion: Completion) -> None:
        await self._call(lambda world, attempt: completions.keep(world, attempt, completion))

    async def _hide(self, secrets: Iterable[str]) -> None:
        await self._call(lambda world, attempt: self._launcher.hide(attempt, secrets))

    async def _call(self, handler: Callable[[World, LiveAttempt], T]) -> T:
        """Answers once committed, so a secret is handed out only when any later leader would mask it."""
        with _as_refusals():
            return await self._inbox.call(lambda world: handler(world, self.attempt()))


@contextmanager
def _as_refusals() -> Iterator[None]:
    try:
        yield
    except NotAvailable as error:
        raise Refused(f"{error}; {error.fix}") from None
    except Unreadable as error:
        raise Refused(str(error)) from None


def _tasks(attempt: LiveAttempt, task_ids: list[str] | None) -> list[LiveTask]:
    run = attempt.task.run
    return run.whole_tasks if task_ids is None else list(filter(None, map(run.find, dict.fromkeys(task_ids))))


def _name(record: TaskRecord) -> dict[str, Any]:
    return {"task_id": record.task_id, "map_index": record.map_index}


def _note_start(world: World, attempt: LiveAttempt) -> None:
    """The task knows sooner than its Pod's status does."""
    if attempt.record.ended_at is None:
        attempts.start(world, attempt, world.now)
