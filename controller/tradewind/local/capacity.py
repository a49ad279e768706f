"""Holds a task back while this machine has no room for it, and keeps some room for the server's own work."""

import asyncio
import errno
import resource
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import TypeVar

from tradewind import open_files
from tradewind.waiting import wait_for

T = TypeVar("T")

_SPARE_THREADS = 32  # they count against the limit on processes, and their stacks against that on memory
_TASKS_PER_PROBE = 4
_PROBE_AGAIN_SECONDS = 30  # a probe that fails has taken the last threads for a moment
_RETRY_SECONDS = 2  # for room that other programs give back

_SHORT_OF = {
    errno.EMFILE: "open files (ulimit -Hn)",
    errno.ENFILE: "open files",
    errno.EAGAIN: "processes (ulimit -u)",
    errno.ENOMEM: "memory",
    errno.ENOSPC: "disk space",
    errno.EDQUOT: "disk quota",
}


def start_thread(work: Callable[[], object]) -> threading.Thread:
    """Raises `OSError`, as starting a process would."""
    thread = threading.Thread(target=work, daemon=True)
    try:
        thread.start()
    except RuntimeError as error:
        raise OSError(errno.EAGAIN, str(error)) from None
    return thread


class Capacity:
    def __init__(self) -> None:
        self._users_limit = open_files.limit()
        self._files = self._tasks = 0
        self._proven = 1  # tasks that are known to leave threads to spare
        self._probe_after = 0.0
        self._queue: dict[str, asyncio.Event] = {}
        self._short_of = ""

    @property
    def restore_limit(self) -> Callable[[], None] | None:
        """For a child to call before its program. None unless needed, since it makes starting a child much slower."""
        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        raised = soft > self._users_limit
        return partial(resource.setrlimit, resource.RLIMIT_NOFILE, (self._users_limit, hard)) if raised else None

    async def admit(
        self, name: str, start: Callable[[], T], stop: asyncio.Event, on_wait: Callable[[str], None]
    ) -> T | None:
        """Call `start` in this task's turn, and again while it meets a shortage. None if it is stopped first."""
        woken = self._queue[name] = asyncio.Event()
        told = ""
        try:
            while not stop.is_set():
                if is_first := next(iter(self._queue)) == name:
                    try:
                        return start()
                    except OSError as error:
                        if error.errno not in _SHORT_OF:
                            raise
                        self._short_of, self._proven = _SHORT_OF[error.errno], max(1, self._tasks)
                if told != self._short_of:
                    told = self._short_of
                    on_wait(f"this machine is short of {told}")
                woken.clear()
                await wait_for(woken, _RETRY_SECONDS if is_first else None)
            return None
        finally:
            del self._queue[name]
            self.wake()

    def wake(self, name: str | None = None) -> None:
        """Have this waiting task, or else the first, look again."""
        if woken := self._queue.get(name or next(iter(self._queue), "")):
            woken.set()

    @contextmanager
    def taken(self, files: int) -> Iterator[None]:
        """Room for one task that keeps `files` open. For `start` to enter."""
        self._make_room_for(self._files + files)
        if self._tasks >= self._proven:
            self._prove_more()
        self._files, self._tasks = self._files + files, self._tasks + 1
        try:
            yield
        finally:
            self._files, self._tasks = self._files - files, self._tasks - 1
            if not self._tasks and self.restore_limit:
                open_files.set_limit(self._users_limit)
            self.wake()

    def _prove_more(self) -> None:
        if time.monotonic() < self._probe_after:
            raise OSError(errno.EAGAIN, "the rest are kept for the server")
        self._probe_after = time.monotonic() + _PROBE_AGAIN_SECONDS
        _probe_threads()
        self._proven, self._probe_after = self._tasks + _TASKS_PER_PROBE, 0

    def _make_room_for(self, files: int) -> None:
        if files > _files_for_tasks():
            open_files.set_limit(2 * (files + open_files.RESERVED))
        if files > _files_for_tasks():
            raise OSError(errno.EMFILE, "the rest are kept for the server")


def _files_for_tasks() -> int:
    limit = open_files.limit()
    return limit - min(open_files.RESERVED, limit // 2)


def _probe_threads() -> None:
    """Nothing tells how many more processes a user or a cgroup may have, short of trying."""
    done, threads = threading.Event(), []
    try:
        for _ in range(_SPARE_THREADS):
            threads.append(start_thread(done.wait))
    finally:
        done.set()
        for thread in threads:
            thread.join()
