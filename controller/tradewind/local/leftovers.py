"""Ends the processes of attempts whose engine was killed before it could stop them."""

import contextlib
import os
import signal
import time
from collections.abc import Set

import psutil

_POLL_SECONDS = 0.05


def end(variable: str, values: Set[str], grace: float) -> None:
    """A process id may have been reused, so a group is known by a member that has one of `values` in `variable`."""
    groups = _groups(variable, values)
    for number in (signal.SIGTERM, signal.SIGKILL):
        for group in groups:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(group, number)
        deadline = time.monotonic() + grace
        while groups and (left := _groups(variable, values)) and time.monotonic() < deadline:
            groups |= left
            time.sleep(_POLL_SECONDS)


def _groups(variable: str, values: Set[str]) -> set[int]:
    groups = set()
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error, OSError):
            if process.uids().real == os.getuid() and process.environ().get(variable) in values:
                groups.add(os.getpgid(process.pid))
    return groups - {os.getpgrp()}
