"""What a running task may ask of the blob store: to add to it, and to read the blobs of its own DAG."""

import asyncio
import json
from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any

from tradewind.engine.decide import results
from tradewind.engine.decide.runs import attempts
from tradewind.engine.refusals import Refused
from tradewind.engine.state.live import LiveAttempt
from tradewind.engine.state.world import World
from tradewind.sdk.blobs import SIGNED_AT_A_TIME
from tradewind.store import results as stored_results
from tradewind.store.blobs import Blob, NoRoom
from tradewind.store.places import Method, StorageDown
from tradewind.templating.inputs import Unreadable
from tradewind.templating.masking import found_in
from tradewind.waiting import wait_for

_INPUTS_AT_A_TIME = 500
_BLOBS_KEPT = 4
_EXIT_SECONDS = 20  # less than a task waits for an answer


class TaskFiles:
    """Each method may raise `Unreadable` or `StorageDown`."""

    def __init__(
        self,
        world: World,
        attempt: LiveAttempt,
        hide: Callable[[Iterable[str]], Awaitable[None]],
        collect: Callable[[], Awaitable[None]],
    ) -> None:
        self._world, self._blobs, self._attempt, self._hide, self._collect = world, world.blobs, attempt, hide, collect
        self._namespace, self._dag_id = attempt.task.run.dag.ident

    async def begin(self) -> dict[str, Any]:
        """Whatever an attempt with secrets makes may derive from them, so it is sealed."""
        names = (self._namespace, self._dag_id, self._attempt.record.name)
        blob = await self._blobs.begin(*names, self._world.now, sealed=bool(self._attempt.secrets))
        return {
            "upload": blob.record.id,
            "sealed": blob.record.sealed,
            **await self._about(blob, "PUT", SIGNED_AT_A_TIME),
        }

    async def put(self, upload: str, number: int, data: bytes, overlap: int) -> list[str]:
        """`data` begins with so much of the piece before. Returns the secrets in it."""
        blob = await self._upload(upload)
        try:
            await self._blobs.put(blob, number, data[overlap:])
        except NoRoom:
            await self._collect()
            await self._blobs.put(blob, number, data[overlap:])
        secrets = self._attempt.secrets if blob.record.sealed else ()
        return sorted(await asyncio.to_thread(found_in, data, secrets)) if secrets else []

    async def end(self, upload: str, size: int, sums: Sequence[str], secrets: Sequence[str]) -> str:
        blob = await self._upload(upload)
        held = sorted(set(secrets).intersection(self._attempt.secrets if blob.record.sealed else ()))
        return await self._blobs.end(blob, size, sums, held)

    async def find(self, digest: str) -> Blob:
        if digest != self._attempt.task.bundle:
            return await self._blobs.find(self._namespace, self._dag_id, digest)
        try:
            return await self._blobs.find(self._namespace, "", digest)
        except Unreadable:
            raise Unreadable("its bundle is not in this namespace's store; run `tradewind deploy` again") from None

    async def open(self, digest: str) -> dict[str, Any]:
        self._attempt.blobs.pop(digest, None)
        blob = await self._being_read(digest)
        if blob.manifest.secrets:
            await self._hide(blob.manifest.secrets)
        count = min(len(blob.manifest.sums), SIGNED_AT_A_TIME)
        return {"sums": blob.manifest.sums, "size": blob.record.size, **await self._about(blob, "GET", count)}

    async def get(self, digest: str, number: int) -> bytes:
        return await self._blobs.get(await self._being_read(digest), number)

    async def sign(self, upload: str | None, digest: str | None, first: int) -> list[str]:
        blob = await (self._upload(upload) if upload else self._being_read(digest or ""))
        return await self._blobs.addresses(blob, "PUT" if upload else "GET", range(first, first + SIGNED_AT_A_TIME))

    async def inputs(self, start: int) -> dict[str, Any]:
        """One page of them, by the folders that they go in."""
        ids, world = {}, self._world
        for folder, files in (
            page := list(islice(results.inputs(world, self._attempt.task, start), _INPUTS_AT_A_TIME))
        ):
            if files is None:
                raise Refused(f"its input {folder} was marked a success or had no outputs then; clear that task")
            ids[folder] = files.id
        texts = await stored_results.texts(
            world.database, world.keyring, self._namespace, self._attempt.record.run, ids.values()
        )
        following = start + len(page) if len(page) == _INPUTS_AT_A_TIME else None
        trees = {folder: json.loads(texts[each]) for folder, each in ids.items()}
        return {"trees": trees, "next": following, "bundle": self._attempt.task.bundle}

    def carriage(self) -> dict[str, Any]:
        task = self._attempt.task
        wants_result = task.wants_result and task.spec.outputs is not None  # as in a Pod, which else has no carrier
        return {"inputs": task.spec.inputs, "outputs": task.spec.outputs, "wants_result": wants_result}

    async def await_exit(self) -> bool:
        return await wait_for(attempts.exit_of(self._attempt), _EXIT_SECONDS)

    async def _being_read(self, digest: str) -> Blob:
        """A manifest grows with its blob, so it is not loaded again for each piece."""
        recent = self._attempt.blobs
        blob = recent[digest] = recent.pop(digest) if digest in recent else await self.find(digest)
        for spare in list(recent)[:-_BLOBS_KEPT]:
            del recent[spare]
        return blob

    async def _upload(self, upload: str) -> Blob:
        return await self._blobs.upload(upload, self._attempt.record.name)

    async def _about(self, blob: Blob, method: Method, count: int) -> dict[str, Any]:
        addresses: list[str] = []
        with suppress(StorageDown):  # as for an identity that may not sign: the pieces then go through the controller
            addresses = await self._blobs.addresses(blob, method, range(count)) if count else []
        return {"piece_size": blob.record.piece_size, "addresses": addresses, "patience": self._blobs.patience}
