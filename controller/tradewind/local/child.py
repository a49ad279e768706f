"""A child process in a group of its own, which ends with it, as a container would.

Asyncio's own subprocess takes a thread or a descriptor after the fork. If that fails, the task runs unwatched.
"""

import asyncio
import contextlib
import logging
import os
import signal
import subprocess
from collections.abc import Awaitable, Callable, Mapping, Sequence
from queue import SimpleQueue

from tradewind.local.capacity import start_thread
from tradewind.waiting import wait_for

log = logging.getLogger(__name__)

_READ_SIZE = 64 * 1024
_LARGEST_PIPE = 2**20


class Child:
    def __init__(
        self,
        command: Sequence[str],
        environment: Mapping[str, str],
        folder: str | None,
        before_exec: Callable[[], None] | None,
        on_output: Callable[[bytes], None],
    ) -> None:
        """If this raises, nothing has run."""
        self._loop, self._on_output = asyncio.get_running_loop(), on_output
        self.exited = asyncio.Event()
        spawned: SimpleQueue[subprocess.Popen[bytes] | None] = SimpleQueue()
        start_thread(lambda: self._watch(spawned.get()))
        try:
            self._process = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                env=environment,
                cwd=folder,
                start_new_session=True,
                preexec_fn=before_exec,
            )
        except BaseException:
            spawned.put(None)
            raise
        spawned.put(self._process)
        assert self._process.stdout is not None
        self._pipe = self._process.stdout
        os.set_blocking(self._pipe.fileno(), False)

    @property
    def returncode(self) -> int:
        return self._process.returncode

    async def copy_output(self, room: Callable[[], Awaitable[None]]) -> None:
        """Until no process holds the pipe. While there is no `room`, the pipe fills up and the child waits."""
        readable = asyncio.Event()
        while True:
            self._loop.add_reader(self._pipe, readable.set)
            try:
                await readable.wait()
            finally:
                self._loop.remove_reader(self._pipe)
            readable.clear()
            await room()
            if not self._read(_READ_SIZE):
                return

    async def end(self, grace: float) -> None:
        self._signal(signal.SIGTERM)
        try:
            await wait_for(self.exited, grace)
        finally:
            self._signal(signal.SIGKILL)

    def close(self) -> None:
        """Take what is left in the pipe. `copy_output` must have ended."""
        with self._pipe:
            self._read(_LARGEST_PIPE)

    def _read(self, size: int) -> bool:
        """Say whether more may come."""
        try:
            data = os.read(self._pipe.fileno(), size)
        except BlockingIOError:
            return True
        try:
            if data:
                self._on_output(data)
        except Exception:  # reading must go on, or the child would wait for ever on a full pipe
            log.exception("cannot pass on the output of process %d", self._process.pid)
        return bool(data)

    def _watch(self, process: subprocess.Popen[bytes] | None) -> None:
        if process:
            process.wait()
            with contextlib.suppress(RuntimeError):  # the loop has closed
                self._loop.call_soon_threadsafe(self._on_exit)

    def _on_exit(self) -> None:
        self._signal(signal.SIGKILL)
        self.exited.set()

    def _signal(self, number: int) -> None:
        if not self.exited.is_set():
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, number)
