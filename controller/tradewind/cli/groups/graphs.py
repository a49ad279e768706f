"""The commands that print graphs: as DOT, as an indented tree, or as a table of edges."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated

import typer

from tradewind.cli import offline
from tradewind.cli.failures import BadInput
from tradewind.cli.files import STANDARD_STREAM, write
from tradewind.cli.options import DagId, Output
from tradewind.cli.output import Format, emit, eprint, harmless, show
from tradewind.cli.remote.api import Json, path
from tradewind.cli.target import connect, namespace_in_files

DEEPEST_INDENT = 40

Save = Annotated[Path | None, typer.Option("--save", "-s", help="Write DOT to this .dot file, or to - for a pipe.")]


def show_dag(
    ctx: typer.Context,
    dag_id: DagId,
    save: Save = None,
    files: Annotated[list[Path] | None, offline.FILES] = None,
    output: Annotated[Format | None, typer.Option("--output", "-o", help="Print the edges instead.")] = None,
) -> None:
    """Print a DAG's graph in Graphviz's DOT."""
    _check_one_form(save, output)
    tasks = (
        offline.tasks_of(files, dag_id, namespace_in_files(ctx))
        if files
        else connect(ctx).items(path("dags", dag_id, "tasks"))
    )
    edges = [(task["task_id"], later) for task in tasks for later in task["downstream_task_ids"]]
    if output:
        emit([{"upstream_task_id": first, "downstream_task_id": second} for first, second in edges], output)
        return
    groups: dict[str | None, list[str]] = {}
    for task in tasks:
        groups.setdefault(task["group"], []).append(_quoted(task["task_id"]))
    statements = groups.pop(None, []) + [
        f"subgraph {_quoted(f'cluster_{name}')} {{ label={_quoted(str(name))}; {'; '.join(members)} }}"
        for name, members in groups.items()
    ]
    _write_dot(dag_id, [*statements, *(_edge(*edge) for edge in edges)], save or STANDARD_STREAM)


def dependencies(ctx: typer.Context, save: Save = None, output: Output = Format.TABLE) -> None:
    """List the links between DAGs: datasets, triggers and waits."""
    _check_one_form(save, output)
    links = connect(ctx).items("dependencies")
    if save:
        edges = (
            _edge(each["upstream_dag_id"], each["downstream_dag_id"], each["uri"] or each["kind"]) for each in links
        )
        _write_dot("dependencies", edges, save)
    else:
        columns = "upstream_dag_id upstream_task_id? kind downstream_dag_id downstream_task_id? uri?"
        show(links, columns, output, "no DAG depends on another")


def dataset_graph(ctx: typer.Context, save: Save = None, output: Output = Format.TABLE) -> None:
    """List which DAGs produce and consume each dataset."""
    _check_one_form(save, output)
    links = connect(ctx).items("dataset-graph")
    if not save:
        show(links, "uri role dag_id task_id", output, "no DAG uses a dataset")
        return
    statements = []
    for each in links:
        dataset = f"dataset {each['uri']}"  # a DAG may have the same name, but never a space in it
        statements.append(f"{_quoted(dataset)} [shape=cylinder, label={_quoted(each['uri'])}]")
        statements.append(
            _edge(*((each["dag_id"], dataset) if each["role"] == "producer" else (dataset, each["dag_id"])))
        )
    _write_dot("datasets", statements, save)


def tree(tasks: list[Json]) -> Iterator[str]:
    """What follows a task is shown once, since repeating it under every parent takes exponential room."""
    following = {task["task_id"]: sorted(task["downstream_task_ids"], reverse=True) for task in tasks}
    pending = sorted(((task["task_id"], 0) for task in tasks if not task["upstream_task_ids"]), reverse=True)
    shown = set()
    while pending:
        task_id, depth = pending.pop()
        repeated = task_id in shown and following[task_id]
        yield "    " * min(depth, DEEPEST_INDENT) + task_id + (" (see above)" if repeated else "")
        if not repeated:
            shown.add(task_id)
            pending += [(later, depth + 1) for later in following[task_id]]


def _check_one_form(save: Path | None, output: Format | None) -> None:
    if save and output not in (None, Format.TABLE):
        raise BadInput("--output has no effect with --save, which writes DOT; keep one")


def _write_dot(name: str, statements: Iterable[str], file: Path) -> None:
    if file != STANDARD_STREAM and file.suffix.lower() not in (".dot", ".gv"):
        raise BadInput(
            f"--save: only DOT is written; save a .dot file, and draw it with `dot -T{file.suffix[1:] or 'png'}`"
        )
    lines = ["rankdir=LR", "node [shape=box, style=rounded]", *dict.fromkeys(statements)]
    write(file, "".join((f"digraph {_quoted(name)} {{\n", *(f"  {line}\n" for line in lines), "}\n")))
    if file != STANDARD_STREAM:
        eprint(f"saved {file}")


def _edge(first: str, second: str, label: str = "") -> str:
    return f"{_quoted(first)} -> {_quoted(second)}" + (f" [label={_quoted(label)}]" if label else "")


def _quoted(text: str) -> str:
    return '"' + harmless(text).replace("\\", "\\\\").replace('"', '\\"') + '"'
