"""Live progress on standard error: a line for each change and for each line of output, over a bar on a terminal."""

import sys
import time
from typing import Self

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, SpinnerColumn, TaskID, TextColumn, TimeElapsedColumn
from rich.text import Text

from tradewind.cli.output import STATE_COLOURS
from tradewind.engine.runner import Launch
from tradewind.engine.status.transitions import Transition
from tradewind.scheduling.states import RunState

_LONGEST_LINE = 16 * 1024


class LiveProgress:
    def __init__(self) -> None:
        self._console = Console(stderr=True, soft_wrap=True)
        name = TextColumn("{task.description}", markup=False)
        columns = (SpinnerColumn(), name, BarColumn(), MofNCompleteColumn(), TimeElapsedColumn())
        self._bars = Progress(*columns, console=self._console, transient=True, disable=not self._console.is_terminal)
        self._bar_of: dict[int, TaskID] = {}
        self._unfinished_lines: dict[str, bytes] = {}

    def __enter__(self) -> Self:
        self._bars.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._bars.stop()

    def changed(self, change: Transition) -> None:
        subject = change.dag_id if change.task is None else f"{change.dag_id}.{change.task.lstrip(':')}"
        retry = f"; next try at {change.retry_at.astimezone():%H:%M:%S}" if change.retry_at else ""
        if change.task is None and change.run in self._bar_of:
            self._bars.remove_task(self._bar_of.pop(change.run))
        if change.task is None and change.state == RunState.RUNNING:
            self._bar_of[change.run] = self._bars.add_task(change.dag_id, total=change.task_count)
        elif change.run in self._bar_of:
            self._bars.advance(self._bar_of[change.run], change.tasks_done)
        self._report(subject, change.state, change.detail + retry)

    def output(self, launch: Launch, data: bytes) -> None:
        pending = self._unfinished_lines.pop(launch.name, b"") + data
        lines, _, rest = pending.rpartition(b"\n")
        if data and len(rest) < _LONGEST_LINE:
            self._unfinished_lines[launch.name] = rest
        else:
            lines = pending.removesuffix(b"\n")
        if lines:
            prefix = f"         {launch.dag_id}.{launch.task_id.lstrip(':')} | "
            self._print((prefix + lines.decode(errors="replace").replace("\n", f"\n{prefix}"), "dim"))

    def _report(self, subject: str, state: str, detail: str) -> None:
        parts = [
            (time.strftime("%H:%M:%S "), "dim"),
            (subject, "bold"),
            (f" {state}", STATE_COLOURS.get(state, "yellow")),
        ]
        self._print(*parts, (f": {detail}" if detail else "", ""))

    def _print(self, *parts: tuple[str, str]) -> None:
        if self._console.is_terminal:
            self._console.print(Text.assemble(*parts))
        else:
            sys.stderr.write("".join(text for text, _ in parts) + "\n")
