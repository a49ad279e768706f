"""`operator`: a call. It stands in for the operator's body until the DAG is bound, so the engine never sees one."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

from tradewind.definition.bodies.base import Site, TaskBody
from tradewind.resources import body as specs


class Reference(NamedTuple):
    """To an operator, as a DAG writes it."""

    name: str
    kind: str | None = None


@dataclass(frozen=True, slots=True)
class Call(TaskBody):
    field = "operator"
    reference: Reference
    arguments: Mapping[str, Any]

    @classmethod
    def compile(cls, spec: specs.OperatorCall, site: Site) -> Self:
        return cls(Reference(spec.name, spec.kind), site.at("with").map_of_templates(spec.with_))
