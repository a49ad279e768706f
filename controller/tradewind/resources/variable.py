"""The Variable resource."""

import json
from typing import Annotated, Self

from pydantic import BeforeValidator, ConfigDict, Field, model_validator

from tradewind.resources.fields import (
    SHORT_FORM,
    VALIDATIONS,
    KeyRef,
    Line,
    LongText,
    Model,
    Schema,
    Text,
    count_set,
    exactly_one,
    one_of,
    rule,
)

Ciphertext = Annotated[str, Field(min_length=1, max_length=2**21)]


def _as_text(value: object) -> str:
    # Sorted, because the API server does not keep the order of keys.
    return value if isinstance(value, str) else json.dumps(value, sort_keys=True, ensure_ascii=False)


class ValueSource(Model):
    model_config = ConfigDict(
        json_schema_extra={
            VALIDATIONS: [
                rule(
                    count_set("secretKeyRef", "configMapKeyRef") + " == 1",
                    "set exactly one of secretKeyRef and configMapKeyRef",
                )
            ]
        }
    )

    secret_key_ref: KeyRef | None = Field(None, description="A key of a Secret.")
    config_map_key_ref: KeyRef | None = Field(None, description="A key of a ConfigMap.")

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        exactly_one(self, "secret_key_ref", "config_map_key_ref")
        return self


class VariableSpec(Model):
    """A value that templates read as `var.value.KEY` or `var.json.KEY` when a task starts."""

    model_config = ConfigDict(json_schema_extra=one_of("value", "encryptedValue", "valueFrom"))

    key: Line | None = Field(None, description="Unique in the namespace. Default: the resource's name.")
    description: Text | None = Field(None, description="What the value is for.")
    value: Annotated[LongText, BeforeValidator(_as_text), Schema({SHORT_FORM: "any JSON"})] | None = Field(
        None, repr=False, description="The value. A number, boolean, map or list is taken as its JSON."
    )
    encrypted_value: Ciphertext | None = Field(
        None, description="The value, Fernet-encrypted: safe in Git, and valid in this namespace only."
    )
    value_from: ValueSource | None = Field(None, description="Read the value from a Secret or a ConfigMap.")
    sensitive: bool | None = Field(
        None, description="Mask the value wherever it is shown. Default: true if it is encrypted or from a Secret."
    )

    @model_validator(mode="after")
    def _has_one_value(self) -> Self:
        exactly_one(self, "value", "encrypted_value", "value_from")
        return self
