"""Keeps the source current: kopf watches the custom resources, and listings find the deletions that it cannot see."""

import asyncio
import contextlib
import logging
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from typing import Any

import kopf

from tradewind.engine.resource import Key
from tradewind.kube.client import ApiError, Backoff, Json, Kube, collection_paths
from tradewind.kube.source import Source
from tradewind.kube.watch import follow, list_all
from tradewind.resources.kinds import GROUP, KINDS, READABLE_LABEL, VERSION

log = logging.getLogger(__name__)

API = f"/apis/{GROUP}/{VERSION}"
_RELIST_SECONDS = 300
_AFTER_A_GAP_SECONDS = 2


def path_of(key: Key) -> str:
    return f"{API}/namespaces/{key.namespace}/{KINDS[key.kind].plural}/{key.name}"


class Feeds:
    def __init__(self, kube: Kube, source: Source, namespaces: tuple[str, ...], reclaim_signals: Callable[[], None]):
        self._kube, self._source, self._reclaim_signals = kube, source, reclaim_signals
        self._namespaces = ("*",) if "*" in namespaces else namespaces
        self._gap = asyncio.Event()
        self.synced = asyncio.Event()

    async def serve(self) -> None:
        async with asyncio.TaskGroup() as group:
            group.create_task(self._source.serve())
            first_listings = [group.create_task(self._list_first(kind)) for kind in KINDS]
            readable = []
            for kind, plural in (("Secret", "secrets"), ("ConfigMap", "configmaps")):
                for namespace in self._namespaces:
                    readable.append(listed := asyncio.Event())
                    group.create_task(self._follow_readable(kind, plural, namespace, listed))
            await asyncio.gather(*first_listings, *(listed.wait() for listed in readable))
            self.synced.set()
            group.create_task(self._watch_with_kopf())
            await self._find_deletions()

    async def _list(self, kind: str, namespace: str) -> list[Json]:
        (path,), backoff = collection_paths([namespace], KINDS[kind].plural, API), Backoff()
        while True:
            try:
                return await list_all(self._kube, path, None)
            except ApiError as error:
                log.warning("cannot list %s: %s%s", path, error, "; are the CRDs installed?" * (error.status == 404))
                await backoff.wait(error)

    async def _list_first(self, kind: str) -> None:
        """kopf does not say when its first listing is complete, and nothing may be scheduled before."""
        for namespace in self._namespaces:
            for body in await self._list(kind, namespace):
                self._source.observe(kind, body)

    async def _find_deletions(self) -> None:
        while True:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_RELIST_SECONDS):
                    await self._gap.wait()
            while self._gap.is_set():  # until kopf is through its own listing
                self._gap.clear()
                await asyncio.sleep(_AFTER_A_GAP_SECONDS)
            for kind in KINDS:
                for namespace in self._namespaces:
                    as_of = self._source.sightings
                    self._source.keep_only(kind, namespace, await self._list(kind, namespace), as_of=as_of)

    async def _follow_readable(self, kind: str, plural: str, namespace: str, listed: asyncio.Event) -> None:
        def on_list(bodies: list[Json]) -> None:
            self._source.keep_only(kind, namespace, bodies, as_of=self._source.sightings)
            for body in bodies:
                self._source.observe(kind, body)
            listed.set()

        (path,) = collection_paths([namespace], plural)
        await follow(self._kube, path, f"{READABLE_LABEL}=true", on_list=on_list, on_event=partial(self._take, kind))

    def _take(self, kind: str, event_type: str | None, body: Json) -> None:
        if event_type == "DELETED":
            metadata = body["metadata"]
            self._source.forget(Key(kind, metadata["namespace"], metadata["name"]), metadata["uid"])
        else:
            self._source.observe(kind, body)
        if event_type is None:  # kopf is listing, so its watch had a gap
            self._gap.set()

    async def _watch_with_kopf(self) -> None:
        """kopf gives up on errors that a controller has to outlive, so it is started again."""
        backoff = Backoff(first=1)
        while True:
            everywhere = self._namespaces == ("*",)
            # Not `kopf.operator`, which on its way out cancels every task on the loop.
            tasks = await kopf.spawn_tasks(
                registry=self._registry(),
                settings=_kopf_settings(),
                standalone=True,
                clusterwide=everywhere,
                namespaces=() if everywhere else self._namespaces,
            )
            self._reclaim_signals()
            self._gap.set()
            try:
                ended, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            finally:
                for task in tasks:
                    task.cancel()
                await asyncio.gather(*tasks, return_exceptions=True)
            log.warning(
                "restarting the resource watches: %r", [not task.cancelled() and task.exception() for task in ended]
            )
            await backoff.wait()

    def _registry(self) -> kopf.OperatorRegistry:
        registry = kopf.OperatorRegistry()

        @kopf.on.login(registry=registry)
        async def login(**_: Any) -> kopf.ConnectionInfo:
            return kopf.ConnectionInfo(**asdict(await self._kube.credentials()))

        # `on.event` handlers that return nothing are the only ones for which kopf writes nothing.
        async def on_event(**given: Any) -> None:
            self._take(given["param"], given["event"]["type"], given["event"]["object"])

        for kind in KINDS.values():
            kopf.on.event(GROUP, VERSION, kind.plural, registry=registry, param=kind.name, id=kind.plural)(on_event)
        return registry


class _NoDiffBase(kopf.DiffBaseStorage):
    """Spares kopf copying and comparing each object, which only other kinds of handler need."""

    def build(self, **_: Any) -> kopf.BodyEssence:
        return {}

    def fetch(self, **_: Any) -> None:
        return None

    def store(self, **_: Any) -> None:
        return None


def _kopf_settings() -> kopf.OperatorSettings:
    settings = kopf.OperatorSettings()
    settings.scanning.disabled = True
    settings.posting.enabled = False
    settings.persistence.diffbase_storage = _NoDiffBase()
    settings.process.ultimate_exiting_timeout = None
    settings.watching.chunk_size = 500
    settings.watching.connect_timeout = 5
    settings.watching.server_timeout = 600
    settings.watching.client_timeout = 610
    # By default kopf waits up to 21 s between tries, which would be felt after each restart of the API server.
    settings.networking.error_backoffs = (0.5, 1, 2, 2, 3, 3, 5, 5, 5)
    return settings
