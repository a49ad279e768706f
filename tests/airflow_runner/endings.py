"""How an `airflow` task ends, and who is told."""

CALLBACKS = """
def noting(name):
    return lambda context: note(f"{name} {context['ti'].task_id} {context.get('exception') or ''}".strip())

callbacks = {f"on_{name}_callback": noting(name) for name in ("execute", "retry", "failure", "success")}
"""


def test_a_retry_is_the_engines_and_callbacks_follow_each_try(run):
    ran = run(
        """
        @task(retries=3, retry_delay=timedelta(0), **callbacks)
        def flaky(ti=None):
            ti.xcom_push(f"try {ti.try_number}", ti.max_tries)
            raise ValueError("not yet") if ti.try_number == 1 else AirflowFailException("never")

        flaky()
        """,
        before=CALLBACKS,
    )
    assert run.notes == ["execute flaky", "retry flaky not yet", "execute flaky", "failure flaky never"]
    assert (ran.reasons["flaky"], ran.tasks["flaky"]["results"]) == ("raised AirflowFailException: never", {"try 2": 3})


def test_a_callback_that_cannot_work_changes_no_state_and_stops_no_other(run):
    ran = run("""
        callbacks = [lambda context: Variable.set("stage", "x"), lambda context: note("told")]
        PythonOperator(task_id="fine", python_callable=lambda: 1, on_success_callback=callbacks)
    """)
    assert (ran.states, run.notes) == ({"fine": "success"}, ["told"])
    assert "belongs to the Variable resource stage" in ran.log


def test_a_timeout_counts_from_the_operators_start_and_kills_its_work(run):
    ran = run("""
        class Slow(BaseOperator):
            def execute(self, context):
                note("began")
                __import__("time").sleep(200)

            def on_kill(self):
                note("killed")

        Slow(task_id="slow", execution_timeout=timedelta(seconds=1))
    """)
    assert ran.reasons["slow"].startswith("raised AirflowTaskTimeout")
    assert run.notes == ["began", "killed"]


def test_a_task_that_is_told_to_stop_kills_its_work_and_does_not_succeed(run):
    ran = run("""
        class Stopped(BaseOperator):
            def execute(self, context):
                os.kill(os.getpid(), 15)

            def on_kill(self):
                note("killed")

        Stopped(task_id="stopped")
    """)
    assert (ran.states, run.notes) == ({"stopped": "failed"}, ["killed"])


def test_skips_follow_pythons_truth_and_any_operator_may_skip(run):
    mixin = "airflow.models.skipmixin" if run.major == 2 else "airflow.providers.standard.utils.skipmixin"
    arguments = "context['dag_run'], context['logical_date']" if run.major == 2 else "context['ti']"
    ran = run(f"""
        from airflow.exceptions import AirflowSkipException
        from {mixin} import SkipMixin

        class Picky(BaseOperator, SkipMixin):
            def execute(self, context):
                self.skip({arguments}, [self.dag.get_task("unwanted")])

        def give_up():
            raise AirflowSkipException("nothing to do")

        def empty(name, **options):
            return EmptyOperator(task_id=name, **options)

        ShortCircuitOperator(task_id="text", python_callable=lambda: "false") >> empty("after_text")
        zero = ShortCircuitOperator(task_id="zero", python_callable=lambda: 0)
        zero >> empty("a") >> empty("b", trigger_rule="all_done")
        Picky(task_id="picky") >> [empty("wanted"), empty("unwanted")]
        PythonOperator(task_id="idle", python_callable=give_up)
    """)
    skipped = {name for name, state in ran.states.items() if state != "success"}
    assert {ran.states[name] for name in skipped} == {"skipped"}
    assert (skipped, ran.reasons["idle"]) == ({"a", "b", "unwanted", "idle"}, "nothing to do")


def test_callbacks_of_a_native_task_and_of_the_dag_see_the_run(run):
    run(
        "BashOperator(task_id='broken', bash_command='exit 3 # {{ ds }}', on_failure_callback=[of_task])",
        dag="schedule=None, on_failure_callback=of_dag",
        before="""
        def of_task(context):
            note(f"task: {context['task'].bash_command}; {context['exception']}")

        def of_dag(context):
            run, ti = context["dag_run"], context["ti"]
            if hasattr(run, "get_task_instances"):
                states = {each.task_id: each.state for each in run.get_task_instances()}
            else:
                states = ti.get_task_states(dag_id="d", run_ids=[run.run_id])[run.run_id]
            note(f"dag: {context['reason']} {context['ds']} {states}")
        """,
    )
    assert sorted(run.notes) == [
        "dag: task_failure 2024-05-01 {'broken': 'failed'}",
        "task: exit 3 # 2024-05-01; exited with code 3",
    ]


def test_a_missed_sla_or_deadline_calls_its_callback(run):
    wait = "BashOperator(task_id='slow', bash_command='until test -e notes; do sleep 0.2; done', cwd='.'"
    if run.major == 2:
        callback = "lambda dag, task_list, blocking, slas, blocking_tis: note(f'{dag.dag_id} {slas[0].task_id}')"
        run(f"{wait}, sla=timedelta(seconds=1))", dag=f"schedule='@daily', sla_miss_callback={callback}")
    else:
        run.needs("3.1")
        (run.folder / "alerts.py").write_text(
            "async def late(what, context):\n    print(context['dag_run']['dag_id'], what, file=open('notes', 'w'))\n"
        )
        alert = (
            "DeadlineReference.DAGRUN_QUEUED_AT, timedelta(seconds=1), AsyncCallback('alerts.late', {'what': 'slow'})"
        )
        before = "from airflow.sdk.definitions.deadline import AsyncCallback, DeadlineAlert, DeadlineReference"
        run(f"{wait})", dag=f"schedule=None, deadline=DeadlineAlert({alert})", before=before)
    assert run.notes == ["d slow"]


def test_a_retry_policy_decides_and_task_state_outlives_a_try(run):
    run.needs("3.4")
    ran = run("""
        from airflow.sdk import ExceptionRetryPolicy, RetryAction, RetryRule

        rules = [RetryRule(OSError, RetryAction.RETRY, retry_delay=timedelta(0)), RetryRule(KeyError, RetryAction.FAIL)]

        @task(retries=5, retry_delay=timedelta(hours=1), retry_policy=ExceptionRetryPolicy(rules))
        def submit(task_state_store=None):
            if job := task_state_store.get("job"):
                raise KeyError(job)
            task_state_store.set("job", "j1")
            raise OSError

        submit()
    """)
    assert (ran.reasons["submit"], ran.tasks["submit"]["try_number"]) == ("raised KeyError: 'j1'", 2)
