"""The one writer of status. It coalesces changes, writes only what differs, and stays out of the way of Pods."""

import asyncio
import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial
from http import HTTPStatus
from itertools import chain, islice

from tradewind.definition.runs import run_id_of
from tradewind.engine.engine import Engine, wall_clock
from tradewind.engine.resource import Key, Resource
from tradewind.engine.status.conditions import finish
from tradewind.engine.status.view import ResourceView
from tradewind.kube.client import ApiError, Backoff, Json, Kube, collection_of, path_of
from tradewind.kube.source import Seen, Source
from tradewind.resources.kinds import API_VERSION, MIRROR_LABEL
from tradewind.timers import Timers
from tradewind.waiting import wait_for

log = logging.getLogger(__name__)

_HEAD_START_SECONDS = 0.05  # that the Pods of the same commit get
_BETWEEN_LOOKS = timedelta(seconds=1)
_BETWEEN_COUNTS = timedelta(seconds=5)  # between writes that change only these fields:
_COUNTS = ("progress", "tasks", "pendingDatasetEvents", "occupied", "waiting", "active", "succeeded", "leftAlone")
_LOOKS_AT_A_TIME = 16
_WRITE_SECONDS = 60
_REST_PER_WRITE, _LONGEST_REST = 3, timedelta(minutes=1)


@dataclass(frozen=True, slots=True)
class _Write:
    key: Key
    view: ResourceView
    uid: str | None
    status: Json


class StatusWriter:
    def __init__(self, kube: Kube, source: Source, mirrored_runs: int) -> None:
        self._kube, self._source, self._mirrored_runs = kube, source, mirrored_runs
        self._due: dict[Key, ResourceView] = {}
        self._resting: dict[Key, ResourceView] = {}  # changed again soon after a look
        self._written_at: dict[Key, datetime] = {}  # of those looked at lately
        self._unmirrored: dict[tuple[str, str], dict[Key, None]] = {}  # runs that finished before their mirror was made
        self._in_flight: dict[Key, asyncio.Task[None]] = {}
        self._timers = Timers()
        self._wake = asyncio.Event()
        self._backoff = Backoff()

    def changed(self, views: Sequence[ResourceView]) -> None:
        for view in views:
            if (key := view.key) in self._timers and not view.has_finished:
                self._resting[key] = view
                continue
            self._resting.pop(key, None)
            self._due[key] = view
            if view.has_finished and view.needs_mirror and (run := view.run):
                self._mirror_only_latest((key.namespace, run.dag_id), key)
        if self._due:
            self._wake.set()

    async def serve(self, engine: Engine) -> None:
        async with asyncio.TaskGroup() as group:
            while True:
                if not self._due:
                    await self._sleep()
                for callback in self._timers.pop_due(wall_clock()):
                    callback()
                await asyncio.sleep(0)
                if writes := self._look_at(self._next_batch()):
                    await engine.committed()  # a status never shows what the store could still lose
                    for write in writes:
                        self._in_flight[write.key] = group.create_task(self._write_and_rest(write))
                # A slow write holds up only its own resource.
                while len(self._in_flight) > _LOOKS_AT_A_TIME // 2:
                    await asyncio.wait(self._in_flight.values(), return_when=asyncio.FIRST_COMPLETED)

    def _next_batch(self) -> list[ResourceView]:
        """Half of it is kept for users' own DAGRuns: someone waits on those, while thousands of others may be due."""
        awaited = (key for key, view in self._due.items() if key.kind == "DAGRun" and view.resource)
        keys = dict.fromkeys(chain(islice(awaited, _LOOKS_AT_A_TIME // 2), islice(self._due, _LOOKS_AT_A_TIME)))
        return [self._due.pop(key) for key in islice(keys, _LOOKS_AT_A_TIME)]

    async def _sleep(self) -> None:
        self._wake.clear()
        self._unmirrored.clear()
        due = self._timers.next_due
        if await wait_for(self._wake, (due - wall_clock()).total_seconds() if due else None):
            await asyncio.sleep(_HEAD_START_SECONDS)

    def _mirror_only_latest(self, dag: tuple[str, str], key: Key) -> None:
        """Runs can finish faster than Kubernetes takes writes; older ones would be pruned as soon as they appeared."""
        waiting = self._unmirrored.setdefault(dag, {})
        waiting[key] = None
        if len(waiting) > self._mirrored_runs:
            oldest = next(iter(waiting))
            del waiting[oldest]
            if (view := self._due.get(oldest)) and view.needs_mirror:
                del self._due[oldest]

    def _look_at(self, batch: list[ResourceView]) -> list[_Write]:
        writes = []
        for view in batch:
            if view.key in self._in_flight:  # two writes could land in the wrong order
                self._resting.setdefault(view.key, view)
                continue
            try:
                if write := self._look(view, wall_clock()):
                    writes.append(write)
            except Exception:
                log.exception("cannot work out the status of the %s %s/%s", *view.key)
        return writes

    def _look(self, view: ResourceView, now: datetime) -> _Write | None:
        key, resource, seen = view.key, view.resource, self._source.seen.get(view.key)
        if (status := view.status()) is None:
            return None
        if not resource and seen and seen.resource:
            # A reopened run finds its old DAGRun, unless the name has since gone to another run.
            resource = seen.resource
            if not _shows(resource, view):
                return None
            view.note_mirror()
        before = seen.status if seen else {}
        status = finish(status, resource.generation if resource else 1, before, now)
        differing = {field for field in status.keys() | before.keys() if status.get(field) != before.get(field)}
        if not differing:
            return None
        if differing.issubset(_COUNTS) and (at := self._written_at.get(key)) and now < at + _BETWEEN_COUNTS:
            self._resting[key] = view
            self._rest(key, now)
            return None
        self._written_at[key] = now
        self._rest(key, now)
        return _Write(key, view, resource.uid if resource else None, status)

    def _rest(self, key: Key, now: datetime) -> None:
        self._timers.set(key, now + _BETWEEN_LOOKS, partial(self._end_rest, key))
        self._timers.set(("forget", key), now + _BETWEEN_COUNTS, partial(self._written_at.__delitem__, key))

    def _end_rest(self, key: Key) -> None:
        if key in self._resting:
            self._due[key] = self._resting.pop(key)

    async def _write_and_rest(self, write: _Write) -> None:
        """Kubernetes checks a DAG's whole spec at each write of its status, so a large one is written less often."""
        began = wall_clock()
        if error := await self._write(write):
            if write.key not in self._due:
                self._resting.setdefault(write.key, write.view)
            await self._backoff.wait(error)
        else:
            self._backoff.reset()
        del self._in_flight[write.key]
        now = wall_clock()
        rest = min(_REST_PER_WRITE * (now - began), _LONGEST_REST) if write.key.kind == "DAG" else timedelta()
        waiting = self._resting.get(write.key)
        at = now if waiting and waiting.has_finished else max(began + _BETWEEN_LOOKS, now + rest)
        self._timers.set(write.key, at, partial(self._end_rest, write.key))
        self._wake.set()

    async def _write(self, write: _Write) -> ApiError | None:
        """Return the error, if it is worth trying again."""
        same_object = [{"op": "test", "path": "/metadata/uid", "value": write.uid}] if write.uid else []
        patch = [*same_object, {"op": "add", "path": "/status", "value": write.status}]
        try:
            if write.view.needs_mirror:
                await self._create_mirror(write.view)
            path = f"{path_of(write.key)}/status"
            answer = await self._kube.request(
                "PATCH",
                path,
                body=patch,
                content_type="application/json-patch+json",
                metadata_of="one",
                seconds=_WRITE_SECONDS,
            )
        except ApiError as error:
            if error.status != HTTPStatus.NOT_FOUND:
                log.warning("cannot write the status of the %s %s/%s: %s", *write.key, error)
            return error if error.transient else None
        if seen := self._source.seen.get(write.key):
            seen.note_status(answer | {"status": write.status})
        return None

    async def _create_mirror(self, view: ResourceView) -> None:
        run = view.run
        assert run is not None
        body = {
            "apiVersion": API_VERSION,
            "kind": "DAGRun",
            "metadata": {"name": view.key.name, "labels": {MIRROR_LABEL: "true"}},
            "spec": {"dagId": run.dag_id, "runId": run.run_id, "logicalDate": run.logical_date.isoformat()},
        }
        try:
            await self._kube.request("POST", collection_of("DAGRun", view.key.namespace), body=body)
        except ApiError as error:
            if error.status != HTTPStatus.CONFLICT:
                raise
        view.note_mirror()


def _shows(resource: Resource, view: ResourceView) -> bool:
    spec, run = resource.value, view.run
    if spec is None or run is None:
        return False
    return (spec.dag_id, run_id_of(resource.key.name, spec.run_id)) == (run.dag_id, run.run_id)


_OUTCOMES = ("Failed", "Stopped", "HistoryGap")  # a DAGRun or Backfill that ends so is stalled, but is valid
_READ_AT_A_TIME = 50


def is_invalid(status: Json) -> bool:
    stalled = (each for each in status.get("conditions", ()) if each["type"] == "Stalled" and each["status"] == "True")
    return any(each["reason"] not in _OUTCOMES for each in stalled)


class InvalidResources(set[Key]):
    """Those that wait for a user to mend them. Read from their status, so that metrics and kubectl agree."""

    def notice(self, key: Key, seen: Seen | None) -> None:
        if seen and is_invalid(seen.status):
            self.add(key)
        else:
            self.discard(key)

    async def catch_up(self, everything: Mapping[Key, Seen]) -> None:
        for number, key in enumerate(list(everything)):
            self.notice(key, everything.get(key))
            if number % _READ_AT_A_TIME == 0:
                await asyncio.sleep(0)
