"""The DAGPolicy resource."""

from typing import TYPE_CHECKING, Annotated, Literal, Self

from pydantic import ConfigDict, Field, model_validator

from tradewind.resources.body import Addresses, AttemptSettings, Body
from tradewind.resources.fields import (
    OVERRIDE_PATTERN,
    PREFIX_PATTERN,
    VALIDATIONS,
    Labels,
    Line,
    Model,
    Text,
    TimeLimit,
    rule,
)
from tradewind.scheduling.errors import RuleError

REQUIRABLE = (
    *("owner", "description", "tags", "dagrunTimeout", "onFailure", "onSlaMiss"),
    *("tasks.owner", "tasks.email", "tasks.sla", "tasks.onFailure", "tasks.retries", "tasks.pool"),
    *("tasks.executionTimeout", "tasks.serviceAccountName"),
    *("tasks.resources", "tasks.resources.requests", "tasks.resources.limits"),
)
if TYPE_CHECKING:
    BodyName = str
    RequirableField = str
else:
    BodyName = Literal[(*(field.alias for field in Body.model_fields.values()),)]
    RequirableField = Literal[REQUIRABLE]

Patterns = Annotated[list[Annotated[str, Field(max_length=1024, pattern=PREFIX_PATTERN)]], Field(max_length=256)]
Overrides = Annotated[list[Annotated[str, Field(max_length=300, pattern=OVERRIDE_PATTERN)]], Field(max_length=256)]
_VALUES_RULE = "In and NotIn need values, and Exists and DoesNotExist take none"


class LabelRequirement(Model):
    model_config = ConfigDict(
        json_schema_extra={
            VALIDATIONS: [
                rule("(self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)", _VALUES_RULE)
            ]
        }
    )

    key: str = Field(max_length=317, description="The label.")
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist"] = Field(description="How it is compared.")
    values: list[Annotated[str, Field(max_length=63)]] = Field([], max_length=256, description="For In and NotIn.")

    @model_validator(mode="after")
    def _values_fit(self) -> Self:
        if (self.operator in ("In", "NotIn")) != bool(self.values):
            raise RuleError(_VALUES_RULE, "change `operator` or `values`")
        return self


class NamespaceSelector(Model):
    match_labels: Labels = Field({}, description="Labels that it must have. `kubernetes.io/metadata.name` is its name.")
    match_expressions: list[LabelRequirement] = Field([], max_length=64, description="Conditions that must all hold.")


class PolicyDefaults(AttemptSettings):
    pool: Line | None = Field(None, description="The Pool whose slots a task takes.")
    sla: TimeLimit = Field(None, description="A miss is recorded and told if a task has not ended in this time.")
    email: Addresses | None = Field(None, description="Who is told of failures, retries and SLA misses.")


class DAGPolicySpec(Model):
    """What the DAGs of some namespaces may run, what they must set, and the settings that they get by default."""

    description: Text | None = Field(None, description="Why the policy exists, and whom to ask. Shown with a refusal.")
    namespace_selector: NamespaceSelector = Field(
        NamespaceSelector(), description="The namespaces that it holds for. Default: all."
    )
    mode: Literal["enforce", "warn"] = Field(
        "enforce", description="Refuse a DAG that breaks it, or only flag the DAG. Default: enforce."
    )
    allowed_bodies: Annotated[list[BodyName], Field(max_length=32)] | None = Field(
        None, description="The bodies that tasks and actions may have, besides `empty` and `latestOnly`. Default: any."
    )
    allowed_operators: Patterns | None = Field(
        None, description="The ClusterTaskOperators that may be called. A final `*` matches any rest. Default: any."
    )
    allowed_namespace_operators: Patterns = Field(
        [], description="The TaskOperators that are trusted whatever their body. Default: none."
    )
    allowed_overrides: Overrides | None = Field(
        None,
        description="What a DAG may change in an operator's Pod: `image`, `runAsUser`, `serviceAccountName`, `env`, "
        "`env.NAME`, `pod`, `pod.FIELD`, `inputs` or `outputs`. "
        "Default: nothing if bodies or operators are limited, else anything.",
    )
    allowed_images: Patterns | None = Field(
        None, description="The images that any container may name. A final `*` matches any rest. Default: any."
    )
    allowed_service_accounts: Patterns | None = Field(
        None, description="The service accounts that a Pod may name. A final `*` matches any rest. Default: any."
    )
    required_fields: list[RequirableField] = Field(
        [], max_length=32, description="Fields that each DAG, or each task, must have."
    )
    defaults: PolicyDefaults | None = Field(
        None, description="Settings for every task, beneath the DAG's `defaultArgs`. They apply in both modes."
    )
