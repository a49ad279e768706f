"""Copies an attempt's log into the store."""

import asyncio
import logging
from http import HTTPStatus

from tradewind.engine.runner import LogWriter, Observer
from tradewind.kube.client import REQUEST_SECONDS, ApiError, Backoff, Json, Kube
from tradewind.kube.pods import status
from tradewind.kube.pods.api import path_of
from tradewind.kube.pods.log_cursor import LogCursor
from tradewind.kube.pods.manifest import MAIN
from tradewind.kube.pods.progress import Progress
from tradewind.waiting import wait_for

log = logging.getLogger(__name__)

_FOLLOW_AFTER_SECONDS = 0.5  # a shorter task gets one plain fetch, and no connection of its own
_HEAD_START_SECONDS = 0.3  # for the next task's Pod, before a finished one's log is fetched
_FOLLOW_SILENCE_SECONDS = 300  # a quiet task and a dead connection look alike
_FOLLOW_END_SECONDS = 3  # the kubelet notices an exit about a second late
_FETCH_TRIES = 4


async def keep_log(kube: Kube, progress: Progress, observer: Observer, cursor: str | None) -> None:
    """Return once the log is closed. Trouble with it never harms the attempt."""
    try:
        writer = observer.open_log(progress.name)
        try:
            await _copy_log(kube, progress, writer, cursor)
        except Exception:
            log.exception("cannot copy the log of attempt %s", progress.name)
            writer.mark_gap("Tradewind failed while reading the log")
        await writer.close()
    except Exception:
        log.exception("cannot store the log of attempt %s", progress.name)


async def _copy_log(kube: Kube, progress: Progress, writer: LogWriter, cursor: str | None) -> None:
    await progress.started_or_ended.wait()
    if (pod := progress.pod) is None:
        if progress.created:
            writer.mark_gap("its Pod was removed")
        return
    failed_init = status.failed_init_container(pod)
    copy = _LogCopy(kube, path_of(pod), failed_init.get("name", MAIN), writer, cursor)
    if not await wait_for(progress.ended, _FOLLOW_AFTER_SECONDS):
        await copy.follow(progress.ended, progress.log_attached)
    outcome = progress.outcome
    if progress.node_lost:
        writer.mark_gap("its node was lost")
    elif failed_init or status.start_time(pod) or (outcome and outcome.started_at):
        if outcome and outcome.exit_code == 0:  # a failure's mail wants the log now
            await asyncio.sleep(_HEAD_START_SECONDS)
        await copy.fetch_rest()


class _LogCopy:
    def __init__(self, kube: Kube, pod_path: str, container: str, writer: LogWriter, cursor: str | None) -> None:
        self._kube, self._pod_path, self._container, self._writer = kube, pod_path, container, writer
        self._cursor = LogCursor(writer, cursor)
        self._followed_to_an_end = False
        self._awaits_data = True  # and not room in the writer
        self._chunks = 0

    async def follow(self, ended: asyncio.Event, attached: asyncio.Event) -> None:
        """Copy as the container writes, until `ended` and a short silence.

        A stream that is behind is kept, since it can still read a file that the kubelet has rotated or removed.
        """
        async with asyncio.TaskGroup() as tasks:
            following = tasks.create_task(self._follow(ended, attached))
            await ended.wait()
            seen = None
            while not following.done() and (self._chunks != seen or not self._awaits_data):
                seen = self._chunks
                await asyncio.wait([following], timeout=_FOLLOW_END_SECONDS)
            following.cancel()

    async def fetch_rest(self) -> None:
        """Copy what remains, or mark the gap.

        A followed stream can end early without an error, so this is tried after one too. But then a failure is
        no sign of loss: the kubelet drops the log of a deleted Pod at once.
        """
        backoff, failures = Backoff(first=0.5, longest=5), 0
        while True:
            await self._writer.room()
            try:
                problem = await self._read({}, REQUEST_SECONDS)
            except ApiError as error:
                problem = error.message
                # The log can wait for the API server, but not for a node that may never come back.
                failures += error.transient and await self._api_server_answers()
                if error.transient and failures < _FETCH_TRIES:
                    await backoff.wait(error)
                    continue
            if problem and not self._followed_to_an_end:
                self._writer.mark_gap(f"the rest of the log could not be read: {problem}")
            return

    async def _api_server_answers(self) -> bool:
        try:
            await self._kube.request("GET", self._pod_path, metadata_of="one")
        except ApiError as error:
            return not error.transient
        return True

    async def _follow(self, ended: asyncio.Event, attached: asyncio.Event) -> None:
        backoff = Backoff(first=_FOLLOW_END_SECONDS)
        while not ended.is_set():
            followed_before, self._followed_to_an_end = self._followed_to_an_end, False
            try:
                self._followed_to_an_end = not await self._read({"follow": "true"}, _FOLLOW_SILENCE_SECONDS, attached)
            except ApiError as error:  # a lasting one shows as the gap's cause
                self._followed_to_an_end = followed_before and error.status == HTTPStatus.NOT_FOUND
            await wait_for(ended, backoff.delay())

    async def _read(self, query: Json, silence: float, attached: asyncio.Event | None = None) -> str | None:
        query = query | {"container": self._container, "timestamps": "true"}
        if since := self._cursor.restart():
            query["sinceTime"] = since
        async with self._kube.stream(f"{self._pod_path}/log", query, silence=silence) as chunks:
            if attached:
                attached.set()
            async for chunk in chunks:
                self._cursor.feed(chunk)
                del chunk  # hundreds of streams may wait here
                self._awaits_data = False
                await asyncio.sleep(0)  # buffered chunks come without yielding, and must not hold up the loop
                await self._writer.room()
                self._awaits_data, self._chunks = True, self._chunks + 1
        return self._cursor.finish()
