"""Deletes finished DAGRuns: mirrors beyond each DAG's last few, and a user's own after its `ttlAfterFinished`."""

import asyncio
import logging
from datetime import datetime, timedelta
from http import HTTPStatus

from tradewind.definition.dataset_catalog import Name
from tradewind.engine.engine import Engine, wall_clock
from tradewind.engine.resource import Key
from tradewind.kube.client import ApiError, Backoff, Json, Kube, path_of
from tradewind.kube.source import Seen, Source

log = logging.getLogger(__name__)

_SWEEP_SECONDS = 600
_ORPHAN_LIFE = timedelta(hours=1)  # of a finished mirror whose DAG is gone


class Janitor:
    def __init__(self, kube: Kube, source: Source, mirrored_runs: int, engine: Engine) -> None:
        self._kube, self._source, self._mirrored_runs, self._engine = kube, source, mirrored_runs, engine
        self._mirrors: dict[Name, dict[Key, tuple[datetime, str]]] = {}  # finished ones, with their end and uid
        self._dag_of: dict[Key, Name] = {}
        self._expiries: dict[Key, asyncio.TimerHandle] = {}
        self._doomed: asyncio.Queue[tuple[Key, str]] = asyncio.Queue()

    def notice(self, key: Key, seen: Seen | None) -> None:
        if key.kind != "DAGRun":
            return
        self._unlist(key)
        if not (seen and (resource := seen.resource) and resource.value):
            return
        if (ended := _ended_at(seen.status)) is None:
            return
        if resource.mirror:
            dag = self._dag_of[key] = (key.namespace, resource.value.dag_id)
            mirrors = self._mirrors.setdefault(dag, {})
            mirrors[key] = (ended, seen.uid)
            if len(mirrors) > self._mirrored_runs:
                self._doom_mirror(min(mirrors, key=mirrors.__getitem__))
        elif (ttl := resource.value.ttl_after_finished) is not None:
            delay = (ended + ttl - wall_clock()).total_seconds()
            self._expiries[key] = asyncio.get_running_loop().call_later(delay, self._doomed.put_nowait, (key, seen.uid))

    async def serve(self) -> None:
        for key, seen in self._source.seen.items():
            self.notice(key, seen)
        try:
            async with asyncio.TaskGroup() as group:
                group.create_task(self._sweep_orphans())
                while True:
                    await self._delete(*await self._doomed.get())
        finally:
            for expiry in self._expiries.values():
                expiry.cancel()

    async def _sweep_orphans(self) -> None:
        while True:
            await asyncio.sleep(_SWEEP_SECONDS)
            for key, dag in list(self._dag_of.items()):
                if not self._engine.has_dag_resource(*dag) and self._mirrors[dag][key][0] + _ORPHAN_LIFE < wall_clock():
                    self._doom_mirror(key)

    def _doom_mirror(self, key: Key) -> None:
        self._doomed.put_nowait((key, self._mirrors[self._dag_of[key]][key][1]))
        self._unlist(key)

    def _unlist(self, key: Key) -> None:
        if expiry := self._expiries.pop(key, None):
            expiry.cancel()
        if dag := self._dag_of.pop(key, None):
            del self._mirrors[dag][key]
            if not self._mirrors[dag]:
                del self._mirrors[dag]

    async def _delete(self, key: Key, uid: str) -> None:
        backoff = Backoff()
        # Its run may have been cleared since its status was written, and deleting it would stop that.
        while not self._engine.has_open_run(key):
            try:
                await self._kube.request("DELETE", path_of(key), body={"preconditions": {"uid": uid}})
            except ApiError as error:
                if error.transient:
                    await backoff.wait(error)
                    continue
                if error.status not in (HTTPStatus.NOT_FOUND, HTTPStatus.CONFLICT):
                    log.warning("cannot delete the DAGRun %s/%s: %s", key.namespace, key.name, error)
            return


def _ended_at(status: Json) -> datetime | None:
    """A DAGRun that was refused has no run, and ends when it is marked as failed."""
    if status.get("state") in ("queued", "running"):
        return None
    failures = (each["lastTransitionTime"] for each in status.get("conditions", ()) if each["type"] == "Failed")
    ended = status.get("endDate") or next(failures, None)
    return datetime.fromisoformat(ended) if ended else None
