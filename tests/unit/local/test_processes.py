import asyncio
import errno
import subprocess
import threading
from types import SimpleNamespace
from unittest.mock import AsyncMock, Mock

import pytest

from tradewind.definition.bodies.base import Command, Script
from tradewind.definition.model import PodSettings
from tradewind.engine.runner import Ended, Started, Termination, Waiting
from tradewind.local.processes import ProcessRunner
from tradewind.templating.outputs import Text


class Observer:
    """It is also every attempt's log."""

    fetched_secrets = ()

    def __init__(self):
        self.reports, self.output = asyncio.Queue(), b""
        self.report, self.close = self.reports.put_nowait, AsyncMock()
        self.has_room, self.asked_for_room = asyncio.Event(), asyncio.Event()
        self.has_room.set()

    def open_log(self, name):
        return self

    async def room(self):
        self.asked_for_room.set()
        await self.has_room.wait()

    def write(self, data):
        self.output += data

    async def next(self, kind):
        async with asyncio.timeout(30):
            while not isinstance(report := await self.reports.get(), kind):
                pass
        return report


def launch(runner, script, name="a"):
    runner.launch(
        SimpleNamespace(
            name=name, process=Script(Text(script)), env={}, pod=PodSettings(), secrets=(), wants_result=True
        )
    )


@pytest.fixture
def observer():
    return Observer()


@pytest.fixture
async def runner(tmp_path, observer, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runner = ProcessRunner(tmp_path, lambda launch, data: None)
    await runner.recover(observer, [])
    return runner


async def end_of(runner, script):
    await runner.recover(observer := Observer(), [])
    launch(runner, script)
    return await observer.next(Ended)


@pytest.mark.asyncio
@pytest.mark.parametrize("make", ["mkfifo", "mkdir"])
async def test_only_a_regular_file_holds_a_result(tmp_path, make):
    runner = ProcessRunner(tmp_path, lambda launch, data: None)
    ended = await end_of(runner, f'{make} "$TRADEWIND_OUTPUT" && echo last')
    assert (ended.exit_code, ended.output.last_line) == (0, True)
    runner.release("a")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.asyncio
async def test_an_unexpected_error_still_ends_the_attempt(tmp_path):
    ended = await end_of(ProcessRunner(tmp_path, Mock(side_effect=RuntimeError)), "true")
    assert ended.termination is Termination.REFUSED
    assert "RuntimeError" in ended.message


async def test_a_task_waits_while_its_log_has_no_room(runner, observer, tmp_path):
    observer.has_room.clear()
    launch(runner, "seq 500000; touch printed")
    await observer.asked_for_room.wait()
    assert (observer.output, (tmp_path / "printed").exists()) == (b"", False)
    observer.has_room.set()
    assert (await observer.next(Ended)).output.text == "500000"
    assert observer.output.split() == [b"%d" % number for number in range(1, 500_001)]


async def test_output_that_waits_for_room_outlasts_its_process(runner, observer, monkeypatch):
    monkeypatch.setattr("tradewind.local.processes._STRAY_OUTPUT_SECONDS", 0)
    observer.has_room.clear()
    launch(runner, "echo first; echo last")
    for _ in ("to copy", "after the exit"):
        await observer.asked_for_room.wait()
        observer.asked_for_room.clear()
    observer.has_room.set()
    assert ((await observer.next(Ended)).output.text, observer.output) == ("last", b"first\nlast\n")


@pytest.mark.parametrize(
    ("owner", "call", "error", "short_of"),
    [
        (subprocess, "Popen", OSError(errno.EAGAIN, ""), "processes"),
        (subprocess, "Popen", OSError(errno.ENOMEM, ""), "memory"),
        (subprocess, "Popen", OSError(errno.ENFILE, ""), "open files"),
        (threading.Thread, "start", RuntimeError("can't start new thread"), "processes"),
    ],
)
async def test_tasks_wait_out_a_shortage_and_run_once(runner, observer, tmp_path, owner, call, error, short_of):
    launch(runner, "until [ -e go ]; do sleep 0.05; done", "holder")
    await observer.next(Started)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(owner, call, Mock(side_effect=error))
        for name in "abc":
            launch(runner, f"echo {name} >> ran", name)
            waiting = await observer.next(Waiting)
            assert (waiting.name, waiting.blameless, short_of in waiting.message) == (name, True, True)
        runner.stop("b")
        stopped = await observer.next(Ended)
        assert (stopped.name, stopped.termination, stopped.started_at) == ("b", Termination.DISRUPTED, None)
    (tmp_path / "go").touch()
    assert [(await observer.next(Ended)).exit_code for _ in range(3)] == [0] * 3
    assert sorted((tmp_path / "ran").read_text().split()) == ["a", "c"]


async def test_a_program_that_does_not_exist_is_no_shortage(runner, observer):
    command = [Text("/no/such/program")]
    runner.launch(SimpleNamespace(name="a", process=Command(command, ()), env={}, pod=PodSettings(), secrets=()))
    ended = await observer.next(Ended)
    assert (ended.termination, "No such file" in ended.message) == (Termination.REFUSED, True)


async def test_a_task_is_not_left_waiting_when_its_output_cannot_be_shown(tmp_path):
    def echo(launch, data):
        if data:
            raise BrokenPipeError

    ended = await end_of(ProcessRunner(tmp_path, echo), "seq 100000")
    assert (ended.exit_code, ended.output.text) == (0, "100000")
