"""Writes a benchmark's DAG for Airflow, so that both engines get their work from one description."""

from collections.abc import Mapping
from typing import Any

_OPERATORS = {
    "empty": "airflow.providers.standard.operators.empty import EmptyOperator",
    "bash": "airflow.providers.standard.operators.bash import BashOperator",
    "python": "airflow.providers.standard.operators.python import PythonOperator",
    "pod": "airflow.providers.cncf.kubernetes.operators.pod import KubernetesPodOperator",
}


def source(dag_id: str, spec: Mapping[str, Any]) -> str:
    """The tasks must all be of one kind, and in order. `pod` holds the arguments of a KubernetesPodOperator."""
    [kind] = {key for task in spec["tasks"] for key in task if key in _OPERATORS}
    schedule = _assets(spec["datasets"]["all"]) if "datasets" in spec else None
    lines = [
        "from airflow.sdk import DAG, Asset",
        f"from {_OPERATORS[kind]} as Operator",
        f"dag = DAG({dag_id!r}, schedule={schedule}, max_active_tasks={spec.get('maxActiveTasks', 16)})",
    ]
    for task in spec["tasks"]:
        body = {"bash": {"bash_command": task[kind]}, "python": {}}.get(kind, task[kind])
        call = f"python_callable=lambda: exec({task[kind]['source']!r}, {{}}), " if kind == "python" else ""
        arguments = {"task_id": task["id"], "do_xcom_push": False, **body}
        lines.append(f"task = Operator(dag=dag, {call}outlets={_assets(task.get('outlets', []))}, **{arguments!r})")
        lines += (f"dag.get_task({upstream!r}) >> task" for upstream in task.get("dependsOn", []))
    return "\n".join(lines) + "\n"


def _assets(names: list[str]) -> str:
    return "[" + ", ".join(f"Asset({name!r})" for name in names) + "]"
