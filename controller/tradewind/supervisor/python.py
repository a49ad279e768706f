"""Starts Python tasks: in a new interpreter, or forked from one that has their libraries loaded."""

from __future__ import annotations

import asyncio
import errno
import json
import os
import signal
import socket
import sys
from collections import deque
from collections.abc import Mapping
from contextlib import closing, suppress
from pathlib import Path
from tempfile import mkdtemp

import tradewind
from tradewind.airflow_runner import interpreter
from tradewind.supervisor.processes import Processes

SDK_MODULE = "tradewind.sdk.main"
_FORK_SERVER = "tradewind.supervisor.fork_server"
_MOST_SERVERS = 4


class CannotPreload(Exception):
    pass


def command(module: str, python: str) -> list[str]:
    return [python, "-u", "-c", f"from {module} import main; main()"]


def with_sdk(env: Mapping[str, str], python: str, scratch: Path) -> dict[str, str]:
    """An image that lacks the SDK has it in an archive. Another Python gets a link to our package, and no other."""
    root = Path(tradewind.__file__).parents[1]
    if python != sys.executable:
        (root := scratch / "sdk").mkdir(exist_ok=True)
        with suppress(FileExistsError):
            (root / "tradewind").symlink_to(Path(tradewind.__file__).parent)
    elif root.suffix != ".zip":
        return {**env}
    return {**env, "PYTHONPATH": os.pathsep.join(filter(None, (str(root), env.get("PYTHONPATH"))))}


class ForkServer:
    def __init__(
        self,
        processes: Processes,
        scratch: Path,
        module: str,
        preload: list[str],
        env: Mapping[str, str],
        folder: str,
        python: str,
    ) -> None:
        self._processes, self._log = processes, scratch / "log"
        self._channel, theirs = socket.socketpair()
        self._ready = asyncio.get_running_loop().create_future()
        self._forks: deque[asyncio.Future[tuple[int, asyncio.Future[int]]]] = deque()
        self.children = 0
        self.variables_read: set[str] = set()  # by its libraries, as they were imported
        start = command(_FORK_SERVER, python)
        if module == interpreter.__name__:
            start, module = interpreter.command(interpreter.python_in(env), _FORK_SERVER), interpreter.RUNNER
        env = {**with_sdk(env, python, scratch), "PYTHONUNBUFFERED": "1", "TRADEWIND_OUTPUT": str(scratch / "output")}
        env["TMPDIR"] = str(scratch)
        with theirs, self._log.open("wb") as log:
            start.append(json.dumps([theirs.fileno(), module, preload]))
            self._pid = processes.start(start, env, folder, log.fileno(), theirs.fileno(), is_attempt=False)
        self._exit = processes.exit_of(self._pid)
        self.listening = asyncio.ensure_future(self._listen())

    async def ready(self) -> None:
        if problem := await asyncio.shield(self._ready):
            raise CannotPreload(problem)

    async def fork(self, env: Mapping[str, str], folder: str, output: int) -> tuple[int, asyncio.Future[int]]:
        """The child's id and its exit code. If this raises `OSError`, no task has run."""
        loop, (ours, theirs) = asyncio.get_running_loop(), socket.socketpair()
        with ours:
            with theirs:
                socket.send_fds(self._channel, [b"f"], [theirs.fileno(), output])
            self._forks.append(forked := loop.create_future())
            self.children += 1
            child: tuple[int, asyncio.Future[int]] = await forked
            ours.setblocking(False)
            with suppress(OSError):  # it has been killed, which its exit code tells
                await loop.sock_sendall(ours, json.dumps({"env": env, "folder": folder}).encode())
        return child

    def close(self) -> None:
        if not self._exit.done():
            os.kill(self._pid, signal.SIGKILL)

    async def _listen(self) -> None:
        reader, writer = await asyncio.open_unix_connection(sock=self._channel)
        with suppress(OSError), closing(writer):
            async for line in reader:
                kind, _, rest = line.partition(b" ")
                if kind == b"ready":
                    self.variables_read = set(json.loads(rest))
                    self._ready.set_result(None)
                else:
                    self._hear(kind, *map(int, rest.split()))
        for forked in self._forks:
            forked.set_exception(OSError(errno.EAGAIN, "the process that it forks from has ended"))
        if not self._ready.done():
            status, lines = await self._exit, self._log.read_text(errors="replace").strip().splitlines()
            self._ready.set_result(lines[-1][:1000] if lines else f"Python ended with status {status}")

    def _hear(self, kind: bytes, pid: int, code: int) -> None:
        if kind == b"exited":
            self.children -= 1
            self._processes.note_exit(pid, code)
        elif pid:
            self._forks.popleft().set_result((pid, self._processes.exit_of(pid)))
        else:
            self.children -= 1
            self._forks.popleft().set_exception(OSError(code, os.strerror(code)))


class ForkServers:
    def __init__(self, processes: Processes, folder: Path) -> None:
        self._processes, self._folder = processes, folder
        self._servers: dict[str, ForkServer] = {}  # the least recently used first

    async def get(
        self, module: str, preload: list[str], env: Mapping[str, str], folder: str, python: str = sys.executable
    ) -> ForkServer:
        """One that is ready. Raises `CannotPreload` or `OSError`."""
        key = json.dumps([module, preload, env, folder, python])
        server = self._servers.pop(key, None)
        if server is None or server.listening.done():
            for spare in [it for it, each in self._servers.items() if not each.children][: 1 - _MOST_SERVERS]:
                self._servers.pop(spare).close()
            server = ForkServer(self._processes, Path(mkdtemp(dir=self._folder)), module, preload, env, folder, python)
        self._servers[key] = server
        server.children += 1  # so that it is not closed while it starts
        try:
            await server.ready()
        finally:
            server.children -= 1
        return server

    def close(self) -> None:
        for server in self._servers.values():
            server.close()
