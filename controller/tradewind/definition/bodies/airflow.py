"""`airflow`: an unchanged Airflow task. Airflow renders its fields, as it runs."""

from dataclasses import asdict, dataclass, replace
from datetime import datetime, timedelta
from typing import Any, Self

from tradewind.definition.bodies.base import Rendered, SdkCall, Site, Success, TaskBody
from tradewind.resources import body as specs
from tradewind.scheduling.branching import named_skips
from tradewind.scheduling.graph import Graph
from tradewind.sdk.context import SKIPS
from tradewind.templating.inputs import Facts


@dataclass(frozen=True, slots=True)
class Airflow(TaskBody):
    field = "airflow"
    runs_code = uses_sdk = True
    can_be_cached = False
    names_its_outlets = True  # through a dataset alias
    startup = timedelta(minutes=1)  # Airflow times its operator itself, once it has loaded
    file: str
    dag_id: str
    task_id: str | None = None  # None for a callback of the DAG
    callback: str | None = None

    @classmethod
    def compile(cls, spec: specs.Airflow, site: Site) -> Self:
        return cls(spec.file, spec.dag_id, spec.task_id, spec.callback)

    def payload(self, rendered: Rendered, since: datetime) -> SdkCall:
        return SdkCall("tradewind.airflow_runner.interpreter")

    def work(self, rendered: Rendered) -> tuple[dict[str, Any], Facts]:
        facts, params = rendered.facts, rendered.facts.params
        if rendered.operator:  # Airflow would lay the conf over the operator's params
            facts, params = replace(facts, run=replace(rendered.run, conf={})), rendered.params
        return {"airflow": asdict(self), "params": params}, facts

    def shown(self, rendered: Rendered) -> dict[str, str]:
        names = {"file": self.file, "dagId": self.dag_id, "taskId": self.task_id, "callback": self.callback}
        return {field: name for field, name in names.items() if name}

    def skips(self, graph: Graph, task_id: str, success: Success) -> dict[str, str] | None:
        """Any operator may skip, so the task names those that it has."""
        named = success.result(SKIPS)
        return named_skips(graph, task_id, named.value) if named else None
