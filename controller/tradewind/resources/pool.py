"""The Pool resource."""

from pydantic import Field

from tradewind.resources.fields import MAX_INT32, Line, Model, Text

UNLIMITED = -1


class PoolSpec(Model):
    """A limit on the tasks that run at one time, shared by the DAGs of a namespace."""

    pool: Line | None = Field(
        None, description="The name that tasks use, unique in the namespace. Default: the resource's name."
    )
    slots: int = Field(ge=UNLIMITED, le=MAX_INT32, description="How many slots it has, or -1 for no limit.")
    description: Text | None = Field(None, description="What the pool protects.")
