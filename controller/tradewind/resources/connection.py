"""The Connection resource."""

from collections.abc import Mapping
from typing import ClassVar, Self

from pydantic import ConfigDict, Field, model_validator

from tradewind.resources.fields import VALIDATIONS, KeyRef, Line, Model, Text, at_most_one, count_set, rule
from tradewind.resources.variable import Ciphertext


class SecretSource(Model):
    secret_key_ref: KeyRef = Field(description="A key of a Secret.")


class ConnectionSpec(Model):
    """How to reach an outside system. Templates read it as `conn.ID`; its password and extra are always masked."""

    model_config = ConfigDict(
        json_schema_extra={
            VALIDATIONS: [
                rule(f"{count_set(encrypted, source)} <= 1", f"set only one of {encrypted} and {source}")
                for encrypted, source in (("encryptedPassword", "passwordFrom"), ("encryptedExtra", "extraFrom"))
            ]
        }
    )
    misplaced: ClassVar[Mapping[str, tuple[str, str]]] = {
        "password": ("string", "keep it in a Secret and use passwordFrom, or use encryptedPassword"),
        "extra": ("string", "keep it in a Secret and use extraFrom, or use encryptedExtra"),
    }

    conn_id: Line | None = Field(None, description="Unique in the namespace. Default: the resource's name.")
    type: Line | None = Field(None, description="The kind of system, such as `postgres`, `http` or `aws`.")
    host: Text | None = Field(None, description="The host's name or address.")
    port: int | None = Field(None, ge=1, le=65535, description="The port.")
    schema_: Text | None = Field(None, description="The database, or the scheme of a URL.")
    login: Text | None = Field(None, description="The user name.")
    description: Text | None = Field(None, description="What the connection is for.")
    encrypted_password: Ciphertext | None = Field(
        None, description="The password, Fernet-encrypted for this namespace."
    )
    password_from: SecretSource | None = Field(None, description="Read the password from a Secret.")
    encrypted_extra: Ciphertext | None = Field(
        None, description="Further settings as JSON, Fernet-encrypted for this namespace."
    )
    extra_from: SecretSource | None = Field(None, description="Read further settings, as JSON, from a Secret.")

    @model_validator(mode="after")
    def _has_one_source_for_each(self) -> Self:
        at_most_one(self, "encrypted_password", "password_from")
        at_most_one(self, "encrypted_extra", "extra_from")
        return self
