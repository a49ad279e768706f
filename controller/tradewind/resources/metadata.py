"""What surrounds a spec. On a cluster the API server checks this."""

from typing import Any

from pydantic import Field

from tradewind.resources.fields import Labels, Model, Name, Namespace


class Metadata(Model):
    name: Name
    namespace: Namespace = "default"
    labels: Labels = Field({})
    annotations: dict[str, str] = Field({})

    # What `kubectl get -o yaml` adds.
    creation_timestamp: Any = None
    deletion_grace_period_seconds: Any = None
    deletion_timestamp: Any = None
    finalizers: Any = None
    generate_name: Any = None
    generation: Any = None
    managed_fields: Any = None
    owner_references: Any = None
    resource_version: Any = None
    self_link: Any = None
    uid: Any = None


class Envelope(Model):
    api_version: str
    kind: str
    metadata: Metadata


class Resource(Envelope):
    spec: Any = None
    status: Any = None


class DataResource(Envelope):
    """A Secret or a ConfigMap."""

    data: dict[str, str] = Field({}, repr=False)
    string_data: dict[str, str] = Field({}, repr=False)
    binary_data: dict[str, str] = Field({}, repr=False)
    type: str | None = None
    immutable: bool = False
