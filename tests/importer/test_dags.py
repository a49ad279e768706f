"""A DAG's own fields, and the shape of the output."""

import pytest

from tests.importer.support import kept, source

STEP = "EmptyOperator(task_id='t')"


def fields(outcome):
    return {name: value for name, value in outcome.spec.items() if name != "tasks"}


def test_what_has_no_effect_in_airflow_either_is_left_out(imported):
    outcome = imported(
        """
        BashOperator(task_id="t", bash_command="yes", trigger_rule="all_done", max_retry_delay=timedelta(hours=1))
        EmptyOperator(task_id="u", retries=2, retry_delay=timedelta(minutes=2))
        """,
        """schedule=None, catchup=True, default_args={"retry_delay": timedelta(minutes=1)}""",
    )
    assert (fields(outcome), outcome.tasks) == (
        {"defaultArgs": {"scratchDir": True}},
        {"t": {"bash": "yes"}, "u": {"empty": {}}},
    )


def test_the_output_is_short_and_keeps_default_args_together(imported):
    outcome = imported(
        """
        load = BashOperator(task_id="load", bash_command='''
            echo one
            echo "{{ ds }}"
        ''', retries=0, outlets=[Dataset("s3://lake/sales")])
        BashOperator(task_id="extract", bash_command="yes", execution_timeout=timedelta(seconds=90)) >> load
        """,
        """schedule="0 7 * * *", start_date=pendulum.datetime(2024, 1, 1, tz="Asia/Seoul"), catchup=False,
        dagrun_timeout=timedelta(hours=1), max_active_runs=1, tags=["1e3"],
        default_args={"owner": "sales", "retries": 2, "retry_delay": timedelta(minutes=5), "pool": "db"}""",
    )
    timetable = "  timetable: trigger\n" * (imported.major == 3)
    assert outcome.yaml == (
        f"""\
# Imported by `tradewind import` from d.py
apiVersion: tradewind.dev/v1alpha1
kind: DAG
metadata:
  name: d
spec:
  owner: sales
  tags: ["1e3"]
  schedule: "0 7 * * *"
{timetable}  timezone: Asia/Seoul
  startDate: '2024-01-01'
  maxActiveRuns: 1
  dagrunTimeout: 1h
  defaultArgs:
    retries: 2
    pool: db
    scratchDir: true
  tasks:
  - id: extract
    bash: "yes"
    executionTimeout: 1m30s
  - id: load
    dependsOn: [extract]
    bash: |
      echo one
      echo "{{{{ ds }}}}"
    outlets: ['s3://lake/sales']
    retries: 0
"""
    )


def test_each_version_keeps_its_own_defaults(imported):
    two = {"schedule": "@every 1d", "startDate": "2024-01-01", "catchup": True, "pausedUponCreation": True}
    assert fields(imported(STEP, "")) == {2: two, 3: {}}[imported.major]
    daily = fields(imported("EmptyOperator(task_id='t', depends_on_past=True)", "schedule='@daily'"))
    assert (daily["schedule"], daily.get("timetable")) == ("@daily", {2: None, 3: "trigger"}[imported.major])


def test_a_dag_that_would_run_its_history_again_begins_paused_unless_it_says_otherwise(imported):
    outcome = imported(STEP, "schedule='@daily', catchup=True")
    assert outcome.spec["pausedUponCreation"]
    assert "# Note: it begins paused" in outcome.yaml
    outcome = imported(STEP, "schedule='@daily', catchup=True, is_paused_upon_creation=False")
    assert "pausedUponCreation" not in outcome.spec
    assert "may have run already" in outcome.notes


def test_dates_in_default_args_bound_the_schedule_and_a_tasks_own_stay_with_it(imported):
    outcome = imported(
        "EmptyOperator(task_id='a'); EmptyOperator(task_id='b', start_date=datetime(2024, 3, 1, 6))",
        """schedule=timedelta(minutes=90), catchup=False,
        default_args={"start_date": datetime(2024, 2, 1), "end_date": datetime(2025, 1, 1)}""",
    )
    assert fields(outcome).items() >= {"schedule": "@every 1h30m", "startDate": "2024-02-01"}.items()
    assert outcome.spec["endDate"] == "2025-01-01"
    assert outcome.tasks == {"a": {"empty": {}}, "b": {"empty": {}, "startDate": "2024-03-01T06:00:00"}}


def test_a_start_date_from_the_clock_is_noted(imported):
    outcome = imported(STEP, "schedule='@daily', start_date=when", "when = datetime.now() - timedelta(days=1)")
    assert "its start_date depends on when the file is loaded" in outcome.notes


def test_dataset_conditions(imported):
    before = "a, b, c = (Dataset(f's3://x/{name}') for name in 'abc')"
    assert imported(STEP, "schedule=[a, b]", before).spec["datasets"] == {"all": ["s3://x/a", "s3://x/b"]}
    imported.needs((2, 9))
    assert imported(STEP, "schedule=a | (b & c)", before).spec["datasets"] == {
        "expression": "s3://x/a | (s3://x/b & s3://x/c)"
    }
    each = {"runs": "each"} if imported.major == 3 else {}  # its default since 3.4
    assert imported(STEP, "schedule=a | b", before).spec["datasets"] == {"any": ["s3://x/a", "s3://x/b"]} | each


def test_params_keep_their_checks_and_a_task_only_its_own(imported):
    imported.needs((2, 7))  # for a param with no default
    outcome = imported(
        "EmptyOperator(task_id='t', params={'table': 'orders'})",
        "schedule=None, params={'n': Param(2, type='integer', minimum=1), 'who': Param(type='string'), 'x': [1]}",
    )
    assert fields(outcome) == {
        "params": {"n": 2, "x": [1]},
        "paramsSchema": {
            "properties": {"n": {"type": "integer", "minimum": 1}, "who": {"type": "string"}},
            "required": ["who"],
        },
    }
    assert outcome.task["params"] == {"table": "orders"}


def test_slas_and_callbacks_of_a_dag(imported):
    outcome = imported(
        "EmptyOperator(task_id='a'); EmptyOperator(task_id='b', sla=timedelta(minutes=1))",
        """schedule=None, on_failure_callback=print, sla_miss_callback=print,
        default_args={"sla": timedelta(seconds=70), "email": "a@example.com"}""",
    )
    call = {"file": "d.py", "dagId": "d"}
    assert outcome.spec["onFailure"] == [{"airflow": call | {"callback": "on_failure_callback"}}]
    if imported.major == 2:  # Airflow 3 ignores them
        assert outcome.spec["onSlaMiss"] == [{"airflow": call | {"callback": "sla_miss_callback"}}]
        assert outcome.spec["defaultArgs"] == {"sla": "1m10s", "email": ["a@example.com"]}
        assert outcome.tasks == {"a": {"empty": {}}, "b": {"empty": {}, "sla": "1m"}}


def test_groups_keep_their_tasks_ids(imported):
    outcome = imported("""
        with TaskGroup("load") as load, TaskGroup("eu", prefix_group_id=False):
            EmptyOperator(task_id="rows")
        load >> EmptyOperator(task_id="end", trigger_rule="all_done")
    """)
    assert outcome.tasks == {
        "rows": {"group": "load.eu", "empty": {}},
        "end": {"dependsOn": ["rows"], "empty": {}, "triggerRule": "all_done"},
    }


def test_setup_and_teardown(imported):
    imported.needs((2, 7))
    outcome = imported("""
        up, work, down = (EmptyOperator(task_id=name) for name in ("up", "work", "down"))
        up >> work >> down.as_teardown(setups=up, on_failure_fail_dagrun=True)
    """)
    assert outcome.tasks["up"] == {"setup": True, "empty": {}}
    assert outcome.tasks["down"] == {
        "dependsOn": ["up", "work"],
        "teardown": {"onFailureFailDagrun": True},
        "empty": {},
    }


def test_python_stays_with_airflow_and_its_results_make_dependencies_and_fan_outs(imported):
    outcome = imported("""
        names = task(lambda: ["a"], task_id="names")()
        task(lambda x, y: x, task_id="pairs").expand(x=names, y=[1, 2])
        task(lambda x: x, task_id="zipped").expand(x=names.zip(names.map(str)))
        task(lambda x: x, task_id="dates").expand(x=[datetime.min, datetime.max])
        BranchPythonOperator(task_id="branch", python_callable=print)
        stop = ShortCircuitOperator(task_id="stop", python_callable=print, ignore_downstream_trigger_rules=False)
        task.branch(lambda: None, task_id="decorated")()
        [stop, task.short_circuit(lambda: None, task_id="gate")()] >> EmptyOperator(task_id="after")
    """)
    pull = "ti.xcom_pull('names')"
    assert outcome.tasks == {
        "names": kept("names"),
        "pairs": {"dependsOn": ["names"], "expand": {"x": f"{{{{ {pull} | list }}}}", "y": [1, 2]}} | kept("pairs"),
        "zipped": {
            "dependsOn": ["names"],
            "expand": {"x": f"{{{{ range([{pull} | length, {pull} | length] | min) }}}}"},
        }
        | kept("zipped"),
        "dates": {"expand": {"x": "{{ range(2) }}"}} | kept("dates"),
        "branch": kept("branch") | {"branch": True},
        "stop": kept("stop") | {"shortCircuit": {"ignoreDownstreamTriggerRules": False}},
        "decorated": kept("decorated") | {"branch": True},
        "gate": kept("gate") | {"shortCircuit": True},
        "after": {"dependsOn": ["stop", "gate"], "empty": {}},
    }


def test_a_mapped_group_is_carried_over_unless_an_instance_might_be_skipped(imported):
    tasks = """
        @task_group
        def each(n):
            task(lambda x: x, task_id="b")(task(lambda x: x, task_id="a")(n))
        each.expand(n=[1, 2])
    """
    text = source(imported.major, tasks).replace("BranchPythonOperator, ", "")
    imported.write("d.py", text.replace(", ShortCircuitOperator", ""))
    assert [task["expand"] for task in imported.everything().tasks.values()] == [{"n": [1, 2]}] * 2
    assert "task each.b: mapped_group_skips cannot be carried over" in imported(tasks).errors


@pytest.mark.parametrize(
    ("tasks", "dag", "error"),
    [
        ("BashOperator(task_id='t', bash_command='x', run_as_user='etl')", "schedule=None", "t: run_as_user cannot"),
        (STEP, "schedule='@continuous', max_active_runs=1", "DAG d: schedule (ContinuousTimetable) cannot"),
        (STEP, "schedule='5-5 0 * * *'", "DAG d: schedule cannot be carried over: "),
        (
            "ExternalTaskSensor(task_id='t', external_dag_id='x', execution_date_fn=print)",
            "schedule=None",
            "task t: ExternalTaskSensor cannot be carried over, as it sets execution_date_fn",
        ),
    ],
)
def test_what_cannot_be_carried_over_is_an_error_with_its_place(imported, tasks, dag, error):
    outcome = imported(tasks, dag)
    assert outcome.errors.startswith("error: d.py, DAG d")
    assert (error in outcome.errors, outcome.specs) == (True, {})


def test_a_queue_is_a_worker_pool(imported):
    outcome = imported("BashOperator(task_id='t', bash_command='x', queue='High_Memory')")
    assert outcome.task["workerPool"] == "high-memory"
    assert "it waits for a WorkerPool named high-memory" in outcome.yaml


def test_a_feature_is_left_behind_only_when_asked_and_the_yaml_says_so(imported):
    outcome = imported("BashOperator(task_id='t', bash_command='x', queue='gpu')", without={"queue"})
    assert outcome.task == {"bash": "x"}
    assert "# Note on t: queue is left behind, as asked\n" in outcome.yaml


def test_no_two_dags_share_an_id_or_a_name(imported):
    text = source(imported.major, STEP)
    for name, dag_id in {"a.py": "x_y", "b.py": "x-y", "c.py": "x_y"}.items():
        imported.write(name, text.replace("DAG('d'", f"DAG('{dag_id}'"))
    outcome = imported.everything()
    assert outcome.errors == "error: c.py, DAG x_y: a.py has a DAG with this id too; rename one of them"
    names = [line.split()[1] for line in outcome.yaml.splitlines() if line.startswith("  name:")]
    assert (names[0][:4], len(names[0]), names[1]) == ("x-y-", 10, "x-y")
