"""What an `airflow` task takes from its resource, and what it says when it cannot find its operator."""

import sys

from tests.airflow_runner.support import Ran
from tests.engine.command import write_dag
from tests.importer.support import source


def test_the_params_of_an_edited_resource_win_over_the_files(run):
    tasks = "PythonOperator(task_id='t', python_callable=lambda *args: args, op_args=[region, '{{ params.region }}'])"
    region = "from airflow.{}.param import DagParam".format("models" if run.major == 2 else "sdk.definitions")
    text = source(run.major, f"region = DagParam(dag, 'region', 'us')\n{tasks}", before=region)
    (run.folder / "d.py").write_text(text.replace("schedule=None):", "schedule=None) as dag:"))
    env = f"{{AIRFLOW__CORE__DAGS_FOLDER: ., AIRFLOW_PYTHON: {run.python}}}"
    spec = f"{{params: {{region: eu}}, tasks: [{{id: t, airflow: {{file: d.py, dagId: d, taskId: t}}, env: {env}}}]}}"
    assert Ran(run.tradewind("run", write_dag(run.folder, spec), *run.usual)).results == {"t": ["eu", "eu"]}


def test_each_thing_that_is_missing_is_named_with_its_fix(run):
    (run.folder / "d.py").write_text(source(run.major, "EmptyOperator(task_id='other')"))
    (run.folder / "broken.py").write_text("import airflow\nimport no_such_library\n")
    file = write_dag(
        run.folder,
        f"""
        defaultArgs: {{env: {{AIRFLOW__CORE__DAGS_FOLDER: ., AIRFLOW_PYTHON: {run.python}}}}}
        tasks:
          - {{id: task, airflow: {{file: d.py, dagId: d, taskId: gone}}}}
          - {{id: file, airflow: {{file: gone.py, dagId: d, taskId: t}}}}
          - {{id: library, airflow: {{file: broken.py, dagId: d, taskId: t}}}}
          - {{id: airflow, airflow: {{file: d.py, dagId: d, taskId: t}}, env: {{AIRFLOW_PYTHON: {sys.executable}}}}}
        """,
    )
    reasons = Ran(run.tradewind("run", file, *run.usual)).reasons
    assert reasons["task"].startswith("d.py no longer has the task gone; import it again")
    assert "has no gone.py; put it there" in reasons["file"]
    assert reasons["library"].endswith("No module named 'no_such_library' (at broken.py:2)")
    assert "has no Airflow; give the task an `image`" in reasons["airflow"]
