"""Tells which attempt has used up a worker's memory."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from tradewind.supervisor.attempt import Attempt
from tradewind.supervisor.processes import with_descendants

_OOM_COUNTERS = ("/sys/fs/cgroup/memory.events", "/sys/fs/cgroup/memory/memory.oom_control")
_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
_LOOK_SECONDS = 0.05


def oom_kills() -> int:
    """How many processes of this container the kernel has killed for want of memory."""
    for file in _OOM_COUNTERS:
        with suppress(OSError, KeyError):
            return int(dict(line.split() for line in Path(file).read_text().splitlines())["oom_kill"])
    return 0


def _limit() -> int | None:
    for file in _LIMITS:
        with suppress(OSError, ValueError):
            return limit if (limit := int(Path(file).read_text())) < 2**60 else None
    return None


def _held_by(pid: int) -> int:
    """Bytes, with those of its descendants. The pages of files do not count, since the kernel can take them back."""
    pages = 0
    for each in with_descendants([pid]):
        with suppress(OSError, ValueError):
            _, resident, of_files, *_ = map(int, Path(f"/proc/{each}/statm").read_text().split())
            pages += resident - of_files
    return pages * os.sysconf("SC_PAGE_SIZE")


class MemoryWatch:
    """On cgroup v2 the kernel kills the supervisor too, so the controller must hear beforehand who holds the most."""

    def __init__(self) -> None:
        self._limit = _limit()
        self._pids: dict[Attempt, int] = {}
        self._next_look: asyncio.TimerHandle | None = None

    @contextmanager
    def watching(self, attempt: Attempt, pid: int) -> Iterator[None]:
        self._pids[attempt] = pid
        self._look_later()
        try:
            yield
        finally:
            del self._pids[attempt]

    def _look_later(self) -> None:
        if self._limit and len(self._pids) > 1 and not self._next_look:
            self._next_look = asyncio.get_running_loop().call_later(_LOOK_SECONDS, self._look, self._limit)

    def _look(self, limit: int) -> None:
        held = {attempt: _held_by(pid) for attempt, pid in self._pids.items()}
        most = max(held.values(), default=0)
        for attempt, size in held.items():
            attempt.note_memory(is_hog=size == most and size > limit / 2)
        self._next_look = None
        self._look_later()
