import asyncio
from types import SimpleNamespace
from unittest.mock import AsyncMock, Mock

import pytest

from tradewind.definition.model import PodSettings
from tradewind.engine.runner import Ended, Ending
from tradewind.local.processes import ProcessRunner
from tradewind.templating.outputs import Text


async def end_of(runner, script):
    reports = asyncio.Queue()
    await runner.recover(Mock(report=reports.put_nowait, open_log=lambda name: Mock(close=AsyncMock())), [])
    runner.launch(
        SimpleNamespace(
            name="a", script=Text(script), env={}, pod=PodSettings(), secrets=(), wants_result=True, is_python=False
        )
    )
    async with asyncio.timeout(30):
        while not isinstance(report := await reports.get(), Ended):
            pass
    return report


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
    assert ended.ending is Ending.REFUSED
    assert "RuntimeError" in ended.message
