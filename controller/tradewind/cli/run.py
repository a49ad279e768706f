"""`tradewind run`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tradewind.cli.offline import load_or_fail
from tradewind.cli.options import AirflowPython, AirflowVariables, Conf, PartitionKey, conf_of
from tradewind.cli.output import Format, emit, eprint, fail

if TYPE_CHECKING:
    from tradewind.engine.one_off import Summary, Trigger
    from tradewind.local.files import Document, Loaded


def run(
    paths: Annotated[list[Path], typer.Argument(help="Files or folders of resources, or of Airflow's DAGs.")],
    dags: Annotated[
        list[str] | None,
        typer.Option("--dag", help="A DAG to trigger. Default: each that no dataset or triggerDag starts."),
    ] = None,
    date: Annotated[
        str | None, typer.Option("--exec-date", "-e", help="The logical date; UTC if it has no offset. Default: now.")
    ] = None,
    conf: Conf = None,
    partition_key: PartitionKey = None,
    output: Annotated[Format, typer.Option("--output", "-o", help="How to print the summary.")] = Format.TABLE,
    isolate: Annotated[
        bool, typer.Option("--isolate", help="Start each task in a new folder, as it would on a cluster.")
    ] = False,
    python: AirflowPython = None,
    assignments: AirflowVariables = None,
) -> None:
    """Run DAGs once with no cluster, and follow what they start. Exits 0 if all succeed, 1 if not, 2 on bad input."""
    import asyncio

    from tradewind.cli.progress import LiveProgress
    from tradewind.definition.problems import Invalid
    from tradewind.local.admitted import loop_errors
    from tradewind.local.one_off import run_once

    loaded = _load(paths, dags or [], python, assignments or [])
    if loops := loop_errors(loaded):
        fail(loops)
    triggers = _triggers(loaded, dags or [], _overrides(date, conf, partition_key))
    try:
        with LiveProgress() as progress:
            summary = asyncio.run(run_once(loaded, triggers, progress.changed, progress.output, isolate=isolate))
    except Invalid as invalid:
        fail(str(problem).removeprefix("spec.") for problem in invalid.problems)
    _print(summary, output)
    if summary.interrupted_by:
        eprint("interrupted; the running tasks were stopped")
        raise typer.Exit(128 + summary.interrupted_by)
    raise typer.Exit(0 if all(each["state"] == "success" for each in summary.runs) else 1)


def _load(paths: list[Path], wanted: list[str], python: str | None, assignments: list[str]) -> Loaded:
    """A folder is Airflow's if it has Python files and no YAML or JSON."""
    from tradewind.local.files import files_at

    def is_airflows(path: Path) -> bool:
        if not path.is_dir():
            return path.suffix in (".py", ".zip")
        return any(path.glob("*.py")) and not any(files_at(path))

    if files := list(filter(is_airflows, paths)):
        from tradewind.cli.importing.projects import load_for_a_run

        return load_for_a_run(files, [path for path in paths if path not in files], wanted, python, assignments)
    if assignments:
        fail(["--var: is for Airflow's DAG files; put a Variable among the resources"])
    return load_or_fail(paths)


def _overrides(date: str | None, conf: str | None, partition_key: str | None) -> dict[str, Any]:
    """Checked as a DAGRun's would be."""
    from tradewind.definition.parse import parse_spec
    from tradewind.definition.problems import Invalid

    try:
        given = {"logicalDate": date, "partitionKey": partition_key, "conf": conf_of(conf)}
        spec = parse_spec("DAGRun", {"dagId": "any"} | {name: it for name, it in given.items() if it is not None})
    except Invalid as invalid:
        flags = {"logicalDate": "--exec-date", "partitionKey": "--partition-key", "conf": "--conf"}
        fail(f"{flags[str(problem.path[1])]}: {problem.message}; {problem.fix}" for problem in invalid.problems)
    return {name: getattr(spec, name) for name in spec.model_fields_set - {"dag_id"}}


def _triggers(loaded: Loaded, wanted: list[str], overrides: dict[str, Any]) -> list[Trigger]:
    """A DAG that has DAGRuns in the files runs as they say."""
    from tradewind.definition.runs import run_id_of
    from tradewind.engine.one_off import Trigger

    asked: dict[tuple[str, str], dict[str, dict[str, Any]]] = {}
    for each in loaded.documents:
        if each.kind == "DAGRun":
            settings = {name: getattr(each.value, name) for name in ("logical_date", "partition_key", "conf")}
            asked.setdefault((each.namespace, each.value.dag_id), {})[run_id_of(each.name, each.value.run_id)] = (
                settings
            )
    triggers = []
    for document in _chosen(loaded, wanted, set(asked)):
        ident = (document.namespace, document.value.dag_id)
        runs = asked.get(ident, {})
        triggers += [Trigger(*ident, run_id, **settings | overrides) for run_id, settings in runs.items()]
        triggers += [] if runs else [Trigger(*ident, **overrides)]
    return triggers


def _chosen(loaded: Loaded, wanted: list[str], asked: set[tuple[str, str]]) -> list[Document]:
    from tradewind.definition.links import dag_links

    dags = [each for each in loaded.documents if each.kind == "DAG"]
    ids = ", ".join(each.value.dag_id for each in dags[:20])
    if not dags:
        fail(["there is no DAG in these files"])
    if unknown := set(wanted) - {name for each in dags for name in (each.name, each.value.dag_id)}:
        fail([f"--dag: there is no DAG {', '.join(sorted(unknown))}; name one of {ids}"])
    if wanted:
        return [each for each in dags if each.name in wanted or each.value.dag_id in wanted]
    links = ((each, link) for each in dags for link in dag_links(each.value) if link.kind == "triggers")
    started = {(each.namespace, link.dag_id) for each, link in links if link.dag_id != each.value.dag_id}
    started |= {(each.namespace, each.value.dag_id) for each in dags if each.value.datasets}
    roots = [each for each in dags if (each.namespace, each.value.dag_id) not in started - asked]
    return roots or fail([f"every DAG here is started by a dataset or by another DAG; trigger one with --dag: {ids}"])


def _print(summary: Summary, output: Format) -> None:
    for warning in dict.fromkeys(summary.warnings):
        eprint(f"warning: {warning}")
    if output.is_structured:
        emit({"runs": summary.runs, "sla_misses": summary.sla_misses}, output)
        return
    missed = {tuple(miss.values()) for miss in summary.sla_misses}
    rows = [
        {
            "dag": run["dag_id"],
            "task": task["task_id"] + (f"[{task['map_index']}]" if task["map_index"] >= 0 else ""),
            "state": task["state"],
            "tries": task["try_number"],
            "result": task["result"],
            "note": task["reason"]
            or ("missed its SLA" if (run["dag_id"], run["run_id"], task["task_id"]) in missed else ""),
        }
        for run in summary.runs
        for task in (*run["tasks"], *run.get("actions", ()))
    ]
    emit(rows, output)
