import subprocess
import sys

import pytest

from tradewind.sdk import TaskApiError, Variable


def test_importing_the_sdk_loads_nothing_slow():
    code = "import sys, tradewind.sdk.main; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "tradewind.sdk.client" in loaded
    assert not {"typing", "dataclasses", "inspect", "logging", "http", "ssl", "asyncio", "traceback"} & set(loaded)


def test_outside_a_task_the_sdk_says_how_to_run_one():
    with pytest.raises(TaskApiError, match="only in a `python` task"):
        Variable.get("key", "default")
