"""`sendEmail`: a mail from the controller."""

from dataclasses import dataclass
from datetime import datetime
from typing import Self

from tradewind.definition.bodies.base import Mail, ReadConfigMap, Rendered, Site, TaskBody, listed
from tradewind.resources import body as specs
from tradewind.templating.outputs import Template, TemplateError
from tradewind.templating.syntax import is_template


@dataclass(frozen=True, slots=True)
class SendEmail(TaskBody):
    field = "sendEmail"
    sends_mail = True
    to: tuple[str, ...]
    subject: str
    body: str

    @classmethod
    def compile(cls, spec: specs.SendEmail, site: Site) -> Self:
        subject, body = site.at("subject").template(spec.subject), site.at("body").template(spec.body)
        return cls(site.at("to").addresses(spec.to), subject, body)

    def templates(self, read_config_map: ReadConfigMap) -> dict[str, Template]:
        texts = {"sendEmail.subject": Template(self.subject), "sendEmail.body": Template(self.body)}
        return listed("sendEmail.to", self.to) | texts

    def payload(self, rendered: Rendered, since: datetime) -> Mail:
        to = self.to
        if rendered.operator:  # recipients are rendered when a mail is sent, by when the operator's `params` are gone
            rendered.refuse_secrets("sendEmail.to")
            to = tuple(text.value for text in rendered.listed("sendEmail.to"))
            if any(map(is_template, to)):
                raise TemplateError("is not an address", fix="leave out the braces", field="sendEmail.to")
        return Mail(to, *(rendered.masked(rendered.fields[f"sendEmail.{part}"]) for part in ("subject", "body")))
