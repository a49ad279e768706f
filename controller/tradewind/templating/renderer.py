"""Renders a task's or an action's fields without ever holding up the event loop."""

import asyncio
import pickle
import time
from collections.abc import Mapping

from tradewind.templating.field import Field, Job, check_size, render_field
from tradewind.templating.inputs import Facts, NamespaceLookups, loading
from tradewind.templating.limits import MAX_RENDERING, MAX_SECRETS, QUICK, Budget, TooCostly, over_limit
from tradewind.templating.masking import longest_first
from tradewind.templating.outputs import Rendering, Template, TemplateError, Text
from tradewind.templating.pool import Pool
from tradewind.templating.structures import as_json
from tradewind.templating.syntax import is_template

_TURN_SECONDS = 0.005


class Renderer:
    def __init__(self) -> None:
        self._pool = Pool()

    async def render(self, templates: Mapping[str, Template], facts: Facts, lookups: NamespaceLookups) -> Rendering:
        """Raises `TemplateError`, whose `field` is the key of the template that failed, or what a load does."""
        fields: dict[str, Text] = {}
        shell_values: dict[str, Text] = {}
        secrets: set[str] = set()
        size = 0
        turn_began = time.monotonic()
        for name, template in templates.items():
            if time.monotonic() - turn_began > _TURN_SECONDS:
                await asyncio.sleep(0)
                turn_began = time.monotonic()
            try:
                field = await self._render(Job(template, facts, len(shell_values) + 1), lookups)
                size += sum(len(text.value) for text in (field.text, *field.shell_values.values()))
                size += sum(map(len, field.secrets - secrets))
                secrets |= field.secrets
                _check_totals(size, len(secrets))
            except TemplateError as error:
                error.field = name
                raise
            fields[name] = field.text
            shell_values |= field.shell_values
        return Rendering(fields, shell_values, longest_first(secrets))

    async def close(self) -> None:
        await self._pool.close()

    async def _render(self, job: Job, lookups: NamespaceLookups) -> Field:
        if not is_template(job.template.source):
            return _verbatim(job.template)
        try:
            return await loading(lookups, lambda: render_field(job, lookups, Budget(QUICK)))
        except TooCostly:
            pass  # leave the handler, so that no later error is chained to frames that hold secrets
        try:
            return await self._pool.render(job, lookups)
        except (OSError, RecursionError, pickle.PickleError) as error:  # no process, or values too deep to send
            cause = error.strerror if isinstance(error, OSError) else type(error).__name__
        raise TemplateError(f"the template could not be handed to a worker process ({cause})")


def _verbatim(template: Template) -> Field:
    """Treats line ends as Jinja would."""
    text = template.source.replace("\r\n", "\n").replace("\r", "\n").removesuffix("\n")
    if template.native:
        text = as_json(text)
    check_size(len(text.encode(errors="replace")))
    return Field(Text(text))


def _check_totals(size: int, secrets: int) -> None:
    if size > MAX_RENDERING:
        raise over_limit("the rendered text of all the fields", "8 MiB")
    if secrets > MAX_SECRETS:
        raise over_limit("the number of sensitive strings", f"{MAX_SECRETS:,}")
