"""Runs attempts as child processes. Each has a process group of its own, which ends with it, as a container would."""

import asyncio
import contextlib
import errno
import logging
import os
import shutil
import signal
import stat
import subprocess
import sys
from collections.abc import Callable, Coroutine, Sequence
from pathlib import Path
from typing import cast

from tradewind.engine.engine import wall_clock
from tradewind.engine.runner import (
    LAST_LINE_LIMIT,
    OUTPUT_LIMIT,
    OUTPUT_VARIABLE,
    Ended,
    Ending,
    Launch,
    LogWriter,
    Observer,
    OpenAttempt,
    Output,
    Started,
    python_command,
)
from tradewind.local.scratch import working_folder
from tradewind.local.task_api import LocalTaskApi
from tradewind.templating.masking import StreamMasker
from tradewind.waiting import wait_for

Echo = Callable[[Launch, bytes], None]  # masked output; empty at its end

log = logging.getLogger(__name__)

_GRACE_SECONDS = 10
_FAREWELL_SECONDS = 2  # at Ctrl-C
_STRAY_OUTPUT_SECONDS = 1  # for a process that left the group and kept the pipe


class _Child(asyncio.SubprocessProtocol):
    def __init__(self, on_output: Callable[[bytes], None]) -> None:
        self._on_output = on_output
        self.pid: int | None = None
        self.ending = b""  # enough of the output to hold a last line
        self.exited, self.silent = asyncio.Event(), asyncio.Event()

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        self.ending = (self.ending + data)[-LAST_LINE_LIMIT - 2 :]
        self._on_output(data)

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        self.silent.set()

    def process_exited(self) -> None:
        self.signal(signal.SIGKILL)
        self.pid = None
        self.exited.set()

    def signal(self, number: int) -> None:
        if self.pid is not None:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self.pid, number)

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.pid = cast(asyncio.SubprocessTransport, transport).get_pid()

    async def end(self, grace: float) -> None:
        self.signal(signal.SIGTERM)
        try:
            await wait_for(self.exited, grace if self.pid else 0)
        finally:
            self.signal(signal.SIGKILL)


class ProcessRunner:
    def __init__(self, folder: Path, echo: Echo, task_api: LocalTaskApi | None = None) -> None:
        """`folder` is for the files in which tasks leave their results."""
        self._folder, self._echo, self._task_api = folder, echo, task_api
        self._shell = shutil.which("bash") or "sh"
        self._environment = {name: value for name, value in os.environ.items() if not name.startswith("TRADEWIND_")}
        self._stops: dict[str, asyncio.Event] = {}
        self._attempts: set[asyncio.Task[None]] = set()

    async def recover(self, observer: Observer, attempts: Sequence[OpenAttempt]) -> set[str]:
        """No process is taken over. One that outlived its engine is ended, so that a retry cannot overlap it."""
        self._observer = observer
        if outputs := {str(self._folder / attempt.name) for attempt in attempts if not attempt.ended}:
            from tradewind.local import leftovers

            await asyncio.to_thread(leftovers.end, OUTPUT_VARIABLE, outputs, _FAREWELL_SECONDS)
        for attempt in attempts:
            observer.report(
                Ended(attempt.name, wall_clock(), Ending.DISRUPTED, wall_clock(), message="was interrupted")
            )
            self._spawn(observer.open_log(attempt.name).close())
        return set()

    async def serve(self) -> None:
        try:
            await (self._task_api.serve() if self._task_api else asyncio.Event().wait())
        finally:
            for attempt in self._attempts:
                attempt.cancel()
            await asyncio.gather(*self._attempts, return_exceptions=True)

    def launch(self, launch: Launch) -> None:
        self._stops[launch.name] = asyncio.Event()
        self._spawn(self._attempt(launch))

    def stop(self, name: str) -> None:
        if stop := self._stops.get(name):
            stop.set()

    def release(self, name: str) -> None:
        output = self._folder / name
        if output.is_dir() and not output.is_symlink():
            shutil.rmtree(output, ignore_errors=True)
        else:
            output.unlink(missing_ok=True)

    def _spawn(self, work: Coroutine[None, None, None]) -> None:
        task = asyncio.create_task(work)
        self._attempts.add(task)
        task.add_done_callback(self._attempts.discard)

    async def _attempt(self, launch: Launch) -> None:
        task_log = None
        try:
            task_log = self._observer.open_log(launch.name)
            ended = await self._echoed(launch, task_log)
        except Exception as error:
            log.exception("the runner failed on %s", launch.name)
            message = f"met an unexpected {type(error).__name__} in Tradewind; see Tradewind's own log"
            ended = Ended(launch.name, wall_clock(), Ending.REFUSED, message=message)
        del self._stops[launch.name]
        self._observer.report(ended)
        if task_log is not None:  # not in a `finally`: a stopping engine would never finish closing it
            await task_log.close()

    async def _echoed(self, launch: Launch, task_log: LogWriter) -> Ended:
        masker = StreamMasker(launch.secrets)

        def on_output(data: bytes) -> None:
            task_log.write(data)
            masker.add(task_log.fetched_secrets)
            if masked := masker.feed(data):
                self._echo(launch, masked)

        try:
            with self._admit(launch) as access:
                async with working_folder(launch) as folder:
                    return await self._execute(launch, access, _Child(on_output), folder)
        except (OSError, ValueError) as error:
            return Ended(launch.name, wall_clock(), Ending.REFUSED, message=_why_not_started(error))
        finally:
            if rest := masker.flush():
                self._echo(launch, rest)
            self._echo(launch, b"")

    def _admit(self, launch: Launch) -> contextlib.AbstractContextManager[dict[str, str]]:
        return self._task_api.admit(launch) if launch.is_python and self._task_api else contextlib.nullcontext({})

    async def _execute(self, launch: Launch, access: dict[str, str], child: _Child, folder: str | None) -> Ended:
        output, stop = self._folder / launch.name, self._stops[launch.name]
        environment = {name: text.value for name, text in launch.env.items()} | {OUTPUT_VARIABLE: str(output)}
        transport, _ = await asyncio.get_running_loop().subprocess_exec(
            lambda: child,
            *self._command(launch),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=self._environment | environment | access,
            start_new_session=True,
            cwd=folder,
        )
        started_at = wall_clock()
        self._observer.report(Started(launch.name, started_at))
        stopper = asyncio.create_task(_end_when_asked(stop, child))
        try:
            await child.exited.wait()
            await wait_for(child.silent, _STRAY_OUTPUT_SECONDS)
        finally:
            stopper.cancel()
            await child.end(_FAREWELL_SECONDS)
            transport.close()
        if stop.is_set():
            return Ended(launch.name, wall_clock(), Ending.DISRUPTED, started_at, message="was stopped")
        code = transport.get_returncode() or 0
        message = f"was killed by signal {-code} ({signal.strsignal(-code)})" if code < 0 else ""
        result = _result(output, child.ending if launch.script else b"") if launch.wants_result else None
        return Ended(
            launch.name, wall_clock(), Ending.EXITED, started_at, code if code >= 0 else 128 - code, message, result
        )

    def _command(self, launch: Launch) -> list[str]:
        if launch.is_python:
            return [*python_command(sys.executable), *(text.value for text in launch.args)]
        if launch.script:
            return [self._shell, "-c", launch.script.value]
        if not launch.command:
            raise ValueError("with no cluster there is no image, and so no entrypoint; set container.command")
        return [text.value for text in (*launch.command, *launch.args)]


async def _end_when_asked(stop: asyncio.Event, child: _Child) -> None:
    await stop.wait()
    await child.end(_GRACE_SECONDS)


def _why_not_started(error: OSError | ValueError) -> str:
    if isinstance(error, OSError) and error.errno == errno.E2BIG:
        return "could not start: its script, an argument or an environment value is past the limit of 128 KiB"
    return f"could not start: {error}"


def _open_without_waiting(path: str, flags: int) -> int:
    """Opening a FIFO would otherwise wait for a writer."""
    return os.open(path, flags | os.O_NONBLOCK)


def _result(file: Path, ending: bytes) -> Output | None:
    written = b""
    with contextlib.suppress(OSError), open(file, "rb", opener=_open_without_waiting) as stream:
        if stat.S_ISREG(os.fstat(stream.fileno()).st_mode):
            written = stream.read(OUTPUT_LIMIT)
    if written:
        return Output(written.decode(errors="replace"), too_large=len(written) >= OUTPUT_LIMIT)
    if not ending:
        return None
    line = ending.removesuffix(b"\n").rpartition(b"\n")[2]
    return Output(line.decode(errors="replace"), last_line=True, too_large=len(line) >= LAST_LINE_LIMIT)
