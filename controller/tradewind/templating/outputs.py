"""What rendering takes and gives."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True, slots=True)
class Template:
    source: str
    shell: bool = False  # a script: values must reach the shell as text
    native: bool = False  # rendered to JSON, in which the value of one whole `{{ }}` keeps its type


@dataclass(frozen=True, slots=True)
class Text:
    """Rendered text. If it is sensitive, it may travel only in a Secret and be shown only masked."""

    value: str = field(repr=False)
    sensitive: bool = False


@dataclass(frozen=True, slots=True)
class Rendering:
    fields: Mapping[str, Text]
    shell_values: Mapping[str, Text]  # environment variables that the scripts refer to
    secrets: tuple[str, ...] = field(repr=False)  # to mask wherever they appear; longest first


class TemplateError(Exception):
    """A template cannot be rendered. The text never holds a secret."""

    def __init__(self, message: str, *, fix: str = "", field: str = "", line: int | None = None) -> None:
        super().__init__(message)
        self.message, self.fix, self.field, self.line = message, fix, field, line

    def __str__(self) -> str:
        where = f"{self.field}: " if self.field else ""
        return f"{where}{self.message}" + (f"; {self.fix}" if self.fix else "")
