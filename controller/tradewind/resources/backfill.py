"""The Backfill resource."""

from typing import Annotated, Self

from pydantic import ConfigDict, Field, model_validator

from tradewind.resources.dag_run import Conf, UtcDate
from tradewind.resources.fields import VALIDATIONS, Id, Model, rule
from tradewind.scheduling.errors import RuleError

MAX_REGEX_LENGTH = 4096


class BackfillSpec(Model):
    """Runs of a DAG for the intervals between two dates. The spec cannot be changed."""

    model_config = ConfigDict(
        json_schema_extra={VALIDATIONS: [rule("self == oldSelf", "a Backfill cannot be changed; create another")]}
    )

    dag_id: Id = Field(description="The DAG to run, in this namespace.")
    start_date: UtcDate = Field(description="The earliest logical date. ISO 8601; UTC if it has no offset.")
    end_date: UtcDate = Field(description="The latest logical date. ISO 8601; UTC if it has no offset.")
    task_regex: Annotated[str, Field(max_length=MAX_REGEX_LENGTH)] | None = Field(
        None, description="Run only the tasks whose id holds a match (RE2), and those upstream of them."
    )
    ignore_dependencies: bool = Field(False, description="With `taskRegex`, add no upstream tasks. Default: false.")
    reset_dagruns: bool = Field(False, description="Clear the runs that exist, and run them again. Default: false.")
    rerun_failed_tasks: bool = Field(
        False, description="Run the failed tasks of the runs that exist again. Default: false."
    )
    run_backwards: bool = Field(False, description="Begin with the latest interval. Default: false.")
    mark_success: bool = Field(False, description="Mark the tasks successful without running them. Default: false.")
    conf: Conf = Field({}, description="Overrides the DAG's `params` in each run. At most 256 KiB.")
    max_active_runs: int = Field(
        4, ge=1, le=100_000, description="Runs at one time, counted apart from the DAG's others. Default: 4."
    )
    emit_events: bool = Field(True, description="Let the tasks update their `outlets`. Default: true.")
    dry_run: bool = Field(
        False, description="Run nothing, and list in `status.planned` what would run. Default: false."
    )

    @model_validator(mode="after")
    def _dates_are_in_order(self) -> Self:
        if self.end_date < self.start_date:
            raise RuleError("endDate is before startDate", "move one of them")
        return self
