"""Checks a resource's templates, and notes where each mistake is."""

from collections.abc import Mapping, Sequence
from copy import copy
from functools import cached_property
from typing import Any, Self

from tradewind.definition.problems import FieldPath, Problem
from tradewind.templating.check import check_macros, check_template
from tradewind.templating.outputs import Template, TemplateError

ACTION_NAMES = ("reason", "exception", "failed_task_ids", "missed_task_ids")


class Templates:
    """Checks `macros` at once. With `trusted`, checks nothing."""

    def __init__(self, macros: Mapping[str, Any], problems: list[Problem], *, trusted: bool = False) -> None:
        self._macros, self._problems, self._trusted = macros, problems, trusted
        self._extra: Sequence[str] = ()
        if macros and not trusted:
            try:
                check_macros(macros, extra=ACTION_NAMES)
            except TemplateError as error:
                self._note(error, ("spec", "macros", error.field))

    @cached_property
    def for_actions(self) -> Self:
        templates = copy(self)
        templates._extra = ACTION_NAMES
        return templates

    def check(self, source: str, path: FieldPath, *, shell: bool = False) -> None:
        if "\0" in source:
            self._problems.append(Problem(path, "holds a NUL character", "remove it; in double quotes, \\0 makes one"))
        elif not self._trusted:
            try:
                check_template(Template(source, shell), macros=self._macros, extra=self._extra)
            except TemplateError as error:
                self._note(error, path)

    def check_each(self, sources: Sequence[str], path: FieldPath) -> tuple[str, ...]:
        for index, source in enumerate(sources):
            self.check(source, (*path, index))
        return tuple(sources)

    def _note(self, error: TemplateError, path: FieldPath) -> None:
        self._problems.append(Problem(path, error.message, error.fix, error.line))
