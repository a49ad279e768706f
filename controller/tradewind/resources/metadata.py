"""What surrounds a spec. On a cluster the API server checks this."""

import hashlib
import re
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


def name_of(dag_id: str, *, is_taken: bool = False) -> str:
    """An id that loses more than its underscores and capitals gets a suffix, which keeps it apart from others."""
    name = re.sub("[^a-z0-9]+", "-", dag_id.lower()).strip("-")
    if name == re.sub("[_.]+", "-", dag_id.lower()) and not is_taken:
        return name
    return f"{name[:240]}-{hashlib.sha256(dag_id.encode()).hexdigest()[:6]}".lstrip("-")
