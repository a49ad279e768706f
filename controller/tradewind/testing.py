"""Runs a DAG in a test, on the real engine, with chosen tasks replaced by results."""

import asyncio
import inspect
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from tradewind.definition.problems import Invalid
from tradewind.engine.one_off import Trigger
from tradewind.engine.runner import Launch
from tradewind.local import admitted
from tradewind.local.files import Loaded, load, of_python
from tradewind.local.one_off import Options, run_once
from tradewind.local.python_files import Project, document_of
from tradewind.sdk.authoring import files, graph
from tradewind.sdk.authoring.describing import described


@dataclass(frozen=True, slots=True)
class DagRun:
    """Each map is by task id. For a task that has fanned out, it holds a list."""

    state: str
    reason: str | None
    states: dict[str, Any]
    results: dict[str, Any]
    reasons: dict[str, Any]


def run_dag(
    dag: graph.DAG | Callable[..., graph.DAG] | str | Path,
    *,
    results: Mapping[str, Any] | None = None,
    conf: Mapping[str, Any] | None = None,
    logical_date: datetime | str | None = None,
    dag_id: str | None = None,
    resources: Sequence[str | Path] = (),
) -> DagRun:
    """`dag` is a DAG, its `@dag` function, or a file. `resources` are files of Variables and the like.

    Tasks run as processes of this Python, and their output is printed. Raises `ValueError` if the DAG is not valid.
    """
    is_file = isinstance(dag, str | Path)
    loaded = load([*map(Path, resources), *([Path(str(dag))] if is_file else ())], project=Project(sys.executable))
    if not isinstance(dag, str | Path):
        made = dag if isinstance(dag, graph.DAG) else _made_by(dag, dag_id)
        own, dag_id = (
            of_python(Path(made.file), [document_of(described(made, made.file), Path(made.file))]),
            made.dag_id,
        )
        loaded = Loaded(loaded.documents + own.documents, loaded.errors + own.errors)
    if (loaded := admitted.admit(loaded)).errors:
        raise ValueError("\n".join(map(str, loaded.errors)))
    dags = [each for each in loaded.documents if each.kind == "DAG" and dag_id in (None, each.value.dag_id)]
    if len(dags) != 1:
        raise ValueError(f"{len(dags)} DAGs match; name one with dag_id")
    date = datetime.fromisoformat(logical_date) if isinstance(logical_date, str) else logical_date
    date = date and date.replace(tzinfo=date.tzinfo or UTC)
    trigger = Trigger(dags[0].namespace, dags[0].value.dag_id, logical_date=date, conf=conf or {})
    try:
        summary = asyncio.run(
            run_once(loaded, [trigger], lambda _: None, _echo, Options(results=results or {}, loads_results=True))
        )
    except Invalid as invalid:
        raise ValueError(str(invalid)) from None
    if summary.interrupted_by:
        raise KeyboardInterrupt
    run = summary.runs[0]
    return DagRun(
        run["state"], run["reason"], *(_by_task(run["tasks"], name) for name in ("state", "result", "reason"))
    )


def _made_by(function: Callable[..., graph.DAG], dag_id: str | None) -> graph.DAG:
    """The one that its file makes, since that is where tasks look for their functions."""
    file, place = inspect.getfile(inspect.unwrap(function)), getattr(function, "place", None)
    found = [each for each in files.load(Path(file)) if each.place == place and dag_id in (None, each.dag_id)]
    if not found:
        raise ValueError(f"{file} makes no such DAG; call {function.__name__}() at the end of that file")
    return found[-1]


def _echo(launch: Launch, data: bytes) -> None:
    sys.stdout.write(data.decode(errors="replace"))


def _by_task(rows: Sequence[Mapping[str, Any]], name: str) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for row in rows:
        if row["map_index"] < 0:
            values[row["task_id"]] = row[name]
        else:
            values.setdefault(row["task_id"], []).append(row[name])
    return values
