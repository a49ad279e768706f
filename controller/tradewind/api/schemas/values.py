"""Variables, Connections and Pools."""

from typing import Annotated, Generic, Literal, TypeVar

from pydantic import Field

from tradewind.api.schemas.base import MAX_INT, Answer, Body
from tradewind.resources.fields import Line, LongText, Text

T = TypeVar("T")

MAX_BATCH = 10_000

Source = Annotated[str, Field(description="`store`, `built-in`, or the name of the resource that owns it.")]
Description = Annotated[Text | None, Field(description='Null keeps that of one that exists, and `""` removes it.')]


class Variable(Answer):
    key: str
    value: str | None = Field(description="Null if it is sensitive, except under `sensitive/`.")
    description: str | None
    sensitive: bool
    source: Source
    problem: str | None


class NewVariable(Body):
    key: Line
    value: LongText
    description: Description = None
    sensitive: bool | None = Field(None, description="Null keeps that of one that exists. A new one is sensitive.")


class Connection(Answer):
    """Its password and extra are shown only under `sensitive/`."""

    conn_id: str
    conn_type: str | None
    description: str | None
    host: str | None
    port: int | None
    schema_: str | None = Field(alias="schema")
    login: str | None
    password: str | None
    extra: str | None
    source: Source
    problem: str | None


class NewConnection(Body):
    conn_id: Line
    conn_type: Line | None = None
    description: Description = None
    host: Text | None = None
    port: int | None = Field(None, ge=1, le=65535)
    schema_: Text | None = Field(None, alias="schema")
    login: Text | None = None
    password: LongText | None = None
    extra: LongText | None = Field(None, description="JSON, as text.")


class Pool(Answer):
    name: str
    slots: int = Field(description="-1: no limit.")
    description: str | None
    source: Source
    occupied: int
    waiting: int


class WorkerPool(Answer):
    name: str
    slots: int = Field(description="Over all the workers that it may have. 0 if it cannot be used.")
    workers: int
    ready: int = Field(description="Workers that are connected and take tasks.")
    occupied: int
    waiting: int
    problem: str


class NewPool(Body):
    name: Line
    slots: int = Field(ge=-1, le=MAX_INT)
    description: Description = None


class Batch(Body, Generic[T]):
    """All of it is written, or none."""

    items: list[T] = Field(max_length=MAX_BATCH)
    on_existing: Literal["overwrite", "skip", "fail"] = "overwrite"


class Written(Answer):
    keys: list[str]


class Plaintext(Body):
    value: LongText


class Ciphertext(Answer):
    encrypted_value: str


class Rotation(Answer):
    reencrypted: int
    resources_on_old_keys: list[str]
