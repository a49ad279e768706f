"""The kinds of task, each with all that is particular to it. A task's `body` is one of them."""

from tradewind.definition.bodies.airflow import Airflow
from tradewind.definition.bodies.base import Site, TaskBody
from tradewind.definition.bodies.call import Call
from tradewind.definition.bodies.empty import Empty, LatestOnly
from tradewind.definition.bodies.python import Python
from tradewind.definition.bodies.send_email import SendEmail
from tradewind.definition.bodies.shell import Bash, BashFrom, Container
from tradewind.definition.bodies.trigger_dag import TriggerDag
from tradewind.definition.bodies.waits import WaitBody
from tradewind.resources import body as specs

KINDS: tuple[type[TaskBody], ...] = (
    Bash, BashFrom, Container, Python, Airflow, Call, Empty, LatestOnly, SendEmail, TriggerDag, WaitBody,
)  # fmt: skip

_KIND_OF = {kind.field: kind for kind in KINDS}
_FIELDS = {name: str(field.alias) for name, field in specs.Body.model_fields.items()}


def body_names(spec: specs.ActionBody) -> list[str]:
    return [alias for name, alias in _FIELDS.items() if name in spec.model_fields_set]


def compile_body(spec: specs.ActionBody, site: Site) -> TaskBody:
    given = body_names(spec)
    if not given:
        site.refuse("has no body", f"give it one of {', '.join(_FIELDS.values())}")
    elif len(given) > 1:
        site.at(given[1]).refuse(f"the task already has the body {given[0]}", "keep one")
    for name, alias in _FIELDS.items():
        if (value := getattr(spec, name, None) if alias in given else None) is not None:
            return _KIND_OF[alias].compile(value, site.at(alias))
    return Empty()
