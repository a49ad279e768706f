"""Runs a task through Airflow 3's own task runner."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from datetime import timedelta
from types import SimpleNamespace
from typing import Any
from uuid import uuid4

import structlog
from airflow import settings
from airflow.exceptions import AirflowRescheduleException, AirflowSkipException
from airflow.sdk.api.datamodels import _generated as models
from airflow.sdk.execution_time import task_runner

from tradewind.airflow_runner.airflow3 import assets
from tradewind.airflow_runner.airflow3.supervisor import Supervisor, serve_children
from tradewind.airflow_runner.callbacks import CALLBACKS, listed
from tradewind.airflow_runner.errors import logging_errors, needs_airflow
from tradewind.airflow_runner.execution import freeze
from tradewind.airflow_runner.job import Emitted, Job, Progress, now
from tradewind.sdk.client import Client


class Airflow3Job(Job):
    def __init__(self, client: Client) -> None:
        super().__init__(client)
        if not structlog.is_configured():  # Airflow 3.0: default tracebacks show locals, cut so masks miss them
            plain = structlog.dev.ConsoleRenderer(colors=False, exception_formatter=structlog.dev.plain_traceback)
            level = structlog.make_filtering_bound_logger(logging.INFO)
            structlog.configure(processors=[structlog.processors.add_log_level, plain], wrapper_class=level)
        self._log = structlog.get_logger(logger_name="task").bind()
        task_runner.SUPERVISOR_COMMS = supervisor = Supervisor(self)
        serve_children(supervisor)
        self._raised: BaseException | None = None
        self._watch_execution()

    def bind(self, task: Any, progress: Progress, run_state: str) -> None:
        if register := getattr(task_runner, "_register_deserialization_allowed_classes", None):
            register(self.dag, self._log)
        from_server = models.TIRunContext.model_construct(
            dag_run=self._dag_run(run_state),
            max_tries=self.max_tries,
            should_retry=self.has_tries_left,
            task_reschedule_count=self.xcoms.recall("pokes", 0),
            expanded_ti_count=len(self.progress([task.task_id])) if progress.map_index >= 0 else None,
        )
        if "upstream_map_indexes" in models.TIRunContext.model_fields:
            from_server.upstream_map_indexes = self._upstream_map_indexes(task, progress.map_index)
        self.ti = task_runner.RuntimeTaskInstance.model_construct(
            id=uuid4(),
            dag_version_id=uuid4(),
            dag_id=self.dag.dag_id,
            run_id=self.facts["run_id"],
            **progress._asdict() | {"state": progress.state and models.TaskInstanceState(progress.state)},
            task=task,
            bundle_instance=SimpleNamespace(name="dags-folder", path=settings.DAGS_FOLDER, version=None),
            max_tries=self.max_tries,
            _ti_context_from_server=from_server,
        )
        self.ti._ti_context_from_server = from_server
        self.context = self.ti.get_template_context()

    def execute(self, method: str | None, kwargs: dict[str, Any]) -> BaseException | None:
        from_server = self.ti._ti_context_from_server
        from_server.next_method, from_server.next_kwargs = method, method and freeze(kwargs)
        state, message, error = task_runner.run(self.ti, self.context, self._log)
        self.gave_up = state == "failed" and self.has_tries_left
        if (seconds := getattr(message, "retry_delay_seconds", None)) is not None:
            self.retry_at = now() + timedelta(seconds=seconds)
        if state == "up_for_reschedule":
            error = AirflowRescheduleException(message.reschedule_date)
        return None if state == "success" else error or self._raised or AirflowSkipException()

    def conclude(self, state: str, error: BaseException | None) -> None:
        self.ti.state, self.ti.end_date = models.TaskInstanceState(state), now()
        self.context["exception"] = error
        callbacks = listed(getattr(self.ti.task, CALLBACKS[state], None))
        setattr(self.ti.task, CALLBACKS[state], list(map(logging_errors, callbacks)))
        logging_errors(task_runner.finalize)(self.ti, self.ti.state, self.context, self._log, error)

    def emitted(self) -> Iterator[Emitted]:
        for event in task_runner._serialize_outlet_events(self.context["outlet_events"]):
            uri, alias = event["dest_asset_key"]["uri"], event.get("source_alias_name")
            yield Emitted(uri, alias, event["extra"], event.get("partition_key"))

    def _upstream_map_indexes(self, task: Any, own: int) -> dict[str, Any]:
        """Which instances the task reads of each upstream task in a mapped group. Later Airflows work that out."""
        groups = {each.task_id: each.get_closest_mapped_task_group() for each in task.upstream_list}
        return {
            name: own if group is task.get_closest_mapped_task_group() else list(range(len(self.progress([name]))))
            for name, group in groups.items()
            if group is not None
        }

    def _dag_run(self, state: str) -> Any:
        run = self.facts["dag_run"]
        known: dict[str, Any] = vars(run) | {
            "dag_id": self.dag.dag_id,
            "run_type": run.run_type.replace("dataset", "asset"),
            "run_after": run.data_interval_end if run.run_type in ("scheduled", "backfill") else run.logical_date,
            "end_date": None if state == "running" else now(),
            "state": state,
            "consumed_asset_events": assets.triggering_events(self),
        }
        fields = models.DagRun.model_fields
        return models.DagRun(
            **{name: known.get(name) for name in fields if name in known or fields[name].is_required()}
        )

    def _watch_execution(self) -> None:
        """Airflow's runner keeps to itself what asks for a skip, a deferral or another poke."""
        execute = task_runner._execute_task

        def watched(*arguments: Any, **options: Any) -> Any:
            self.watch_for_a_stop()
            try:
                return execute(*arguments, **options)
            except BaseException as error:
                if type(error).__name__ == "TaskAwaitingInput":
                    raise needs_airflow("waiting for a person", "write a `wait: {approval: ...}`") from None
                self._raised = error
                raise

        task_runner._execute_task = watched
