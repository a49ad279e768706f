"""Renders the fields of a task's body."""

from collections.abc import Callable
from dataclasses import dataclass

from tradewind.definition.model import Bash, BashFrom, Container, SendEmail, Task
from tradewind.templating.inputs import Facts, Unreadable, Value
from tradewind.templating.masking import MASK, mask
from tradewind.templating.outputs import Template, TemplateError, Text
from tradewind.templating.renderer import Renderer
from tradewind.vault.vault import Vault


@dataclass(frozen=True, slots=True)
class RenderedTask:
    fields: dict[str, Text]  # by their place in the task, such as `bash` or `container.args[0]`
    env: dict[str, Text]
    secrets: tuple[str, ...]

    def listed(self, field: str) -> list[Text]:
        return [text for name, text in self.fields.items() if name.startswith(f"{field}[")]

    def masked(self, text: Text) -> str:
        """Text that only depends on a secret, with no secret to be found in it, is hidden whole."""
        if not text.sensitive:
            return text.value
        masked = mask(text.value, self.secrets)
        return masked if masked != text.value else MASK


async def render(
    renderer: Renderer, vault: Vault, namespace: str, task: Task, facts: Facts, result: Callable[[str], Value | None]
) -> RenderedTask:
    """Raises `TemplateError`."""
    body = _body_templates(vault, namespace, task)
    env = {} if isinstance(task.body, SendEmail) else task.env
    templates = body | {f"env.{name}": Template(source) for name, source in env.items()}
    rendering = await renderer.render(templates, facts, vault.lookups(namespace, result))
    return RenderedTask(
        fields={name: rendering.fields[name] for name in body},
        env={name: rendering.fields[f"env.{name}"] for name in env} | dict(rendering.shell_values),
        secrets=rendering.secrets,
    )


def _body_templates(vault: Vault, namespace: str, task: Task) -> dict[str, Template]:
    match task.body:
        case Bash(script):
            return {"bash": Template(script, shell=True)}
        case BashFrom(config_map, key):
            try:
                return {"bash": Template(vault.config_map_text(namespace, config_map, key), shell=True)}
            except Unreadable as error:
                raise TemplateError(str(error), field="bashFrom") from error
        case Container(command, args):
            return _listed("container.command", command) | _listed("container.args", args)
        case SendEmail(to, subject, body):
            texts = {"sendEmail.subject": Template(subject), "sendEmail.body": Template(body)}
            return _listed("sendEmail.to", to) | texts
    return {}


def _listed(field: str, sources: tuple[str, ...]) -> dict[str, Template]:
    return {f"{field}[{index}]": Template(source) for index, source in enumerate(sources)}
