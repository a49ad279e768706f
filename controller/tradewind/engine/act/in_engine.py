"""The bodies that need no Pod. Each is rendered beside the loop, and becomes a handler that the loop then runs."""

from collections.abc import Awaitable, Callable, Mapping
from datetime import datetime
from functools import partial

from tradewind.definition.model import SendEmail, TriggerDag, Wait, WaitApproval, WaitUntil
from tradewind.definition.problems import Invalid
from tradewind.engine.act.rendering import RenderedTask, refuse_secrets
from tradewind.engine.decide import attempts, requests, triggering, waits
from tradewind.engine.state.live import LiveAttempt, LiveTask
from tradewind.engine.state.world import World
from tradewind.resources.dag_run import within_conf_limit
from tradewind.resources.fields import parse_date
from tradewind.scheduling.errors import RuleError
from tradewind.scheduling.timetables import check_timezone
from tradewind.store.records import WaitTarget
from tradewind.templating.outputs import TemplateError
from tradewind.templating.structures import filled
from tradewind.templating.syntax import is_template


async def handler_for(
    world: World, attempt: LiveAttempt, rendered: RenderedTask
) -> Callable[[World], Awaitable[None] | None]:
    """Raises `TemplateError`."""
    match attempt.task.spec.body:
        case SendEmail(to=to):
            if attempt.task.spec.call:
                to = _operators_recipients(rendered)
            subject, body = (rendered.masked(rendered.fields[f"sendEmail.{part}"]) for part in ("subject", "body"))
            return partial(attempts.send_mail, attempt=attempt, to=to, subject=subject, body=body)
        case TriggerDag() as trigger:
            refuse_secrets(rendered.fields)
            conf = filled(trigger.conf, "triggerDag.conf", rendered.fields)
            if not isinstance(conf, Mapping):
                raise TemplateError(f"must be a mapping, not {type(conf).__name__}", field="triggerDag.conf")
            try:
                within_conf_limit(dict(conf))
            except RuleError as error:
                raise TemplateError(error.message, fix=error.fix, field="triggerDag.conf") from None
            if other := world.dags.get((attempt.task.run.record.namespace, trigger.dag_id)):
                try:
                    await requests.check_off_the_loop(other.record.namespace, other.definition, conf)
                except Invalid as error:
                    raise TemplateError("; ".join(map(str, error.problems)), field="triggerDag") from None
            run_id = rendered.fields["triggerDag.runId"].value if trigger.run_id else None
            date = _date(rendered, "triggerDag.logicalDate", "UTC") if trigger.logical_date else None
            return partial(triggering.trigger_dag, attempt=attempt, body=trigger, run_id=run_id, date=date, conf=conf)
    return partial(waits.defer, attempt=attempt, target=_target(attempt.task, rendered))


def _operators_recipients(rendered: RenderedTask) -> tuple[str, ...]:
    """Recipients are rendered when a mail is sent, by when the operator's `params` are gone."""
    texts = rendered.listed("sendEmail.to")
    refuse_secrets({f"sendEmail.to[{index}]": text for index, text in enumerate(texts)})
    if any(is_template(text.value) for text in texts):
        raise TemplateError("is not an address", fix="leave out the braces", field="sendEmail.to")
    return tuple(text.value for text in texts)


def _target(task: LiveTask, rendered: RenderedTask) -> WaitTarget:
    body = task.spec.body
    assert isinstance(body, Wait)
    if isinstance(body, WaitUntil):
        # A time with no offset is in the DAG's zone, but `utcnow()` prints none either.
        zone = "UTC" if "utcnow" in body.until else task.run.definition.timezone
        body = WaitUntil(_date(rendered, "wait.until", zone).isoformat())
    elif isinstance(body, WaitApproval):
        body = WaitApproval(rendered.masked(rendered.fields["wait.approval.message"]))
    return waits.target_of(task.run, body, task.record.first_started_at or task.run.record.created_at)


def _date(rendered: RenderedTask, field: str, zone: str) -> datetime:
    text = rendered.fields[field]
    try:
        return parse_date(text.value.strip(), check_timezone(zone))
    except RuleError as error:
        raise TemplateError("is not a date" if text.sensitive else error.message, fix=error.fix, field=field) from None
