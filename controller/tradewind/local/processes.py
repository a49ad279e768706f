"""Runs attempts as child processes."""

import asyncio
import contextlib
import errno
import logging
import os
import shutil
import signal
import stat
import sys
from collections.abc import AsyncIterator, Callable, Coroutine, Sequence
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from tradewind.definition.bodies.base import Process, Script, SdkCall
from tradewind.engine.engine import wall_clock
from tradewind.engine.runner import (
    OUTPUT_LIMIT,
    OUTPUT_VARIABLE,
    Ended,
    Launch,
    LogWriter,
    Observer,
    OpenAttempt,
    Output,
    Started,
    Termination,
    Waiting,
    python_command,
)
from tradewind.local.capacity import Capacity
from tradewind.local.child import Child
from tradewind.local.task_api import LocalTaskApi
from tradewind.store.results import LAST_LINE_LIMIT
from tradewind.templating.masking import StreamMasker

Echo = Callable[[Launch, bytes], None]  # masked output; empty at its end

log = logging.getLogger(__name__)

_GRACE_SECONDS = 10
_FAREWELL_SECONDS = 2  # at Ctrl-C
_STRAY_OUTPUT_SECONDS = 1  # for a process that left the group and kept the pipe
_UNSTARTED = ".unstarted"  # ends the name of a file that says so of an attempt


class ProcessRunner:
    def __init__(self, folder: Path, echo: Echo, task_api: LocalTaskApi | None = None) -> None:
        """`folder` is for the files in which tasks leave their results."""
        self._folder, self._echo, self._task_api = folder, echo, task_api
        self._shell = shutil.which("bash") or "sh"
        self._environment = {name: value for name, value in os.environ.items() if not name.startswith("TRADEWIND_")}
        self._capacity = Capacity()
        self._stops: dict[str, asyncio.Event] = {}
        self._attempts: set[asyncio.Task[None]] = set()

    async def recover(self, observer: Observer, attempts: Sequence[OpenAttempt]) -> set[str]:
        """No process is taken over. One that outlived its engine is ended, so that a retry cannot overlap it."""
        self._observer = observer
        unstarted = {attempt.name for attempt in attempts if self._take_mark(attempt.name) and not attempt.created}
        attempts = [attempt for attempt in attempts if attempt.name not in unstarted]
        if outputs := {str(self._folder / attempt.name) for attempt in attempts if not attempt.ended}:
            from tradewind.local import leftovers

            await asyncio.to_thread(leftovers.end, OUTPUT_VARIABLE, outputs, _FAREWELL_SECONDS)
        for attempt in attempts:
            observer.report(
                Ended(attempt.name, wall_clock(), Termination.DISRUPTED, wall_clock(), message="was interrupted")
            )
            self._spawn(observer.open_log(attempt.name).close())
        return unstarted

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

    def runs(self, name: str) -> bool:
        return name in self._stops

    def stop(self, name: str) -> None:
        if stop := self._stops.get(name):
            stop.set()
            self._capacity.wake(name)

    def release(self, name: str) -> None:
        output = self._folder / name
        if output.is_dir() and not output.is_symlink():
            shutil.rmtree(output, ignore_errors=True)
        else:
            output.unlink(missing_ok=True)

    def _take_mark(self, name: str) -> bool:
        try:
            (self._folder / f"{name}{_UNSTARTED}").unlink()
        except FileNotFoundError:
            return False
        return True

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
            ended = Ended(launch.name, wall_clock(), Termination.REFUSED, message=message)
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
            async with working_folder(launch) as folder:
                return await self._execute(launch, folder, task_log, on_output)
        except (OSError, ValueError) as error:
            return Ended(launch.name, wall_clock(), Termination.REFUSED, message=_why_not_started(error))
        finally:
            if rest := masker.flush():
                self._echo(launch, rest)
            self._echo(launch, b"")

    async def _execute(
        self, launch: Launch, folder: str | None, task_log: LogWriter, on_output: Callable[[bytes], None]
    ) -> Ended:
        name, stop, tail = launch.name, self._stops[launch.name], bytearray()

        def keep_tail(data: bytes) -> None:
            tail.extend(data[-LAST_LINE_LIMIT - 2 :])
            del tail[: -LAST_LINE_LIMIT - 2]  # enough to hold a last line
            on_output(data)

        with contextlib.ExitStack() as held:
            start = partial(self._start, launch, folder, held, keep_tail)
            if (child := await self._start_in_turn(launch, start)) is None:
                return Ended(name, wall_clock(), Termination.DISRUPTED, message="was stopped")
            started_at = wall_clock()
            self._observer.report(Started(name, started_at))
            copying = asyncio.create_task(child.copy_output(task_log.room))
            stopper = asyncio.create_task(_end_when_asked(stop, child))
            try:
                await child.exited.wait()
                ended_at, was_stopped = wall_clock(), stop.is_set()
                if not copying.done():
                    await asyncio.wait([copying], timeout=_STRAY_OUTPUT_SECONDS)
                    await task_log.room()
            finally:
                stopper.cancel()
                try:
                    await child.end(_FAREWELL_SECONDS)
                finally:
                    if copying.cancel():
                        await asyncio.wait([copying])
        if was_stopped:
            return Ended(name, ended_at, Termination.DISRUPTED, started_at, message="was stopped")
        code = child.returncode
        message = f"was killed by signal {-code} ({signal.strsignal(-code)})" if code < 0 else ""
        last_output = bytes(tail) if isinstance(launch.process, Script) else b""
        result = _result(self._folder / name, last_output) if launch.wants_result else None
        return Ended(name, ended_at, Termination.EXITED, started_at, code if code >= 0 else 128 - code, message, result)

    async def _start_in_turn(self, launch: Launch, start: Callable[[], Child]) -> Child | None:
        def on_wait(cause: str) -> None:
            self._observer.report(Waiting(launch.name, cause, blameless=True))

        try:
            return await self._capacity.admit(launch.name, start, self._stops[launch.name], on_wait)
        except asyncio.CancelledError:
            with contextlib.suppress(OSError):  # the next engine then takes it for interrupted
                (self._folder / f"{launch.name}{_UNSTARTED}").touch()
            raise

    def _start(
        self, launch: Launch, folder: str | None, held: contextlib.ExitStack, on_output: Callable[[bytes], None]
    ) -> Child:
        """What the child needs goes into `held`, or is given back if it cannot start."""
        environment = self._environment | {name: text.value for name, text in launch.env.items()}
        environment[OUTPUT_VARIABLE] = str(self._folder / launch.name)
        with contextlib.ExitStack() as needs:
            calls_api = isinstance(launch.process, SdkCall)
            needs.enter_context(self._capacity.taken(2 if calls_api else 1))  # its pipe, and a call to the API
            if calls_api and self._task_api:
                environment |= needs.enter_context(self._task_api.admit(launch))
            child = Child(self._command(launch.process), environment, folder, self._capacity.restore_limit, on_output)
            needs.callback(child.close)
            held.push(needs.pop_all())
        return child

    def _command(self, process: Process) -> Sequence[str]:
        match process:
            case SdkCall():
                return python_command(sys.executable, process)
            case Script(text):
                return [self._shell, "-c", text.value]
        if not process.command:
            raise ValueError("with no cluster there is no image, and so no entrypoint; set container.command")
        return [text.value for text in (*process.command, *process.args)]


async def _end_when_asked(stop: asyncio.Event, child: Child) -> None:
    await stop.wait()
    await child.end(_GRACE_SECONDS)


def _why_not_started(error: OSError | ValueError) -> str:
    if isinstance(error, OSError) and error.errno == errno.E2BIG:
        return "could not start: its script, an argument or an environment value is past the limit of 128 KiB"
    return f"could not start: {error}"


def _open_without_waiting(path: str, flags: int) -> int:
    """Opening a FIFO would otherwise wait for a writer."""
    return os.open(path, flags | os.O_NONBLOCK)


def _result(file: Path, tail: bytes) -> Output | None:
    written = b""
    with contextlib.suppress(OSError), open(file, "rb", opener=_open_without_waiting) as stream:
        if stat.S_ISREG(os.fstat(stream.fileno()).st_mode):
            written = stream.read(OUTPUT_LIMIT)
    if written:
        return Output(written.decode(errors="replace"), too_large=len(written) >= OUTPUT_LIMIT)
    if not tail:
        return None
    line = tail.removesuffix(b"\n").rpartition(b"\n")[2]
    return Output(line.decode(errors="replace"), last_line=True, too_large=len(line) >= LAST_LINE_LIMIT)


@asynccontextmanager
async def working_folder(launch: Launch) -> AsyncIterator[str | None]:
    """None is the current one. A new one is not under `.tradewind/`, where `git` would find the user's repository."""
    if not (isinstance(launch.process, Script) and launch.pod.scratch_dir):
        yield None
        return
    folder = TemporaryDirectory(prefix="tradewind-task-", ignore_cleanup_errors=True)
    try:
        yield folder.name
    finally:
        await asyncio.to_thread(folder.cleanup)
