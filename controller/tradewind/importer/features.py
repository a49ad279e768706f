"""Airflow's features that Tradewind lacks and that a DAG can do without, each with what to do instead."""

FEATURES = {
    "access_control": "put the DAG in a namespace that only those people may use",
    "allowed_run_types": "limit who may trigger it with RBAC",
    "deadline": "give the last tasks an sla",
    "executor_config": "set what it holds in the task's pod",
    "fail_fast": "let the other tasks finish",
    "mapped_group_skips": "do the group's steps in one mapped task, or accept that one skip skips every instance",
    "max_consecutive_failed_dag_runs": "pause the DAG from an onFailure action",
    "on_skipped_callback": "call it from a task that follows",
    "pasted_code": "write the command in the script, or accept that the value is plain words and may name any program",
    "queue": "choose nodes with pod.nodeSelector",
    "run_as_user": "give the user's number as runAsUser",
    "schedule": "write a schedule that Tradewind has, or trigger the DAG",
    "wait_for_past_depends_before_skipping": "let the task be skipped at once",
    "watchers": "have the sender run `tradewind datasets emit`",
}
