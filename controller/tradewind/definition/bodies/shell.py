"""`bash`, `bashFrom` and `container`: a script for a shell, or a command with none."""

from dataclasses import dataclass
from datetime import datetime
from typing import Self

from tradewind.definition.bodies.base import Command, ReadConfigMap, Rendered, Script, Site, TaskBody, listed
from tradewind.resources import body as specs
from tradewind.templating.inputs import Unreadable
from tradewind.templating.outputs import Template, TemplateError


class _Script(TaskBody):
    __slots__ = ()
    runs_code = is_script = True

    def payload(self, rendered: Rendered, since: datetime) -> Script:
        return Script(rendered.fields["bash"])


@dataclass(frozen=True, slots=True)
class Bash(_Script):
    field = "bash"
    script: str

    @classmethod
    def compile(cls, spec: str, site: Site) -> Self:
        return cls(site.template(spec, shell=True))

    def templates(self, read_config_map: ReadConfigMap) -> dict[str, Template]:
        return {"bash": Template(self.script, shell=True)}


@dataclass(frozen=True, slots=True)
class BashFrom(_Script):
    field = "bashFrom"
    config_map: str
    key: str

    @classmethod
    def compile(cls, spec: specs.BashFrom, site: Site) -> Self:
        return cls(spec.config_map_key_ref.name, spec.config_map_key_ref.key)

    def templates(self, read_config_map: ReadConfigMap) -> dict[str, Template]:
        try:
            return {"bash": Template(read_config_map(self.config_map, self.key), shell=True)}
        except Unreadable as error:
            raise TemplateError(str(error).removeprefix("bashFrom: "), field="bashFrom") from error


@dataclass(frozen=True, slots=True)
class Container(TaskBody):
    field = "container"
    runs_code = True
    command: tuple[str, ...]
    args: tuple[str, ...]

    @classmethod
    def compile(cls, spec: specs.Container, site: Site) -> Self:
        return cls(site.at("command").each_template(spec.command), site.at("args").each_template(spec.args))

    def templates(self, read_config_map: ReadConfigMap) -> dict[str, Template]:
        return listed("container.command", self.command) | listed("container.args", self.args)

    def payload(self, rendered: Rendered, since: datetime) -> Command:
        return Command(rendered.listed("container.command"), rendered.listed("container.args"))
