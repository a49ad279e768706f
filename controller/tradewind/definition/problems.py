"""What is wrong with a resource, where, and how to mend it."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice

from tradewind.scheduling.errors import RuleError

FieldPath = tuple[str | int, ...]
MAX_PROBLEMS = 200


@dataclass(frozen=True, slots=True)
class Problem:
    path: FieldPath  # from the top of the resource, so it usually begins with "spec"
    message: str
    fix: str = ""
    line: int | None = None  # within the field's own text, from 1

    @property
    def field(self) -> str:
        return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in self.path).removeprefix(".")

    def __str__(self) -> str:
        where = f"{self.field}: " if self.path else ""
        return f"{where}{self.message}" + (f"; {self.fix}" if self.fix else "")


class Invalid(Exception):
    def __init__(self, problems: Iterable[Problem]) -> None:
        self.problems = tuple(islice(problems, MAX_PROBLEMS + 1))
        if len(self.problems) > MAX_PROBLEMS:
            more = Problem(("spec",), f"has more than {MAX_PROBLEMS} problems", "mend these to see the rest")
            self.problems = (*self.problems[:-1], more)
        super().__init__(self.problems)

    def __str__(self) -> str:
        return "\n".join(map(str, self.problems))


@contextmanager
def noting(problems: list[Problem], path: FieldPath) -> Iterator[None]:
    try:
        yield
    except RuleError as error:
        problems.append(Problem(path, error.message, error.fix))
